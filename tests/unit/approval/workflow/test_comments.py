from datetime import timedelta

import pytest

from tests.support.approval import delete, pages
from tests.support.calls import new_id, refused
from tests.support.make_media import clip

CLIP = clip(seconds=1)
WHOLE = {"x": 0, "y": 0, "width": 1, "height": 1}


def seconds(value):
    return timedelta(seconds=value)


def say(who, media, text="Blur the address", **fields):
    return who.AddComment(media_id=media.media_id, text=text, **fields).comment


def read_by(who, media):
    listed = pages(who.ListComments, media_id=media.media_id, page_size=2)
    return [comment.text for page in listed for comment in page.comments]


def test_a_comment_keeps_its_moment_and_region_and_leaves_the_version_alone(desk):
    media = desk.inspected(CLIP)
    region = {"x": 0.7, "y": 0.1, "width": 0.3, "height": 0.9}
    where = {"offset": seconds(0), "end_offset": media.duration, "region": region}
    request = where | {"text": "=<b>0:42</b> 🌹", "operation_id": new_id()}
    comment = say(desk.reviewer, media, **request)

    assert comment.HasField("offset")
    assert (comment.end_offset, comment.region.x, comment.text) == (
        media.duration,
        0.7,
        request["text"],
    )
    assert say(desk.reviewer, media, **request) == comment
    assert list(desk.librarian.ListComments(media_id=media.media_id).comments) == [comment]
    assert desk.get(media).version == media.version
    event = desk.operator.ListMediaEvents(media_id=media.media_id).events[-1]
    assert (desk.trail(media)[-1], event.comment_id) == ("COMMENT_ADDED", comment.comment_id)


def test_a_comment_outside_the_clip_or_the_picture_is_refused(desk):
    video, photo = desk.inspected(CLIP), desk.inspected()
    for media, field, fields in [
        (video, "offset", {"offset": seconds(2)}),
        (video, "offset", {"offset": seconds(-0.001)}),
        (video, "end_offset", {"offset": seconds(0), "end_offset": seconds(2)}),
        (video, "end_offset", {"offset": seconds(0.5), "end_offset": seconds(0.4)}),
        (video, "end_offset", {"end_offset": seconds(0.4)}),
        (photo, "offset", {"offset": seconds(0)}),
        (photo, "region", {"region": {}}),
        (photo, "region", {"region": WHOLE | {"x": 0.01}}),
        (photo, "region", {"region": WHOLE | {"y": -0.01}}),
        (photo, "region", {"region": WHOLE | {"height": float("nan")}}),
        (photo, "text", {"text": " \n"}),
    ]:
        with refused("INVALID_ARGUMENT") as error:
            say(desk.reviewer, media, **fields)
        assert list(error.value.violations) == [field]
    assert read_by(desk.reviewer, video) == read_by(desk.reviewer, photo) == []
    with refused("MEDIA_NOT_READY"):
        say(desk.reviewer, desk.uploaded())


def test_the_uploader_reads_and_answers_only_what_is_meant_for_them(desk):
    media = desk.approved()
    private = say(desk.reviewer, media, "Between us")
    asked = say(desk.reviewer, media, "Who is that?", visible_to_uploader=True)
    answer = say(desk.member, media, "My aunt", parent_id=asked.comment_id)
    aside = say(desk.reviewer, media, "I doubt it", parent_id=answer.comment_id)

    assert aside.parent_id == asked.comment_id
    assert read_by(desk.member, media) == ["Who is that?", "My aunt"]
    assert read_by(desk.librarian, media) == ["Between us", "Who is that?", "My aunt", "I doubt it"]
    with refused("PERMISSION_DENIED"):
        say(desk.member, media)
    with refused("COMMENT_NOT_FOUND"):
        say(desk.member, media, parent_id=private.comment_id)
    with refused("COMMENT_NOT_FOUND"):
        desk.member.DeleteComment(comment_id=private.comment_id)
    with refused("COMMENT_NOT_FOUND"):
        say(desk.reviewer, desk.inspected(), parent_id=asked.comment_id)
    with refused("INVALID_ARGUMENT"):
        say(desk.reviewer, media, parent_id=private.comment_id, visible_to_uploader=True)
    with refused("MEDIA_NOT_FOUND"):
        read_by(desk.tenant.actor("member", "viewer", "tagger"), media)


def test_a_comment_is_resolved_once_and_can_be_opened_again(desk):
    media = desk.inspected()
    named = {"comment_id": say(desk.reviewer, media).comment_id}
    desk.librarian.ResolveComment(**named)
    resolved = desk.reviewer.ResolveComment(**named).comment
    assert (resolved.resolved, resolved.resolver_id) == (True, desk.librarian.id)
    assert not desk.reviewer.ResolveComment(**named, undo=True).comment.resolved
    assert desk.trail(media).count("COMMENT_UPDATED") == 2


def test_deleting_a_comment_takes_its_words_and_leaves_its_answers(desk):
    media, other = desk.inspected(), desk.tenant.actor("reviewer")
    first = say(desk.reviewer, media)
    answer = say(other, media, "Done", parent_id=first.comment_id)
    with refused("PERMISSION_DENIED"):
        other.DeleteComment(comment_id=first.comment_id)

    assert desk.reviewer.DeleteComment(comment_id=first.comment_id).comment.deleted
    assert read_by(other, media) == ["", "Done"]
    desk.librarian.DeleteComment(comment_id=answer.comment_id)
    assert read_by(other, media) == []


@pytest.mark.parametrize("rpc", ["ResolveComment", "DeleteComment"])
def test_comments_vanish_with_their_media(desk, rpc):
    media = desk.inspected()
    comment = say(desk.reviewer, media)
    delete(desk.member, media)
    with refused("COMMENT_NOT_FOUND"):
        getattr(desk.librarian, rpc)(comment_id=comment.comment_id)
    with refused("MEDIA_NOT_FOUND"):
        read_by(desk.librarian, media)
