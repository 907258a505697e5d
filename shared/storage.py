"""A service's bucket, and the links that let clients reach it directly."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, BinaryIO
from xml.etree import ElementTree

import structlog
import urllib3
from minio import Minio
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

_LONGEST_SIGNATURE = timedelta(days=7)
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
        return common_pb2.Link(url=self.url, expire_time=self.expire_time)


class Signer:
    """Signs links, with a key that can do nothing but what they allow, or else as the role.

    It makes no network call, except to renew a role's credentials.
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
        self._bucket = settings.s3_bucket
        self._provider = _provider(access_key, secret_key)
        # A client for each set of credentials, so that a link's expiry is that of its signer.
        self._client_with = lru_cache(1)(
            lambda key: Minio(
                endpoint,
                key.access_key,
                key.secret_key,
                key.session_token,
                secure=secure,
                region=settings.s3_region,
            )
        )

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
        credentials = self._provider.retrieve()
        now = datetime.now(UTC).replace(microsecond=0)
        seconds = min(lifetime, _LONGEST_SIGNATURE).total_seconds()
        lifetime = timedelta(seconds=int(min(seconds, expiry(credentials) - now.timestamp())))
        url = self._client_with(credentials).get_presigned_url(
            method,
            self._bucket,
            key,
            lifetime,
            request_date=now,
            extra_query_params={**(query or {})},
        )
        return Link(url, now + lifetime)
