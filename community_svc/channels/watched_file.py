"""The channels of a file that may change while the process runs."""

from collections.abc import ItemsView, Iterator, Mapping
from pathlib import Path

import structlog
from prometheus_client import Gauge

from community_svc.channels.config import ConfigError, ConfiguredChannel, load_channels

log = structlog.get_logger()

_VALID = Gauge(
    "waybill_channels_file_valid", "0 while a refused file leaves the last good one in use"
)


class WatchedChannels(Mapping[str, ConfiguredChannel]):
    def __init__(self, path: Path | None, send_timeout_seconds: float) -> None:
        self._path = path
        self._send_timeout_seconds = send_timeout_seconds
        self._seen = self._judged = self._content()
        self._channels = load_channels(path, send_timeout_seconds)
        _VALID.set(1)

    def reload(self) -> bool:
        """Whether the channels changed. A file counts once two calls have seen the same bytes, so
        that one which is still being written is left alone."""
        earlier, self._seen = self._seen, self._content()
        if self._seen != earlier or self._seen == self._judged:
            return False
        self._judged = self._seen
        try:
            if not (channels := load_channels(self._path, self._send_timeout_seconds)):
                raise ConfigError(f"{self._path}: defines no channel")
        except ConfigError as error:
            _VALID.set(0)
            log.error("channels file refused", cause=str(error))
            return False
        self._channels = channels
        _VALID.set(1)
        log.info("channels file read again", channels=sorted(channels))
        return True

    def _content(self) -> bytes | None:
        try:
            return self._path.read_bytes() if self._path else None
        except OSError:
            return None

    def items(self) -> ItemsView[str, ConfiguredChannel]:
        """Of one version of the file, even if it changes meanwhile."""
        return self._channels.items()

    def __getitem__(self, name: str) -> ConfiguredChannel:
        return self._channels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._channels)

    def __len__(self) -> int:
        return len(self._channels)
