"""The `WAYBILL_*` settings that both services have. docs/settings.md describes each."""

import re
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field, PositiveInt, SecretStr, ValidationInfo
from pydantic_settings import BaseSettings, SettingsConfigDict

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Age = Annotated[float, Field(ge=1, le=100 * 365 * 24 * 3600)]
Address = Annotated[str, Field(pattern=r"^[^/\s]+:\d{1,5}$")]
SigningKey = Annotated[SecretStr, Field(min_length=32)]
# Seven days is the longest that S3 honours a signature.
LinkSeconds = Annotated[int, Field(gt=0, le=7 * 24 * 3600)]

T = TypeVar("T")


def _half_of_a_key(value: T, info: ValidationInfo) -> T:
    name = str(info.field_name)
    if info.data.get("s3_credentials") != "chain":
        if not value:
            raise ValueError("Field required, unless WAYBILL_S3_CREDENTIALS is chain")
    elif value and name in ("s3_access_key", "s3_secret_key"):
        raise ValueError("unset it, since WAYBILL_S3_CREDENTIALS is chain")
    elif "secret" in name and bool(value) != bool(info.data.get(name.replace("secret", "access"))):
        raise ValueError("set both halves of this key, or neither")
    return value


def _like(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(advice)
        return value

    return AfterValidator(check)


Endpoint = Annotated[
    str,
    _like(
        r"(\[[^]]+\]|[^][/:@?#\s]+)(:\d{0,5})?/?",
        "give HOST or HOST:PORT, with no scheme or path. WAYBILL_S3_SECURE chooses HTTPS",
    ),
]
BucketName = Annotated[str, _like(r"[\w.:-]{3,63}", "give only its name, of 3 to 63 characters")]
AccessKey = Annotated[str | None, AfterValidator(_half_of_a_key)]
SecretKey = Annotated[SecretStr | None, AfterValidator(_half_of_a_key)]


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WAYBILL_", env_ignore_empty=True, frozen=True)

    listen: Address
    metrics_listen: Address | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_client_ca_file: Path | None = None
    max_concurrent_calls: int = Field(128, ge=2)
    shutdown_grace_seconds: Seconds = 20
    log_level: str = Field("INFO", pattern="^(DEBUG|INFO|WARNING|ERROR)$")

    jwt_secret: SigningKey | None = None
    jwt_second_secret: SigningKey | None = None
    jwks_url: str | None = Field(None, pattern="^https?://")
    jwt_issuer: str | None = None
    service_secret: SigningKey | None = None
    service_second_secret: SigningKey | None = None

    oidc_issuer: str | None = Field(None, pattern="^https?://")
    oidc_jwks_url: str | None = Field(None, pattern="^https?://")
    oidc_audience: str = "waybill"
    oidc_actor_claim: str = "sub"
    oidc_tenant_claim: str = "tenant"
    oidc_tenant: str | None = Field(None, max_length=128)
    oidc_roles_claim: str = "roles"
    oidc_groups_claim: str = "groups"
    oidc_group_roles: str | None = None

    database_url: SecretStr
    database_pooler: bool = False
    database_direct_url: SecretStr | None = None
    database_pool_size: PositiveInt = 10
    database_timeout_seconds: Seconds = 10

    s3_endpoint: Endpoint
    s3_secure: bool = False
    s3_public_endpoint: Endpoint | None = None
    s3_public_secure: bool | None = None
    s3_region: str = "us-east-1"
    s3_bucket: BucketName
    s3_credentials: Literal["keys", "chain"] = "keys"
    s3_access_key: AccessKey = None
    s3_secret_key: SecretKey = None
    s3_read_access_key: AccessKey = None
    s3_read_secret_key: SecretKey = None
    s3_timeout_seconds: Seconds = 10
    link_seconds: LinkSeconds = 900

    lease_seconds: Seconds = 30
    poll_seconds: Seconds = 1
    job_max_failures: PositiveInt = 5
    event_retention_seconds: Age | None = None

    max_request_bytes: PositiveInt = 256 * 1024
    max_page_size: PositiveInt = 200
    # The client and the community service wait this long at a time.
    max_wait_seconds: Seconds = Field(30, ge=10)
    # Part of a primary key, whose size Postgres limits.
    max_operation_id_length: int = Field(255, gt=0, le=255)
    max_note_length: PositiveInt = 2000
