"""Signs links. Whoever asks for one has already checked tenant, role and state."""

import re
import unicodedata
from datetime import timedelta
from urllib.parse import quote

from approval_svc.bucket.store import original_key, poster_key, preview_key, thumbnail_key
from approval_svc.db.media_rows import MediaRow
from approval_svc.domain.states import Rendition
from approval_svc.settings import Settings
from shared.rpc.identity import Caller, Role
from shared.storage import Link, Signer


class Links:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lifetime = timedelta(seconds=settings.link_seconds)
        self._public = Signer.for_reading(settings)
        self._internal = Signer.for_reading(settings, public=False)
        self._writer = Signer(
            settings, settings.s3_upload_access_key, settings.s3_upload_secret_key
        )

    def part(self, row: MediaRow, number: int) -> Link:
        # The upload's id is signed, so the link cannot write to the key in any other way.
        query = {"uploadId": row.upload_id, "partNumber": str(number)}
        lifetime = timedelta(seconds=self._settings.upload_link_seconds)
        time_left = max(row.upload_expire_time - row.now, timedelta(seconds=1))
        return self._writer.sign("PUT", original_key(row), min(lifetime, time_left), query)

    def poster(self, caller: Caller, row: MediaRow) -> Link:
        return self._reader(caller).cacheable(poster_key(row), self._lifetime)

    def thumbnail(self, caller: Caller, row: MediaRow) -> Link:
        key = thumbnail_key(row) if row.has_thumbnail else poster_key(row)
        return self._reader(caller).cacheable(key, self._lifetime)

    def playback(self, caller: Caller, row: MediaRow) -> Link:
        key = preview_key(row, row.preview_recipe)
        return self._reader(caller).cacheable(key, self.playback_lifetime(row))

    def captions(self, row: MediaRow, key: str) -> Link:
        return self._public.cacheable(key, self.playback_lifetime(row))

    def playback_lifetime(self, row: MediaRow) -> timedelta:
        """Every seek is a new request, so the link outlasts the clip."""
        wanted: timedelta = self._lifetime + (row.duration or timedelta())
        # A preview must outlive its links, or a new one would be too old to hand out.
        return min(wanted, timedelta(days=self._settings.preview_days) / 2)

    def download(self, row: MediaRow, rendition: Rendition) -> Link:
        name = row.filename or str(row.media_id)
        if rendition is Rendition.ORIGINAL:
            # A held file may never have passed inspection.
            content_type = row.content_type or "application/octet-stream"
            key, query = original_key(row), {"response-content-type": content_type}
        else:
            key, query = preview_key(row, row.preview_recipe), {}
            name = re.sub(r"(?<=.)\.[A-Za-z0-9]{1,5}\Z", "", name) + f".{row.preview_extension}"
        query["response-content-disposition"] = attachment(name)
        return self._public.sign("GET", key, self._lifetime, query)

    def for_decoder(self, row: MediaRow, seconds: float) -> Link:
        return self._internal.sign(
            "GET", original_key(row), self._lifetime + timedelta(seconds=seconds)
        )

    def decoders_expiry(self) -> float:
        return self._internal.expiry()

    def _reader(self, caller: Caller) -> Signer:
        return self._internal if caller.has(Role.SERVICE) else self._public


def attachment(name: str) -> str:
    """A Content-Disposition (RFC 6266) with the exact name, and a plain one for older clients."""
    unaccented = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    plain = re.sub(r"[^A-Za-z0-9 .,()+_-]", "_", unaccented).strip(" .") or "download"
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
