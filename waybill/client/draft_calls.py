"""What a draft asks of the community service, and what the answers prove."""

from collections.abc import Iterator
from datetime import UTC, timedelta
from typing import Any

import grpc
from google.protobuf.field_mask_pb2 import FieldMask

from waybill.client.connection import Client
from waybill.client.draft_record import FILE_FIELDS, Call, Content, Record, SavedPost
from waybill.client.errors import WaybillError, is_oversized
from waybill.client.paging import items
from waybill.v1 import community_post_pb2 as pb

# The service gives these only for a request that it has never saved. A bad token or an overload
# proves nothing, since it is found before an earlier attempt with the same id would be.
_REFUSALS = {
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.ABORTED,
    grpc.StatusCode.ALREADY_EXISTS,
}
_CLOCK_SKEW = timedelta(days=1)


def make(client: Client, call: Call, saved: SavedPost | None, wait: timedelta) -> pb.Post:
    if saved is None:
        fields = _as_sent(call.content.model_dump(), call.content)
        submit = pb.SubmitPostRequest(operation_id=call.operation_id, wait=wait, **fields)
        return client.community.SubmitPost(submit).post
    changed = _as_sent(call.content.changes_from(saved.content), call.content)
    post = saved.restore()
    edit = pb.EditPostRequest(
        operation_id=call.operation_id,
        post_id=post.post_id,
        expected_version=post.version,
        update_mask=FieldMask(paths=changed),
        wait=wait,
        **changed,
    )
    return client.community.EditPost(edit).post


def _as_sent(fields: dict[str, Any], content: Content) -> dict[str, Any]:
    """The short form wherever it will do: a call that release 0.1 began must replay as it was."""
    if "more_files" not in fields and fields.get("media_id") != "":
        return fields
    others = {name: value for name, value in fields.items() if name not in FILE_FIELDS}
    return others | {"attachments": [file._asdict() for file in content.attachments]}


def is_refusal(error: WaybillError) -> bool:
    # A bad `wait` says nothing about the content, with which an earlier try may have landed.
    has_verdict = error.reason and error.code in _REFUSALS and set(error.violations) != {"wait"}
    return bool(has_verdict) or is_oversized(error)


def find_post(client: Client, record: Record) -> pb.Post | None:
    request = pb.ListPostsRequest(
        author_id=record.author_id,
        content_states=[name for name, number in pb.ContentState.items() if number],
    )
    posts: Iterator[pb.Post] = items(client.community.ListPosts, request)
    for post in posts:
        if post.operation_id.startswith(f"{record.draft_id}/"):
            return post
        if post.create_time.ToDatetime(UTC) < record.create_time - _CLOCK_SKEW:
            break
    return None
