"""Finds out who changed a media or a post since a form showed it, and how."""

from contextlib import suppress
from typing import Any

from flask import request

from waybill.client import WaybillError, items
from waybill.console import wording
from waybill.console.access import client, me
from waybill.v1.community_post_pb2 import GetPostRequest, ListPostEventsRequest
from waybill.v1.media_approval_pb2 import (
    MEDIA_EVENT_TYPE_TRANSCRIPT_UPDATED,
    GetMediaRequest,
    ListMediaEventsRequest,
)
from waybill.v1.media_review_pb2 import GetTranscriptRequest


def media_trail(media_id: str) -> list[Any]:
    if not me.has("reviewer", "librarian", "tagger", "operator", "custodian"):
        return []
    return list(items(client.approval.ListMediaEvents, ListMediaEventsRequest(media_id=media_id)))


def post_trail(post_id: str) -> list[Any]:
    if not me.has("moderator", "operator"):
        return []
    return list(items(client.community.ListPostEvents, ListPostEventsRequest(post_id=post_id)))


def what_changed(error: WaybillError) -> list[str]:
    ids, lines = request.view_args or {}, []
    # The conflict must be reported even if its story cannot be read.
    with suppress(WaybillError):
        if media_id := ids.get("media_id"):
            lines += _since_shown(media_trail(media_id))
            if "transcript_version" in request.form:
                lines += _of_transcript(media_id)
            elif "title" in request.form:
                media = client.approval.GetMedia(GetMediaRequest(media_id=media_id)).media
                tags = ", ".join(media.tags) or "none"
                lines.append(f"Its title is now “{media.title}”, and its tags: {tags}.")
        elif post_id := ids.get("post_id"):
            lines += _since_shown(post_trail(post_id))
            post = client.community.GetPost(GetPostRequest(post_id=post_id)).post
            if "text" in request.form:
                words = post.pending_revision if post.HasField("pending_revision") else post
                lines.append(f"It now reads: “{words.text}”")
    if not lines and (holder := error.metadata.get("reviewer_id")):
        lines.append(f"{holder} is reviewing it.")
    if not lines and (state := error.metadata.get("state")):
        lines.append(f"It is now: {wording.state_label(state).lower()}.")
    return lines


def _of_transcript(media_id: str) -> list[str]:
    corrections = [
        e for e in media_trail(media_id) if e.type == MEDIA_EVENT_TYPE_TRANSCRIPT_UPDATED
    ]
    lines = [wording.told(e) for e in corrections[-1:]]
    cues = client.review.GetTranscript(GetTranscriptRequest(media_id=media_id)).transcript.cues
    same = (cue for cue in cues if wording.line_key(cue) == request.form.get("line"))
    return lines + [f"This line now reads: “{cue.text}”" for cue in same]


def _since_shown(events: list[Any]) -> list[str]:
    shown = request.form.get("version", type=int)
    if shown is None:
        return []
    # Of each version, only the event that made it: downloads and deliveries change nothing.
    made = {event.version: event for event in reversed(events) if event.version > shown}
    return [wording.told(e) for _, e in sorted(made.items())][-5:]
