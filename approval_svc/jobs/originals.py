"""How a job hands an original to a decoder."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from minio.error import S3Error

from approval_svc.bucket.links import Links
from approval_svc.bucket.store import MediaStore, original_key
from approval_svc.db.media_rows import MediaRow
from approval_svc.decoding import DecoderClosed, Source, SourceUnavailable, TooManyReads
from shared.errors import Outage
from shared.jobs.runner import GiveUp, TryLater


class CredentialsExpiredWhileDecoding(Exception):
    """Unlike an outage it counts as a failure, since each try may take just as long."""


def source(links: Links, row: MediaRow, seconds: float) -> Source:
    # The decoder tries once more after a crash.
    return Source(links.for_decoder(row, 2 * seconds).url, row.size_bytes)


@contextmanager
def reading(store: MediaStore, links: Links, row: MediaRow) -> Iterator[None]:
    """Faults that say nothing about the file."""
    expiry = links.decoders_expiry()
    try:
        yield
    except DecoderClosed:
        raise TryLater("its worker stopped", seconds=0) from None
    except TooManyReads:
        raise GiveUp("the file takes more reads than fit the time limit; raise that") from None
    except (SourceUnavailable, S3Error) as error:
        if store.size(original_key(row)) is None:
            raise GiveUp("the original is missing from the object store") from error
        if time.time() > expiry:
            raise CredentialsExpiredWhileDecoding from error
        raise Outage("object store") from error
