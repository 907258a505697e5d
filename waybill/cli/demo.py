"""`waybill demo`"""

import logging
import shlex
import signal
import time
from pathlib import Path
from typing import Annotated

import typer

from waybill.cli.files import check_readable


def demo(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", readable=False, help="Your photo or video.  [default: a made-up clip]"
        ),
    ] = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            file_okay=False,
            help="A folder of `waybill dev` to upgrade and add to.  [default: a temporary one]",
        ),
    ] = None,
) -> None:
    """Take a file from upload to chat on a local stack, with a crash on the way."""
    if file:
        check_readable(file)
    started = time.monotonic()
    # The stack tells of its installation on the first run, and of each restart.
    asides = logging.StreamHandler()
    asides.setFormatter(logging.Formatter("   [%(message)s]"))
    logging.getLogger("waybill").addHandler(asides)
    logging.getLogger("waybill").setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        typer.echo("Starting Postgres, MinIO, both services and a chat inbox on 127.0.0.1 ...")
        from waybill.demo.stage import run_demo

        run_demo(file, data_dir)
    except KeyboardInterrupt:
        typer.echo("\nStopped.", err=True)
        raise typer.Exit(130) from None
    ending = (
        f"The data stays:\n`waybill dev --data-dir {shlex.quote(str(data_dir))}` serves it."
        if data_dir
        else "The temporary stack is gone;\n`waybill dev` starts one that stays."
    )
    typer.echo(f"\nEvery step went as it should, in {time.monotonic() - started:.0f} s. {ending}")
