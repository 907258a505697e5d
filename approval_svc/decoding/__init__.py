"""Inspects photos and videos and makes their renditions, in child processes.

Importing this package loads no codec: PyAV and Pillow load in the children alone.
"""

from approval_svc.decoding.decoder import Decoder
from approval_svc.decoding.model import (
    DecoderClosed,
    DecoderFault,
    Flaw,
    Inspection,
    Playback,
    Source,
    SourceUnavailable,
    TooManyReads,
    Unusable,
)

__all__ = [
    "Decoder",
    "DecoderClosed",
    "DecoderFault",
    "Flaw",
    "Inspection",
    "Playback",
    "Source",
    "SourceUnavailable",
    "TooManyReads",
    "Unusable",
]
