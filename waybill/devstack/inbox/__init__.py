"""A stand-in for a chat system: a webhook receiver that keeps what it is sent."""

from waybill.devstack.inbox.client import Inbox

__all__ = ["Inbox"]
