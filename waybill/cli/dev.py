"""`waybill dev`"""

import logging
import os
import shlex
import signal
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from waybill.devstack.data_dir import DEFAULT_DATA_DIR, DataDir
from waybill.devstack.settings import setting


def dev(
    data_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="Where data, secrets and logs are kept.")
    ] = DEFAULT_DATA_DIR,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Your chat channels.  [default: $WAYBILL_CONFIG]"),
    ] = None,
    free_ports: Annotated[
        bool, typer.Option("--free-ports", help="Listen on any free ports, not the usual ones.")
    ] = False,
    replicas: Annotated[
        int, typer.Option(min=1, max=4, help="API processes and workers for each service.")
    ] = 1,
    sample: Annotated[
        bool, typer.Option("--sample", help="Add generated photos, videos and posts, once.")
    ] = False,
) -> None:
    """Run both services, the console, Postgres, MinIO and a chat inbox on 127.0.0.1."""
    progress = logging.getLogger("waybill")
    progress.addHandler(logging.StreamHandler())
    progress.setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)

    with suppress(KeyboardInterrupt):
        from waybill.devstack.stack import DevStack

        progress.info("Starting Waybill in %s", data_dir)
        with DevStack(data_dir, config=config, free_ports=free_ports, replicas=replicas) as stack:
            try:
                if sample:
                    from waybill.devstack.sample import add_sample

                    add_sample(stack.data_dir)
                typer.echo(_welcome(stack.data_dir))
                while True:
                    # Short naps: a signal that reaches another thread does not end this one's.
                    time.sleep(0.2)
            finally:
                progress.info("Stopping. Ctrl-C again kills whatever is still at work.")


def _welcome(data_dir: DataDir) -> str:
    from waybill.client.tokens import mint_token

    info = data_dir.info()
    token = mint_token(
        info.jwt_secret,
        actor="operator-1",
        tenant="acme",
        roles=["operator"],
        lifetime=timedelta(days=1),
        issuer=setting(os.environ, "WAYBILL_JWT_ISSUER"),
    )
    method = "waybill.v1.CommunityPostService/ListCommunities"
    call = [info.grpcurl, "-plaintext", "-H", f"authorization: Bearer {token}", info.community]
    return f"""\
Waybill is running. Ctrl-C stops it, and the data stays.

  Console          {info.console}
  Community posts  {info.community}
  Media approval   {info.approval}
  Chat inbox       {info.inbox}
  Credentials      {data_dir.stack_file}
  Logs             {data_dir.logs}

Try a call (`waybill token` mints other tokens):

  {shlex.join([*call, method])}
"""
