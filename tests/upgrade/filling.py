"""Fills a running release with every state, and stops its workers with work left to do."""

import hashlib
from types import SimpleNamespace

from tests.support import make_media
from tests.support.deployment import WAIT, put_parts
from tests.support.waiting import eventually
from tests.upgrade import operations, release
from tests.upgrade.people import PHOTO, current

TWO_PARTS = PHOTO + bytes(9 << 20)
CLIP = make_media.clip()


def fill(people, site, drafts_folder):
    """Returns the posts and media that the tests ask about, by name."""
    left = SimpleNamespace(video=operations.with_workers(people))
    release.run_old_program_on(site, "drafts", drafts_folder)
    _media(people, left)
    _posts(people, left)
    sent, taken_down = (people.post("garden", media) for media in (left.photo, people.inspected()))
    left.deleted, left.taken_down = people.until(sent, "SENT"), people.until(taken_down, "SENT")
    eventually(lambda: not people.jobs())
    site.stop("approval work")

    left.sending = people.post("stalling", left.photo)
    eventually(lambda: site.chat.announcements(post_id=left.sending.post_id))
    left.delayed = people.until(people.post("busy", left.photo), "FAILED")
    site.kill("community work")

    left.uninspected, left.released = operations.without_workers(people, left.video)
    left.queued = people.post("garden", left.photo)
    people.do("member", "DeletePost", **current(people.post("garden", left.photo)))
    people.do("member", "DeletePost", **current(left.deleted))
    media = people.ask("member", "GetMedia", media_id=taken_down.media_id).media
    people.do("member", "DeleteMedia", **current(media))
    return left


def _media(people, left):
    left.photo = people.decided(people.inspected(title="Café roses", tags=["garden"]))
    left.approved_video = people.decided(people.inspected(CLIP, tags=["Garden"]))
    people.ask("viewer", "RetrieveMedia", media_id=left.approved_video.media_id, wait=WAIT)
    people.do("reviewer", "StartReview", **current(people.inspected()))
    people.inspected(b"Neither a photo nor a video. " * 10)
    digest = hashlib.sha256(TWO_PARTS).hexdigest()
    created = people.do("member", "CreateUpload", size_bytes=len(TWO_PARTS), sha256=digest)
    put_parts(created.parts[:1], TWO_PARTS)
    left.half_upload = people.journal[-1]


def _posts(people, left):
    for name in ("busy", "keeping", "stalling"):
        people.community(name)
    people.community("gated", require_approval=True)
    left.gated = people.post("gated", people.inspected())
    left.video_post = people.until(people.post("garden", left.approved_video), "SENT")
    people.do("neighbour", "ReportPost", post_id=left.video_post.post_id, reason="Too loud")
    people.post("garden", left.photo, alt_text="")
    people.post("garden", left.photo, has_posting_rights=False)
    left.refused = people.until(people.post("refusing", left.photo), "FAILED")
    left.doubtful = people.until(people.post("silent", left.photo), "UNKNOWN")

    left.kept = people.until(people.post("keeping", left.photo), "SENT")
    people.do("moderator", "ModeratePost", **current(left.kept), action="MODERATION_ACTION_HIDE")
    failed = {"retraction_states": ["RETRACTION_STATE_FAILED"]}
    eventually(lambda: people.ask("moderator", "ListPosts", **failed).posts)

    for reason in ("MEDIA_REJECTED", "MEDIA_DELETED"):
        media = people.inspected()
        post = people.until(people.post("garden", media), "SENT")
        if reason == "MEDIA_REJECTED":
            people.decided(media, "REJECT")
        else:
            people.do("member", "DeleteMedia", **current(media))
        people.until(post, reason, "RETRACTED")
