"""What `waybill erase` asks of the two services, and prints."""

import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

from waybill.cli.files import shown
from waybill.client import Client, ErasureNotFoundError, WaybillError
from waybill.devstack.errors import StackError
from waybill.v1 import common_pb2
from waybill.v1 import community_post_pb2 as posts
from waybill.v1 import media_approval_pb2 as media
from waybill.v1.common_pb2 import ERASURE_STATE_DONE, Erasure

_MAX_WAIT_SECONDS = 10
_REQUESTS: dict[str, tuple[Any, Any]] = {
    "approval": (
        media.MediaApprovalServiceEraseActorRequest,
        media.MediaApprovalServiceGetErasureRequest,
    ),
    "community": (
        posts.CommunityPostServiceEraseActorRequest,
        posts.CommunityPostServiceGetErasureRequest,
    ),
}
_COUNTS = {
    "approval": ("media", "comment", "pending_media", "held_media"),
    "community": ("post", "report", "retracted_message", "pending_message", "remaining_message"),
}


def erase_everywhere(client: Client, actor_id: str, wait: float) -> bool:
    """Returns whether nothing is left. One service's failure does not keep the other from it."""
    end, begun, failures = time.monotonic() + wait, {}, []
    for service, (request, _) in _REQUESTS.items():
        asked = request(actor_id=actor_id, operation_id=str(uuid.uuid4()))
        try:
            begun[service] = getattr(client, service).EraseActor(asked).erasure
        except WaybillError as error:
            failures.append(f"the {service} service: {error}")
    all_gone = True
    for service, erasure in begun.items():
        try:
            erasure = _await(client, service, erasure, 0 if failures else end)
        except WaybillError as error:
            failures.append(f"the {service} service: {error}")
        print(*_lines(service, erasure), sep="\n")
        if not _is_all_gone(erasure):
            all_gone = False
            print(f"To check again: waybill erase --status {erasure.erasure_id}", file=sys.stderr)
    if failures:
        raise StackError("; ".join(failures))
    return all_gone


def show_status(client: Client, erasure_id: str, wait: float) -> bool:
    """Returns whether that erasure has left nothing."""
    for service, (_, request) in _REQUESTS.items():
        with suppress(ErasureNotFoundError):
            erasure = getattr(client, service).GetErasure(request(erasure_id=erasure_id)).erasure
            erasure = _await(client, service, erasure, time.monotonic() + wait)
            print(*_lines(service, erasure), sep="\n")
            return _is_all_gone(erasure)
    raise StackError("neither service has an erasure with this id")


def _is_all_gone(erasure: Erasure) -> bool:
    return not (erasure.actor_id or erasure.remaining_message_count)


def _await(client: Client, service: str, erasure: Erasure, end: float) -> Erasure:
    while erasure.state != ERASURE_STATE_DONE and (left := end - time.monotonic()) > 0:
        wait = timedelta(seconds=min(left, _MAX_WAIT_SECONDS))
        request = _REQUESTS[service][1](erasure_id=erasure.erasure_id, wait=wait)
        erasure = getattr(client, service).GetErasure(request).erasure
    return erasure


def _lines(service: str, erasure: Erasure) -> Iterator[str]:
    state = common_pb2.ErasureState.Name(erasure.state).removeprefix("ERASURE_STATE_")
    counts = (f"{name}_count={getattr(erasure, f'{name}_count')}" for name in _COUNTS[service])
    yield f"{erasure.erasure_id}  {state}  {service}  {' '.join(counts)}"
    for hold_id in erasure.hold_ids:
        yield f"{hold_id}  HELD"
    for each in erasure.remaining_messages:
        reason = common_pb2.RemainingReason.Name(each.reason).removeprefix("REMAINING_REASON_")
        where = " ".join(filter(None, (each.channel, each.destination, each.message_id)))
        yield f"{each.post_id}  {reason}  {shown(where)}"
