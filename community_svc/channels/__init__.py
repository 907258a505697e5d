"""Chat adapters and their configuration. They know no database and decide nothing about posts."""

from community_svc.channels.config import ConfigError, ConfiguredChannel, load_channels
from community_svc.channels.contract import Channel, Check, File, Message, Poster

__all__ = [
    "Channel",
    "Check",
    "ConfigError",
    "ConfiguredChannel",
    "File",
    "Message",
    "Poster",
    "load_channels",
]
