"""The keys that every `[channels.NAME]` table has."""

import re
from abc import ABC, abstractmethod
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr
from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from community_svc.channels.contract import Channel


def _check_url(url: SecretStr) -> SecretStr:
    problem = ValueError("must be an http:// or https:// address")
    try:
        parts = parse_url(url.get_secret_value())
    except LocationParseError:
        raise problem from None
    if parts.scheme not in ("http", "https") or not parts.host:
        raise problem
    if re.search(r"[\x00-\x20\x7f]", url.get_secret_value()):
        raise ValueError("must not hold spaces or control characters")
    if parts.auth:
        raise ValueError("must not hold a user name or password")
    return url


def _check_base_url(url: SecretStr) -> SecretStr:
    if parse_url(url.get_secret_value()).query is not None:
        raise ValueError("must not have a query")
    return url


def _check_token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("must be printable ASCII with no spaces, and not empty")
    return token


def _refuse_a_window(seconds: object) -> None:
    raise ValueError("this kind knows no duplicates, so a resend would be a second message")


Url = Annotated[SecretStr, AfterValidator(_check_url)]
BaseUrl = Annotated[Url, AfterValidator(_check_base_url)]
Token = Annotated[SecretStr, AfterValidator(_check_token)]
Name = Annotated[str, Field(min_length=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NoWindow = Annotated[None, BeforeValidator(_refuse_a_window)]


class ChannelSettings(BaseModel, ABC):
    """A kind of channel adds its own keys. Any SecretStr key may be given as `KEY_env` instead."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, hide_input_in_errors=True)

    tenants: list[Name] = Field(min_length=1)
    dedupe_window_seconds: Positive | None = None
    rate_per_second: Positive | None = None
    room_rate_per_second: Positive | None = None
    concurrency: int = Field(default=16, ge=1, le=1024)

    @abstractmethod
    def build(self, send_timeout_seconds: float) -> Channel:
        """Make the adapter, without a network call."""

    def warnings(self) -> list[str]:
        """What is unwise but loads, in words that quote no value."""
        return []
