"""`waybill inbox`"""

import base64
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from waybill.devstack.errors import StackError
from waybill.devstack.settings import required_setting


def inbox(
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where to listen.")
    ] = "127.0.0.1:18080",
    file: Annotated[
        Path,
        typer.Option(metavar="PATH", envvar="WAYBILL_INBOX_FILE", help="Where messages are kept."),
    ] = Path("inbox.jsonl"),
) -> None:
    """Run a chat inbox that takes webhooks signed with WAYBILL_INBOX_SECRET.

    It is for development: whoever can reach it can read it and set its faults.
    """
    from standardwebhooks import Webhook

    from waybill.devstack.inbox.record import Record
    from waybill.devstack.inbox.server import InboxServer

    host, _, port = listen.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise StackError("--listen takes HOST:PORT, such as 127.0.0.1:18080")
    webhook = Webhook(_signing_key())
    record = Record(file)
    try:
        server = InboxServer((host, int(port)), webhook, record)
    except OSError as error:
        raise StackError(f"cannot listen on {listen}: {error.strerror}") from None
    # As a container's first process it would otherwise ignore SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with server, suppress(KeyboardInterrupt):
        typer.echo(f"The inbox is at http://{host}:{server.server_address[1]}")
        server.serve_forever()


def _signing_key() -> bytes:
    encoded = required_setting(os.environ, "WAYBILL_INBOX_SECRET").removeprefix("whsec_")
    with suppress(ValueError):
        if key := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return key
    raise StackError("WAYBILL_INBOX_SECRET must be whsec_ followed by the key in base64")
