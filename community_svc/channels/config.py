"""Reads the channels file."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import structlog
from pydantic import SecretStr, ValidationError

from community_svc.channels.adapters import (
    discord,
    discord_webhook,
    matrix,
    slack,
    telegram,
    tencent,
    webhook,
)
from community_svc.channels.contract import Channel
from community_svc.channels.settings import ChannelSettings

log = structlog.get_logger()

KINDS: dict[str, type[ChannelSettings]] = {
    "discord": discord.DiscordSettings,
    "discord_webhook": discord_webhook.DiscordWebhookSettings,
    "matrix": matrix.MatrixSettings,
    "slack": slack.SlackSettings,
    "telegram": telegram.TelegramSettings,
    "tencent": tencent.TencentSettings,
    "webhook": webhook.WebhookSettings,
}


class ConfigError(Exception):
    """Names the file and the key, and never quotes a value."""


@dataclass(frozen=True)
class ConfiguredChannel:
    name: str
    adapter: Channel
    tenants: frozenset[str]
    dedupe_window_seconds: float | None = None
    # Over all workers.
    rate_per_second: float | None = None
    # Simultaneous sends in one worker process.
    concurrency: int = 16
    # For each destination, over all workers.
    room_rate_per_second: float | None = None
    # A key of KINDS.
    kind: str = ""

    def allows(self, tenant_id: str) -> bool:
        return "*" in self.tenants or tenant_id in self.tenants


def load_channels(path: Path | None, send_timeout_seconds: float) -> dict[str, ConfiguredChannel]:
    """Check the whole file and build its adapters. Makes no network call."""
    if path is None:
        return {}
    try:
        tables = _read_tables(path)
        if not tables:
            log.warning("the channels file defines no channel", file=str(path))
        return {
            name: _configure(name, table, send_timeout_seconds) for name, table in tables.items()
        }
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _read_tables(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except OSError as error:
        raise ConfigError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError("is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        # Pasted from a web page, it looks like any other space.
        hint = "; replace its no-break spaces with plain ones" if "\xa0" in text else ""
        raise ConfigError(f"is not valid TOML: {error}{hint}") from None
    tables = document.pop("channels", {})
    if document:
        raise ConfigError(f"{min(document)}: unknown key; channels go in [channels.NAME] tables")
    if not isinstance(tables, dict):
        raise ConfigError("channels: must hold [channels.NAME] tables")
    return tables


def _configure(name: str, table: object, send_timeout_seconds: float) -> ConfiguredChannel:
    where = f"channels.{name}"
    if not isinstance(table, dict):
        raise ConfigError(f"{where}: must be a [channels.NAME] table")
    kind_name = str(table.pop("kind", ""))
    kind = KINDS.get(kind_name)
    if kind is None:
        raise ConfigError(f"{where}.kind: must be one of {', '.join(KINDS)}")
    sources = _fill_from_variables(where, table, kind)
    try:
        settings = kind.model_validate(table)
    except ValidationError as error:
        problems = (
            f"{where}.{sources.get(problem['loc'][0], problem['loc'][0])}: {_explain(problem)}"
            for problem in error.errors()
        )
        raise ConfigError("; ".join(problems)) from None
    for warning in settings.warnings():
        log.warning(warning, channel=name)
    return ConfiguredChannel(
        name,
        settings.build(send_timeout_seconds),
        frozenset(settings.tenants),
        settings.dedupe_window_seconds,
        settings.rate_per_second,
        settings.concurrency,
        settings.room_rate_per_second,
        kind_name,
    )


def _fill_from_variables(
    where: str, table: dict[str, Any], kind: type[ChannelSettings]
) -> dict[object, str]:
    """Replace each `KEY_env` by `KEY`. Returns, for each such key, what the file called it."""
    sources: dict[object, str] = {}
    for key, field in kind.model_fields.items():
        source = f"{key}_env"
        is_list = field.annotation == list[SecretStr] | None
        is_secret = is_list or field.annotation in (SecretStr, SecretStr | None)
        if not is_secret or source not in table:
            continue
        if key in table:
            raise ConfigError(f"{where}.{source}: give either this or {key}, not both")
        named = table.pop(source)
        if not is_list:
            table[key] = _variable(named, f"{where}.{source}")
        elif isinstance(named, list):
            table[key] = [_variable(name, f"{where}.{source}") for name in named]
        else:
            raise ConfigError(f"{where}.{source}: must be a list of names of variables")
        sources[key] = source
    return sources


def _variable(name: object, where: str) -> str:
    if value := os.environ.get(str(name), "").strip():
        return value
    # The name is not repeated: it may be the secret itself, put under the wrong key.
    raise ConfigError(f"{where}: the variable it names is not set, or is empty")


def _explain(problem: Any) -> str:
    match problem["type"]:
        case "missing":
            return "is required"
        case "extra_forbidden":
            return "unknown key"
        case "value_error":
            return str(problem["ctx"]["error"])
        case "int_type" | "float_type" if isinstance(problem["input"], str):
            return f"{_as_demand(problem)}, without quotes"
        case _:
            return _as_demand(problem)


def _as_demand(problem: Any) -> str:
    return str(problem["msg"]).replace("Input should", "must")
