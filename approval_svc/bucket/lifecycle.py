"""The bucket's lifecycle: one rule of ours, among any number of the operator's.

S3 can only replace the whole document, and minio's model of it drops what it does not know: a
rule that loses its prefix that way expires every original. So the others' bytes are never rebuilt.
"""

import re
from xml.etree.ElementTree import Element, fromstring

import structlog
from minio.error import S3Error
from minio.helpers import md5sum_hash

from shared.errors import StartupError
from shared.storage import Bucket

log = structlog.get_logger()

_OUR_ID = "expire-previews"
_RULE = re.compile(rb"<Rule\b.*?</Rule>", re.DOTALL)
_END = b"</LifecycleConfiguration>"
_EMPTY = b'<LifecycleConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/">' + _END
_NEVER_EXPIRED = ("originals/", "posters/")


def expire_previews_after(bucket: Bucket, days: int) -> None:
    wanted = _our_rule(days)
    try:
        document = _read(bucket)
        ours, harmful = _sort_out(document)
        for name in harmful:
            log.warning(
                "a lifecycle rule expires originals or posters", bucket=bucket.name, rule=name
            )
        if not ours:
            _write(bucket, document.replace(_END, wanted + _END))
        elif _terms(ours) != _terms(wanted):
            _write(bucket, document.replace(ours, wanted))
    except S3Error as error:
        raise StartupError(
            f"WAYBILL_S3_BUCKET: cannot set the lifecycle of {bucket.name}: {error.code}"
        ) from error


def review(bucket: Bucket, days: int) -> tuple[bool, list[str]]:
    """Whether our rule is as it should be, and the names of the others' that do harm."""
    ours, harmful = _sort_out(_read(bucket))
    return bool(ours) and _terms(ours) == _terms(_our_rule(days)), harmful


def _our_rule(days: int) -> bytes:
    return (
        f"<Rule><ID>{_OUR_ID}</ID><Status>Enabled</Status>"
        "<Filter><Prefix>previews/</Prefix></Filter>"
        f"<Expiration><Days>{days}</Days></Expiration></Rule>"
    ).encode()


def _sort_out(document: bytes) -> tuple[bytes, list[str]]:
    ours, harmful = b"", []
    for text in _RULE.findall(document):
        rule = fromstring(text)
        if rule.findtext("ID") == _OUR_ID:
            ours = text
        elif _expires_what_must_stay(rule):
            harmful.append(rule.findtext("ID", ""))
    return ours, harmful


def _terms(rule: bytes) -> set[tuple[str, str]]:
    """What a rule says, in whatever order and spacing the store gives it back."""
    return {(element.tag, (element.text or "").strip()) for element in fromstring(rule).iter()}


def _expires_what_must_stay(rule: Element) -> bool:
    prefix = rule.findtext(".//Prefix", "")
    return bool(
        rule.findtext("Status") == "Enabled"
        and (rule.findtext("Expiration/Days") or rule.findtext("Expiration/Date"))
        # No object of ours has a tag.
        and not rule.findtext(".//Tag/Key")
        and any(area.startswith(prefix) or prefix.startswith(area) for area in _NEVER_EXPIRED)
    )


def _read(bucket: Bucket) -> bytes:
    try:
        return bucket.client._execute("GET", bucket.name, query_params={"lifecycle": ""}).data
    except S3Error as error:
        if error.code != "NoSuchLifecycleConfiguration":
            raise
    return _EMPTY


def _write(bucket: Bucket, document: bytes) -> None:
    bucket.client._execute(
        "PUT",
        bucket.name,
        body=document,
        headers={"Content-MD5": str(md5sum_hash(document))},
        query_params={"lifecycle": ""},
    )
