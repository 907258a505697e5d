"""The `waybill` command. Each subcommand imports what is slow to load only when it runs."""

import sys
from typing import Any

import typer
from typer.core import TyperGroup

from waybill.cli import (
    audit,
    collection,
    comment,
    console,
    demo,
    dev,
    doctor,
    erase,
    hold,
    inbox,
    provision,
    review,
    search,
    token,
    transcript,
    upload,
)
from waybill.devstack.errors import StackError


class _Commands(TyperGroup):
    """Shows an error that the user can mend as a message, without a traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (StackError, OSError) as error:
            print(f"waybill {ctx.invoked_subcommand}: {error}", file=sys.stderr)
            raise typer.Exit(1) from None


app = typer.Typer(
    name="waybill",
    cls=_Commands,
    help="Media approval, and community posts that are announced in chat once.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(dev.dev)
app.command()(console.console)
app.command()(token.token)
app.command()(upload.upload)
app.command()(search.search)
app.add_typer(review.app, name="review")
app.add_typer(comment.app, name="comment")
app.add_typer(transcript.app, name="transcript")
app.add_typer(collection.app, name="collection")
app.add_typer(hold.app, name="hold")
app.command()(erase.erase)
app.command()(audit.audit)
app.command()(provision.provision)
app.command()(doctor.doctor)
app.command()(inbox.inbox)
