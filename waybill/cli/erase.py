"""`waybill erase`"""

from typing import Annotated

import typer
from typer import Option

from waybill.cli.connecting import Target, with_target
from waybill.cli.files import shown
from waybill.devstack.errors import StackError


@with_target
def erase(
    target: Target,
    actor_id: Annotated[str, typer.Argument(metavar="ID", help="The `sub` of their tokens.")],
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    status: Annotated[
        bool, Option("--status", help="ID is an erasure's: erase nothing, and say how it stands.")
    ] = False,
    wait: Annotated[
        int, Option(metavar="SECONDS", min=0, max=86400, help="For both to be done.")
    ] = 120,
) -> None:
    """Erase a person from both services, for good. Needs the role custodian.

    Exits with 0 if nothing that it found is left, and with 3 if an erasure is still running, a hold
    keeps something, or a message may remain in its room. The services go on if this is stopped.
    """
    from waybill.cli.erasing import erase_everywhere, show_status
    from waybill.client import WaybillError

    if not actor_id:
        raise StackError("the person's id cannot be empty")
    if bool(target.approval) != bool(target.community):
        raise StackError("an erasure needs both --approval and --community")
    with target.client(["custodian"]) as client:
        if not (yes or status):
            question = f"Erase {shown(actor_id)}, with all their posts and media? There is no undo"
            typer.confirm(question, abort=True, err=True)
        try:
            all_gone = (show_status if status else erase_everywhere)(client, actor_id, wait)
        except WaybillError as error:
            raise StackError(str(error)) from None
    if not all_gone:
        raise typer.Exit(3)
