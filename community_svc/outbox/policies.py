"""Each channel's `Policy`, from the settings and the channels file as it now is."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta

from community_svc.channels import ConfiguredChannel
from community_svc.domain.delivery import Policy
from community_svc.settings import Settings


class Policies(Mapping[str, Policy]):
    def __init__(self, settings: Settings, channels: Mapping[str, ConfiguredChannel]) -> None:
        self._channels = channels
        self._plain = Policy(
            lease=timedelta(seconds=settings.lease_seconds),
            send_timeout=timedelta(seconds=settings.send_timeout_seconds),
            first_backoff=timedelta(seconds=settings.backoff_seconds),
            max_backoff=timedelta(seconds=settings.max_backoff_seconds),
            max_tries=settings.max_send_tries,
            max_look_ups=settings.max_look_ups,
            breaker_faults=settings.breaker_faults,
            first_probe=timedelta(seconds=settings.probe_seconds),
            max_probe=timedelta(seconds=settings.max_probe_seconds),
        )

    def __getitem__(self, name: str) -> Policy:
        """A channel that has left the configuration still has posts."""
        if not (channel := self._channels.get(name)):
            return self._plain
        return replace(
            self._plain,
            dedupe_window=timedelta(seconds=channel.dedupe_window_seconds or 0) or None,
            can_look_up=channel.adapter.can_look_up,
            can_update=channel.adapter.can_update,
            retracts_on_doubt=channel.adapter.retracts_on_doubt,
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._channels)

    def __len__(self) -> int:
        return len(self._channels)
