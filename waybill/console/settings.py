"""The console's settings. Each is the variable WAYBILL_ and its name in capitals."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PositiveInt, SecretStr


def _origin(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
        raise ValueError("must be http(s)://HOST[:PORT], with no path")
    return f"{parts.scheme}://{parts.netloc}"


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Origin = Annotated[str, AfterValidator(_origin)]


class Settings(BaseModel):
    console_listen: str = Field("127.0.0.1:8000", pattern=r"^\S+:\d+$")
    console_url: Origin
    console_store_urls: Annotated[list[Origin], BeforeValidator(_split)]
    console_session_dir: Path | None = None
    console_session_hours: float = Field(12, gt=0, le=24 * 366)
    console_threads: PositiveInt = 32

    community_address: str = "127.0.0.1:50051"
    approval_address: str = "127.0.0.1:50052"
    console_tls_ca_file: Path | None = None
    console_tls_cert_file: Path | None = None
    console_tls_key_file: Path | None = None


class OidcSettings(BaseModel):
    oidc_issuer: str = Field(pattern="^https?://")
    console_client_id: str
    console_client_secret: SecretStr | None = None
    console_scopes: str = "openid profile"
    console_audience: str | None = None
