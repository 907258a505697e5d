"""Inspects photos and videos and makes their renditions, in child processes.

Importing this package loads no codec: PyAV and Pillow load in the children alone.
"""

from approval_svc.decoding.decoder import Decoder
from approval_svc.decoding.model import (
    RECIPE_VERSION,
    DecoderClosed,
    DecoderFault,
    Flaw,
    Inspection,
    Limits,
    Playback,
    Source,
    SourceUnavailable,
    TooManyReads,
    Unusable,
)

__all__ = [
    "RECIPE_VERSION",
    "Decoder",
    "DecoderClosed",
    "DecoderFault",
    "Flaw",
    "Inspection",
    "Limits",
    "Playback",
    "Source",
    "SourceUnavailable",
    "TooManyReads",
    "Unusable",
]
