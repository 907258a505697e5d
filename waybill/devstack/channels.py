"""Adds the local inbox to the user's channels."""

import tomllib
from pathlib import Path

from waybill.devstack.errors import StackError

_INBOX_CHANNEL = """
# Added by `waybill dev`, which writes this file anew at every start.
[channels.inbox]
kind = "webhook"
url = "{url}/announce"
secret = "{secret}"
tenants = ["*"]
"""


def with_inbox(config: Path | None, inbox_url: str, inbox_secret: str) -> str:
    """The text of `config` and then the inbox's table. The community service judges the rest."""
    inbox = _INBOX_CHANNEL.format(url=inbox_url, secret=inbox_secret)
    if config is None:
        return inbox
    try:
        text = config.read_text(encoding="utf-8-sig")
        tomllib.loads(text)
    except OSError as error:
        raise StackError(f"{config}: cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise StackError(f"{config}: is not valid TOML in UTF-8: {error}") from None
    combined = f"{text}\n{inbox}"
    try:
        has_inbox = "inbox" in tomllib.loads(combined)["channels"]
    except tomllib.TOMLDecodeError:
        has_inbox = False
    if not has_inbox:
        raise StackError(
            f"{config}: write each channel as a [channels.NAME] table, "
            "and leave the name inbox to the local stack"
        )
    return combined
