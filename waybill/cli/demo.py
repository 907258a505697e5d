"""`waybill demo`"""

import logging
import signal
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
) -> None:
    """Take a file from upload to chat on a temporary stack, with a crash on the way."""
    if file:
        check_readable(file)
    # Tells of the servers' installation on the first run.
    installation = logging.getLogger("waybill.devstack.programs")
    installation.addHandler(logging.StreamHandler())
    installation.setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        from waybill.demo.stage import run_demo

        run_demo(file)
    except KeyboardInterrupt:
        typer.echo("\nStopped.", err=True)
        raise typer.Exit(130) from None
