"""Whether the bucket does what the service needs, and no more for strangers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit
from uuid import uuid4

import urllib3
from minio.error import MinioException, S3Error

from shared.doctor.report import Finding, expect
from shared.errors import Outage, StartupError
from shared.process import credentials
from shared.process.settings import ServiceSettings
from shared.storage import Bucket, Signer

CONTENT = b"Written by waybill doctor. It is safe to remove."
LINK_LIFE = timedelta(minutes=5)
_TIMEOUT_SECONDS = 10
_ADVICE = {
    "NoSuchBucket": "Create the bucket, or correct WAYBILL_S3_BUCKET.",
    "InvalidAccessKeyId": "The store does not know {key}.",
    "SignatureDoesNotMatch": "Check the secret of {key}, and that no proxy changes the Host.",
    "RequestTimeTooSkewed": "Set this machine's clock.",
    "AuthorizationHeaderMalformed": "Check WAYBILL_S3_REGION.",
    "AuthorizationQueryParametersError": "Check WAYBILL_S3_REGION.",
    "PermanentRedirect": "Check WAYBILL_S3_REGION and WAYBILL_S3_ENDPOINT.",
}


def probe_key() -> str:
    """Where the upload key may write. No tenant's folder has this name."""
    return f"originals/_doctor/{uuid4()}"


def examine(settings: ServiceSettings) -> Iterator[Finding]:
    if settings.s3_credentials == "chain":
        yield _chain()
    bucket, key = Bucket(settings), probe_key()
    with trying("write an object", settings):
        bucket.put_bytes(key, CONTENT, "text/plain")
    try:
        with trying("read and list objects", settings):
            bucket.size(key)
            listed = list(bucket.client.list_objects(bucket.name, key))
        yield expect(
            listed,
            f"The service writes, reads and lists in {bucket.name}.",
            "An object that was just written is not listed. Use a store that is consistent.",
        )
        yield from _links(settings, key)
    finally:
        with trying("remove an object", settings):
            bucket.remove(key)


def _chain() -> Finding:
    name, fetch = credentials.source()
    try:
        found = fetch()
    except StartupError:
        raise
    except Exception:
        raise StartupError(
            f"WAYBILL_S3_CREDENTIALS: no credentials came from {name}. Check the AWS_* variables, "
            "and that the role is attached and trusts this identity."
        ) from None
    until = f", until {found.expiration:%F %T} UTC" if found.expiration else ""
    return Finding(True, f"Credentials come from {name}{until}.")


def _links(settings: ServiceSettings, key: str) -> Iterator[Finding]:
    signer = Signer.for_reading(settings, public=False)
    url = signer.sign("GET", key, LINK_LIFE).url
    reply = request("GET", url)
    yield expect(
        reply.data == CONTENT,
        "Links for reading work.",
        f"A link for reading {refusal(reply, 'WAYBILL_S3_READ_ACCESS_KEY', 's3:GetObject')}",
    )
    yield expect(
        request("GET", url.partition("?")[0]).data != CONTENT,
        "Nothing can be read without a link.",
        "Anyone can read the bucket. Remove its public policy.",
    )
    if settings.s3_read_access_key:
        yield expect(
            request("PUT", signer.sign("PUT", key, LINK_LIFE).url, CONTENT).status >= 400,
            "The key of those links cannot write.",
            "WAYBILL_S3_READ_ACCESS_KEY can write. Allow it only s3:GetObject.",
        )
    public = Signer.for_reading(settings)
    try:
        reply = request("GET", public.sign("GET", key, LINK_LIFE).url)
    except Outage:
        yield Finding(
            None,
            "WAYBILL_S3_PUBLIC_ENDPOINT does not answer from here, so users' links and CORS were "
            "not tried. Check that users can reach it.",
        )
        return
    if settings.s3_public_endpoint:
        yield expect(
            reply.data == CONTENT,
            "They work at WAYBILL_S3_PUBLIC_ENDPOINT too.",
            f"At WAYBILL_S3_PUBLIC_ENDPOINT, a link got HTTP {reply.status}. If links work "
            "otherwise, it must lead to the same store, and leave the Host and the path alone.",
        )
    yield cors(public, "GET", key)


def cors(signer: Signer, method: str, key: str) -> Finding:
    """Asks as a page of the console would."""
    origin = _origin()
    asked = {"Origin": origin or "https://any.example", "Access-Control-Request-Method": method}
    reply = request("OPTIONS", signer.sign(method, key, LINK_LIFE).url, headers=asked)
    methods = reply.headers.get("Access-Control-Allow-Methods", "").replace(",", " ").split()
    if (
        reply.status < 300
        and reply.headers.get("Access-Control-Allow-Origin") in ("*", asked["Origin"])
        and (method == "GET" or {method, "*"} & set(methods))
    ):
        return Finding(True, f"CORS lets pages of {origin or 'any origin'} {method}.")
    if not origin:
        return Finding(None, f"CORS limits {method} by origin. If browsers need it, pass --origin.")
    return Finding(False, f"Pages of {origin} cannot {method}. Allow that in the bucket's CORS.")


def _origin() -> str:
    if not (url := os.environ.get("WAYBILL_CONSOLE_URL")):
        return ""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise StartupError("Give --origin or WAYBILL_CONSOLE_URL as https://HOST, to try CORS.")
    return f"{parts.scheme}://{parts.netloc}"


def request(
    method: str, url: str, body: bytes | None = None, headers: dict[str, str] | None = None
) -> urllib3.BaseHTTPResponse:
    try:
        # A connection for each: a store may close one, without a word, after a refusal.
        with urllib3.PoolManager(retries=False, timeout=_TIMEOUT_SECONDS) as http:
            return http.request(method, url, body=body, headers=headers)
    except urllib3.exceptions.HTTPError as error:
        raise Outage("object store") from error


def refusal(reply: urllib3.BaseHTTPResponse, key: str, action: str) -> str:
    code = next((code for code in _ADVICE if f">{code}<".encode() in reply.data), "")
    advice = _ADVICE.get(code, "Allow {key} " + action + ".").format(key=key)
    return f"got HTTP {reply.status}. {advice}"


@contextmanager
def trying(what: str, settings: ServiceSettings) -> Iterator[None]:
    """Explains a failure of the service's own requests."""
    key = "WAYBILL_S3_ACCESS_KEY" if settings.s3_access_key else "the role"
    try:
        yield
    except S3Error as error:
        advice = _ADVICE.get(str(error.code), "Allow that in the policy of {key}.").format(key=key)
        raise StartupError(f"The service cannot {what}: {error.code}. {advice}") from error
    except (MinioException, Outage) as error:
        raise StartupError(
            f"The service cannot {what}: no S3 store answers at {settings.s3_endpoint}. "
            "Check WAYBILL_S3_ENDPOINT and WAYBILL_S3_SECURE."
        ) from error
