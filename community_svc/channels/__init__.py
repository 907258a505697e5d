"""Chat adapters and their configuration. They know no database and decide nothing about posts."""

from community_svc.channels.config import ConfigError, ConfiguredChannel, load_channels
from community_svc.channels.contract import Announcement, Channel, Poster

__all__ = [
    "Announcement",
    "Channel",
    "ConfigError",
    "ConfiguredChannel",
    "Poster",
    "load_channels",
]
