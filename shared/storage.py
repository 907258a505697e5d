"""A service's bucket, and the links that let clients reach it directly."""

import hashlib
import hmac
import io
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import quote, urlencode, urlsplit
from xml.etree import ElementTree

import structlog
import urllib3
from minio import Minio
from minio.credentials.credentials import Credentials
from minio.credentials.providers import Provider, StaticProvider
from minio.error import MinioException, S3Error
from pydantic import SecretStr

from shared.errors import Outage
from shared.process import deadline
from shared.process.credentials import CredentialChain, expiry
from shared.process.logs import fault_name
from shared.process.settings import ServiceSettings
from waybill.v1 import common_pb2

log = structlog.get_logger()

_Query = tuple[tuple[str, str], ...]

_ALGORITHM = "AWS4-HMAC-SHA256"
_LONGEST_SIGNATURE = timedelta(days=7)
# So a link that is handed out at the end of its window has two thirds of its life left.
_WINDOWS_IN_A_LIFE = 3
# Of those that stay the same for a window, at about 1 KB each.
_LINKS_KEPT = 4096
# minio holds one part in memory at a time.
_PART_BYTES = 16 * 1024 * 1024
# Too slow, too many, and MinIO's answer to the requests that its own shutdown cancels.
_PASSING_STATUSES = (408, 429, 499)
# The errors of a multipart upload's completion that the same request would meet again.
_LASTING_CODES = (
    "AccessDenied",
    "EntityTooSmall",
    "InvalidPart",
    "InvalidPartOrder",
    "NoSuchBucket",
    "NoSuchUpload",
)


def tenant_folder(tenant_id: str) -> str:
    """The tenant's segment of an object key. An id that is no plain name cannot reshape the key."""
    if re.fullmatch(r"[A-Za-z0-9][\w.-]*", tenant_id, re.ASCII):
        return tenant_id
    return "_" + hashlib.sha256(tenant_id.encode()).hexdigest()


class StorePool(urllib3.PoolManager):
    """Bounds each request by the call's deadline, and raises Outage when the store fails."""

    def __init__(self, timeout_seconds: float) -> None:
        super().__init__(maxsize=32, retries=False)
        self._timeout_seconds = timeout_seconds

    def urlopen(  # type: ignore[override]
        self, method: str, url: str, redirect: bool = False, **options: Any
    ) -> urllib3.BaseHTTPResponse:
        options["timeout"] = urllib3.Timeout(max(deadline.remaining(self._timeout_seconds), 0.01))
        try:
            response = super().urlopen(method, url, redirect=False, **options)
        except urllib3.exceptions.HTTPError as error:
            raise Outage("object store") from error
        if response.status >= 500 or response.status in _PASSING_STATUSES:
            response.close()
            raise Outage("object store")
        if method == "POST" and "uploadId=" in url and response.status == 200:
            _require_completion(response)
        return response


def _require_completion(response: urllib3.BaseHTTPResponse) -> None:
    """S3 sends the 200 before it joins the parts, and the outcome in the body. minio takes any
    body for a success."""
    try:
        outcome = ElementTree.fromstring(response.data)
    except ElementTree.ParseError as error:
        raise Outage("object store") from error
    if not outcome.findtext("{*}ETag"):
        failure = S3Error.fromxml(response)
        if failure.code in _LASTING_CODES:
            raise failure
        raise Outage("object store") from failure


def _provider(access_key: str | None, secret_key: SecretStr | None) -> Provider:
    """The settings let a key be unset only if WAYBILL_S3_CREDENTIALS asks for the chain."""
    if access_key and secret_key:
        return StaticProvider(access_key, secret_key.get_secret_value())
    return CredentialChain()


class Bucket:
    def __init__(self, settings: ServiceSettings) -> None:
        self.name = settings.s3_bucket
        self.http = StorePool(settings.s3_timeout_seconds)
        self.client = Minio(
            settings.s3_endpoint,
            credentials=_provider(settings.s3_access_key, settings.s3_secret_key),
            secure=settings.s3_secure,
            region=settings.s3_region,
            http_client=self.http,
        )

    def put(self, key: str, data: BinaryIO, size_bytes: int, content_type: str) -> None:
        try:
            self.client.put_object(
                self.name,
                key,
                data,
                size_bytes,
                content_type,
                part_size=_PART_BYTES,
                num_parallel_uploads=1,
            )
        except S3Error as error:
            # minio aborts after a fault, which fails if the upload was completed after all.
            if error.code == "NoSuchUpload":
                raise Outage("object store") from error
            raise

    def put_bytes(self, key: str, content: bytes, content_type: str) -> None:
        self.put(key, io.BytesIO(content), len(content), content_type)

    def size(self, key: str) -> int | None:
        """None if there is no such object."""
        try:
            return self.client.stat_object(self.name, key).size
        except S3Error as error:
            if error.code != "NoSuchKey":
                raise
        # A HEAD reply has no body, so a missing bucket looks like a missing object.
        self._require_bucket()
        return None

    def remove(self, key: str) -> None:
        self.client.remove_object(self.name, key)

    def attempt(self, work: Callable[[], object], **ids: object) -> bool:
        """Whether the store allowed this work on a few objects. If not, `ids` are logged.

        It raises when the whole bucket fails, since going on to other objects is then no use.
        """
        try:
            work()
        except (MinioException, Outage) as error:
            if isinstance(error, Outage) and error.dependency != "object store":
                raise
            self._require_bucket()
            cause = error.code if isinstance(error, S3Error) else fault_name(error)
            log.warning("the store refused an object", error=cause, **ids)
            return False
        return True

    def _require_bucket(self) -> None:
        if not self.client.bucket_exists(self.name):
            raise Outage("object store")


@dataclass(frozen=True)
class Link:
    url: str
    expire_time: datetime

    def to_proto(self) -> common_pb2.Link:
        link = common_pb2.Link(url=self.url)
        # A fifth of the time that protobuf takes over a datetime.
        link.expire_time.seconds = int(self.expire_time.timestamp())
        return link


class Signer:
    """Signs links, with a key that can do nothing but what they allow, or else as the role.

    It makes no network call, except to renew a role's credentials. It writes Signature Version 4
    itself, since minio derives the key anew for each link, which is most of the time of a page.
    """

    def __init__(
        self,
        settings: ServiceSettings,
        access_key: str | None,
        secret_key: SecretStr | None,
        *,
        public: bool = True,
    ) -> None:
        endpoint, secure = settings.s3_endpoint, settings.s3_secure
        # The host is part of the signature, so it must be the one that the link's holder uses.
        if public and settings.s3_public_endpoint:
            endpoint = settings.s3_public_endpoint
            secure = secure if settings.s3_public_secure is None else settings.s3_public_secure
        self._provider = _provider(access_key, secret_key)
        self._region = settings.s3_region
        self._link_seconds = settings.link_seconds
        # minio knows whether the bucket goes in the host or the path. With no key it cannot sign.
        anonymous = Minio(endpoint, secure=secure, region=self._region)
        self._root = urlsplit(anonymous.presigned_get_object(settings.s3_bucket, "k")[:-1])
        self._kept_link = lru_cache(_LINKS_KEPT)(self._link)

    @classmethod
    def for_reading(cls, settings: ServiceSettings, *, public: bool = True) -> "Signer":
        return cls(
            settings, settings.s3_read_access_key, settings.s3_read_secret_key, public=public
        )

    def expiry(self) -> float:
        """The Unix time at which every link that is signed now has ended."""
        return expiry(self._provider.retrieve())

    def sign(
        self, method: str, key: str, lifetime: timedelta, query: dict[str, str] | None = None
    ) -> Link:
        """The link ends sooner than asked if its credentials do."""
        extra = tuple((query or {}).items())
        return self._link(self._provider.retrieve(), method, key, _now(), lifetime, extra)

    def cacheable(self, key: str, lifetime: timedelta) -> Link:
        """A link for reading that is dated to the start of a window, and so the same throughout."""
        window = max(
            1, min(int(lifetime.total_seconds()), self._link_seconds) // _WINDOWS_IN_A_LIFE
        )
        start = _now() // window * window
        caching = ("response-cache-control", f"private, max-age={window}")
        return self._kept_link(self._provider.retrieve(), "GET", key, start, lifetime, (caching,))

    def _link(
        self,
        credentials: Credentials,
        method: str,
        key: str,
        start: int,
        lifetime: timedelta,
        extra: _Query,
    ) -> Link:
        terms = _terms(credentials, self._region, start, lifetime, extra)
        scheme, host, path = self._root.scheme, self._root.netloc, self._root.path + quote(key)
        request = f"{method}\n{path}\n{terms.query}\nhost:{host}\n\nhost\nUNSIGNED-PAYLOAD"
        text = terms.heading + hashlib.sha256(request.encode()).hexdigest()
        signature = hmac.digest(terms.key, text.encode(), "sha256").hex()
        return Link(f"{scheme}://{host}{path}?{terms.query}&X-Amz-Signature={signature}", terms.end)


def _now() -> int:
    return int(time.time())


class _Terms(NamedTuple):
    """What a signature takes that does not depend on the object."""

    query: str
    heading: str
    key: bytes
    end: datetime


@lru_cache(1024)
def _terms(
    credentials: Credentials, region: str, start: int, lifetime: timedelta, extra: _Query
) -> _Terms:
    seconds = int(
        min(min(lifetime, _LONGEST_SIGNATURE).total_seconds(), expiry(credentials) - start)
    )
    date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(start))
    scope = f"{date[:8]}/{region}/s3/aws4_request"
    key = f"AWS4{credentials.secret_key}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    query = dict(extra) | {
        "X-Amz-Algorithm": _ALGORITHM,
        "X-Amz-Credential": f"{credentials.access_key}/{scope}",
        "X-Amz-Date": date,
        "X-Amz-Expires": str(seconds),
        "X-Amz-SignedHeaders": "host",
    }
    if credentials.session_token:
        query["X-Amz-Security-Token"] = credentials.session_token
    return _Terms(
        urlencode(sorted(query.items()), quote_via=quote),
        f"{_ALGORITHM}\n{date}\n{scope}\n",
        key,
        datetime.fromtimestamp(start + seconds, UTC),
    )
