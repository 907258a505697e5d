"""The kinds of request that a worker makes of a chat system."""

from enum import StrEnum, auto


class Route(StrEnum):
    SEND = auto()
    LOOK_UP = auto()
    UPDATE = auto()
    RETRACT = auto()
