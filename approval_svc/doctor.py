"""`waybill doctor approval`"""

from collections.abc import Iterator
from functools import partial
from urllib.parse import parse_qsl, urlencode

from approval_svc.bucket import lifecycle
from approval_svc.bucket.store import MediaStore
from approval_svc.db.tables import SCHEMA
from approval_svc.settings import Settings
from approval_svc.wiring import MIGRATIONS
from shared.doctor import bucket, database, keys, report
from shared.doctor.bucket import CONTENT, LINK_LIFE, refusal, request, trying
from shared.doctor.report import Finding, expect
from shared.errors import Outage
from shared.storage import Signer

_UPLOAD_KEY = "WAYBILL_S3_UPLOAD_ACCESS_KEY"


def examine_uploads(settings: Settings) -> Iterator[Finding]:
    store, key = MediaStore(settings), bucket.probe_key()
    signer = partial(Signer, settings, settings.s3_upload_access_key, settings.s3_upload_secret_key)
    with trying("start an upload", settings):
        upload_id = store.start_upload(key)
    try:
        with trying("list, seal or read an upload", settings):
            yield from _upload(store, signer(public=False), key, upload_id)
        if settings.s3_upload_access_key:
            yield expect(
                request("GET", signer(public=False).sign("GET", key, LINK_LIFE).url).status >= 400,
                "The key of upload links cannot read.",
                f"{_UPLOAD_KEY} can read. Allow it only s3:PutObject, under originals/.",
            )
        try:
            yield bucket.cors(signer(), "PUT", key)
        except Outage:
            yield Finding(
                None, "CORS was not tried, since the host of users' links did not answer."
            )
    finally:
        with trying("list, abort or remove an upload", settings):
            store.erase(key)


def _upload(store: MediaStore, signer: Signer, key: str, upload_id: str) -> Iterator[Finding]:
    part = {"uploadId": upload_id, "partNumber": "1"}
    url = signer.sign("PUT", key, LINK_LIFE, part).url
    reply = request("PUT", url, CONTENT)
    if reply.status != 200:
        yield Finding(False, f"An upload link {refusal(reply, _UPLOAD_KEY, 's3:PutObject')}")
        return
    store.seal(key, upload_id, store.parts(key, upload_id) or [])
    sealed = store.sha256(key)
    yield Finding(True, "A file is uploaded by its link, and sealed.")

    # The link again, and the link as a plain PUT of the whole object.
    path, _, query = url.partition("?")
    plain = urlencode([pair for pair in parse_qsl(query) if pair[0] not in part])
    for again in (url, f"{path}?{plain}", path):
        request("PUT", again, CONTENT.swapcase())
    yield expect(
        store.sha256(key) == sealed,
        "A sealed upload cannot be overwritten.",
        "A sealed upload was overwritten, so approved media could be replaced. Remove any public "
        "right to write. If there is none, this store does not check links: use another.",
    )


def examine_lifecycle(settings: Settings) -> Iterator[Finding]:
    with trying("read the bucket's lifecycle", settings):
        is_current, harmful = lifecycle.review(MediaStore(settings), settings.preview_days)
    yield expect(
        is_current,
        f"Previews expire after {settings.preview_days} days.",
        "The rule for previews is missing or differs. Run `python -m approval_svc migrate`.",
    )
    for name in harmful:
        yield Finding(False, f"The rule {name!r} expires originals or posters. Remove it.")


if __name__ == "__main__":
    report.main(
        Settings,
        {
            "database": partial(database.examine, schema=SCHEMA, scripts=MIGRATIONS),
            "bucket": bucket.examine,
            "uploads": examine_uploads,
            "lifecycle": examine_lifecycle,
            "keys": keys.examine,
        },
    )
