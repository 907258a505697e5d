"""Calls to the approval process by the RPC's name, and their results as lines of text."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from waybill.cli.connecting import Target
from waybill.cli.files import shown
from waybill.devstack.errors import StackError

if TYPE_CHECKING:
    from waybill.client import Client

MediaId = Annotated[str, typer.Argument(metavar="MEDIA_ID")]


def group(about: str) -> typer.Typer:
    return typer.Typer(help=about, no_args_is_help=True, rich_markup_mode=None)


@dataclass(frozen=True)
class Calls:
    client: "Client"

    def __call__(self, rpc: str, /, **fields: Any) -> Any:
        method, request = self._prepare(rpc, fields)
        if hasattr(request, "operation_id"):
            request.operation_id = str(uuid.uuid4())
        return method(request)

    def items(self, rpc: str, /, **fields: Any) -> Iterator[Any]:
        from waybill.client import items

        return items(*self._prepare(rpc, fields))

    def _prepare(self, rpc: str, fields: dict[str, Any]) -> tuple[Any, Any]:
        from waybill.v1 import media_approval_pb2, media_review_pb2

        stub, messages = (
            (self.client.review, media_review_pb2)
            if hasattr(self.client.review, rpc)
            else (self.client.approval, media_approval_pb2)
        )
        return getattr(stub, rpc), getattr(messages, f"{rpc}Request")(**fields)


@contextmanager
def calling(target: Target, *roles: str) -> Iterator[Calls]:
    from waybill.client import WaybillError

    try:
        with target.client(roles) as client:
            yield Calls(client)
    except WaybillError as error:
        raise StackError(f"{error.reason or error.code.name}: {error}") from None


def moment(offset: Any) -> str:
    minutes, tenths = divmod(offset.ToMilliseconds() // 100, 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def print_row(*cells: object) -> None:
    print("  ".join(shown(str(cell)) for cell in cells if cell))


def print_media(media: Any, *remarks: str) -> None:
    from waybill.v1.media_approval_pb2 import MediaState

    signers = ",".join(each.reviewer_id for each in media.sign_offs)
    print_row(
        f"{media.media_id}@{media.version}",
        MediaState.Name(media.state).removeprefix("MEDIA_STATE_"),
        f"cut={media.cut}",
        signers and f"signed={signers}",
        *remarks,
        media.title or media.filename,
    )
