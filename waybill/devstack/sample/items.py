"""What the sample holds."""

import io
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from waybill.client import Client, MediaFailedError, upload
from waybill.devstack.inbox import Inbox
from waybill.devstack.sample import scenery
from waybill.devstack.sample.scenery import DAWN, DESERT, DUSK, FOREST, ICE, NIGHT, NOON, Palette
from waybill.v1 import community_post_pb2 as posts
from waybill.v1 import media_approval_pb2 as approval
from waybill.v1 import media_review_pb2 as review
from waybill.v1.media_approval_pb2 import Media

_APPROVE, _REJECT = approval.REVIEW_DECISION_APPROVE, approval.REVIEW_DECISION_REJECT
_WAIT = timedelta(seconds=10)


class Sample:
    """An actor's name starts with their role, as in "reviewer-2"."""

    def __init__(self, acting_as: Callable[[str], Client], inbox: Inbox, console: str) -> None:
        self._as = acting_as
        self._inbox = inbox
        self._console = console

    def add(self) -> None:
        self._set_up()
        approved, waiting = self._fill_library(), self._fill_queue()
        self._fill_feed(approved, waiting)

    def _set_up(self) -> None:
        for collection in (
            review.Collection(collection_id="campaign", required_approvals=2),
            review.Collection(collection_id="trails"),
        ):
            collection.prepare_playback = True
            self._as("librarian-1").review.PutCollection(
                review.PutCollectionRequest(collection=collection)
            )
        for community in (
            posts.Community(community_id="gallery", require_approval=True),
            posts.Community(community_id="lounge", allow_text_only=True, update_messages=True),
            posts.Community(community_id="newsroom", allow_text_only=True, review_posts=True),
        ):
            community.channel, community.destination = "inbox", community.community_id
            community.post_url_template = f"{self._console}/posts/{{post_id}}"
            self._as("operator-1").community.PutCommunity(
                posts.PutCommunityRequest(community=community)
            )

    def _fill_library(self) -> list[Media]:
        approved = [
            self._decide(self._upload(title, palette, tags, seconds), _APPROVE)
            for title, palette, tags, seconds in (
                ("Moonrise over the pass", NIGHT, "night mountains", 0),
                ("Red rock country", DESERT, "desert summer", 0),
                ("Morning mist", FOREST, "forest morning", 0),
                ("The ridge walk", NOON, "mountains summer", 4),
            )
        ]
        self._caption(approved[-1], "This is the top of the ridge.", "The hut is an hour further.")
        rejected = self._upload("Too dark to use", NIGHT, "night")
        self._decide(rejected, _REJECT, note="The foreground is lost in the shadows.")
        self._as("custodian-1").review.PlaceHold(
            review.PlaceHoldRequest(media_id=rejected.media_id, reason="Its licence is disputed.")
        )
        deleted = self._upload("Uploaded by mistake", ICE, "winter")
        self._as("librarian-1").approval.DeleteMedia(
            approval.DeleteMediaRequest(
                media_id=deleted.media_id, expected_version=deleted.version, reason="A test shot."
            )
        )
        with suppress(MediaFailedError):
            upload(self._as("member-1"), io.BytesIO(b"Boots, map, flask"), filename="packing.txt")
        return approved

    def _fill_queue(self) -> Media:
        first = self._upload("Spring campaign opener", ICE, "campaign opener", 2, "campaign")
        self._decide(first, _REJECT, note="Too cold for spring. Try it at sunrise.")
        second = self._upload(first.title, DAWN, "", 6, replaces_media_id=first.media_id)
        self._decide(second, _APPROVE, "reviewer-2", "Much warmer. Good to go.")
        self._caption(second, "The days are getting longer.", "Come and walk with us.")
        area = review.Region(x=0.08, y=0.5, width=0.34, height=0.3)
        comment = self._comment(second, "The title could sit on this slope.", 1.5, region=area)
        self._comment(second, "Yes, there is room for two lines.", None, "member-1", comment)
        self._comment(second, "Hold the last frame a little longer.", 5, "librarian-1")

        claimed = self._upload("Glacier light", ICE, "winter mountains")
        self._as("reviewer-2").approval.StartReview(
            approval.StartReviewRequest(media_id=claimed.media_id, expected_version=claimed.version)
        )
        self._upload("Last light", DUSK, "evening", 3)
        self._upload("Canyon rim", DESERT, "desert")
        self._upload("Above the tree line", FOREST, "forest")
        return self._upload("Purple hour", DUSK, "evening mountains")

    def _fill_feed(self, approved: list[Media], waiting: Media) -> None:
        night, desert, forest, walk = approved
        self._inbox.set_fault("lounge", "hang_up", times=2)
        self._post("lounge", "Who is coming on Saturday's walk? We leave at eight.")
        self._post("lounge", "The hut is booked for the first weekend in June.")
        self._inbox.set_fault("lounge", "refuse", times=1)
        self._post("lounge", "Found at the trailhead: one blue flask.")
        spam = self._post("lounge", "Cheap boots!!! Message me for a price.", actor="member-3")
        self._as("moderator-1").community.ModeratePost(
            posts.ModeratePostRequest(post_id=spam, action=posts.MODERATION_ACTION_HIDE)
        )
        reported = self._post("gallery", "I took this one last night.", night, actor="member-3")
        self._as("member-2").community.ReportPost(
            posts.ReportPostRequest(post_id=reported, reason="This photo is from our library.")
        )
        self._post("newsroom", "The north path is closed until the bridge is mended.")
        self._post("gallery", "The sky went purple for about five minutes.", waiting)
        self._post("gallery", "Four seconds from the top of the ridge.", walk, actor="member-2")
        self._post("gallery", "Two days, and two very different valleys.", desert, forest)

    def _upload(
        self,
        title: str,
        palette: Palette,
        tags: str,
        seconds: int = 0,
        collection: str = "trails",
        replaces_media_id: str = "",
    ) -> Media:
        seed = sum(title.encode())
        file = scenery.clip(palette, seed, seconds) if seconds else scenery.photo(palette, seed)
        return upload(
            self._as("member-1"),
            file,
            filename=title.lower().replace(" ", "-") + (".mp4" if seconds else ".jpg"),
            title=title,
            tags=tags.split(),
            collection="" if replaces_media_id else collection,
            replaces_media_id=replaces_media_id,
        )

    def _decide(
        self, media: Media, decision: Any, actor: str = "reviewer-1", note: str = ""
    ) -> Media:
        item = review.ReviewItem(media_id=media.media_id, expected_version=media.version)
        request = review.BatchReviewMediaRequest(items=[item], decision=decision, note=note)
        return self._as(actor).review.BatchReviewMedia(request).results[0].media

    def _caption(self, media: Media, *lines: str) -> None:
        each = media.duration.ToTimedelta() / len(lines)
        cues = [
            review.Cue(offset=number * each, end_offset=(number + 1) * each, text=line)
            for number, line in enumerate(lines)
        ]
        self._as("librarian-1").review.UpdateTranscript(
            review.UpdateTranscriptRequest(media_id=media.media_id, cues=cues, language="en")
        )

    def _comment(
        self,
        media: Media,
        text: str,
        seconds: float | None,
        actor: str = "reviewer-2",
        parent_id: str = "",
        region: review.Region | None = None,
    ) -> str:
        request = review.AddCommentRequest(
            media_id=media.media_id,
            text=text,
            offset=timedelta(seconds=seconds) if seconds else None,
            region=region,
            parent_id=parent_id,
            visible_to_uploader=True,
        )
        return self._as(actor).review.AddComment(request).comment.comment_id

    def _post(self, community: str, text: str, *files: Media, actor: str = "member-1") -> str:
        request = posts.SubmitPostRequest(
            operation_id=str(uuid.uuid4()),
            community_id=community,
            text=text,
            attachments=[
                posts.Attachment(media_id=file.media_id, alt_text=f"A landscape: {file.title}")
                for file in files
            ],
            has_posting_rights=True,
            wait=_WAIT,
        )
        return self._as(actor).community.SubmitPost(request).post.post_id
