from concurrent.futures import ThreadPoolExecutor

import pytest

from shared.rpc.identity import mint_service_token
from tests.support.approval import PHOTO, delete, ids, pages
from tests.support.calls import refused
from tests.support.deployment import WAIT, review, send_file
from tests.support.waiting import eventually
from waybill.v1 import media_approval_pb2 as pb


def follow(reader, until):
    """Read a feed from its start up to the events of `until`, and return them with the cursor."""
    events, cursor = [], ""
    while not set(ids(until)) <= set(ids(events)):
        reply = reader.ListMediaEvents(after=cursor, wait=WAIT, page_size=200)
        assert reply.events
        events, cursor = [*events, *reply.events], reply.cursor
    return events, cursor


@pytest.mark.parametrize("rpc", ["GetMedia", "RetrieveMedia"])
def test_members_see_their_own_media_and_viewers_what_is_approved(desk, rpc):
    ready, approved = desk.inspected(), desk.approved()
    for reader in (desk.member, desk.reviewer, desk.librarian, desk.tagger, desk.service):
        assert getattr(reader, rpc)(media_id=ready.media_id).media.HasField("poster")
    assert getattr(desk.viewer, rpc)(media_id=approved.media_id).media.HasField("poster")

    neighbour = desk.neighbour()
    for reader, media in [
        (desk.viewer, ready),
        (desk.tenant.actor("member"), approved),
        (neighbour.librarian, approved),
        (neighbour.service, approved),
    ]:
        with refused("MEDIA_NOT_FOUND"):
            getattr(reader, rpc)(media_id=media.media_id)


def test_the_service_gets_facts_and_internal_links_but_no_texts(desk_with):
    desk = desk_with()
    media = desk.approved(filename="a.jpg", title="t", tags=["x"], references=["r"], collection="c")
    desk.run(desk.jobs.make_preview, media)
    public = desk_with(s3_public_endpoint="media.example", s3_public_secure=True)

    seen, by_person = (
        public.tenant.bearing(reader.token).RetrieveMedia(media_id=media.media_id)
        for reader in (desk.service, desk.viewer)
    )

    assert {field.name for field, _ in seen.media.ListFields()} == {
        *("media_id", "tenant_id", "uploader_id", "state", "version", "poster"),
        *("kind", "size_bytes", "content_type", "width", "height", "trimmed"),
        *("create_time", "update_time", "review_time", "series_id", "cut"),
    }
    for link in (seen.playback, seen.media.poster):
        assert link.url.startswith(f"http://{desk.settings.s3_endpoint}/")
    for link in (by_person.playback, by_person.media.poster):
        assert link.url.startswith("https://media.example/")


def test_lists_are_newest_first_across_states_and_pages(desk):
    made = [
        make()
        for _ in range(2)
        for make in (desk.approved, desk.uploaded, lambda: send_file(desk.member, PHOTO))
    ]
    delete(desk.member, desk.uploaded())
    desk.neighbour().uploaded()

    replies = pages(desk.reviewer.ListMedia, page_size=2)

    assert [ids(reply.media) for reply in replies] == [
        ids(made[::-1][n : n + 2]) for n in (0, 2, 4)
    ]
    with refused("INVALID_ARGUMENT"):
        desk.reviewer.ListMedia(collection="c", page_token=replies[0].next_page_token)


def test_each_filter_narrows_a_list(desk):
    other = desk.tenant.actor("member")
    a = desk.inspected(collection="support", references=["t-1", "t-2"])
    b = desk.uploaded(collection="support", references=["t-2"], by=other)
    c = desk.uploaded()

    def listed(reader=desk.reviewer, **filters):
        return [i for r in pages(reader.ListMedia, page_size=1, **filters) for i in ids(r.media)]

    assert listed(states=["MEDIA_STATE_UPLOADED"]) == ids([c, b])
    assert listed(states=["MEDIA_STATE_DELETED"]) == []
    assert listed(collection="support") == listed(reference="t-2") == ids([b, a])
    assert listed(reference="t-2", states=["MEDIA_STATE_READY"]) == ids([a])
    assert listed(uploader_id=other.id) == listed(other) == ids([b])
    assert listed(other, uploader_id=desk.member.id) == []


def test_the_trail_says_who_did_what_in_order(desk):
    media = review(desk.reviewer, desk.inspected())
    desk.librarian.DownloadMedia(media_id=media.media_id, rendition="RENDITION_ORIGINAL")

    events = desk.reviewer.ListMediaEvents(media_id=media.media_id).events

    assert list(zip(desk.trail(media), [(e.actor_id, e.version) for e in events], strict=True)) == [
        ("UPLOAD_CREATED", (desk.member.id, 1)),
        ("UPLOAD_COMPLETED", (desk.member.id, 2)),
        ("INSPECTED", ("", 3)),
        ("REVIEW_STARTED", (desk.reviewer.id, 4)),
        ("APPROVED", (desk.reviewer.id, 5)),
        ("DOWNLOADED", (desk.librarian.id, 5)),
    ]
    assert [e.sequence for e in events] == [1, 2, 3, 4, 5, 6]
    assert [e.old_state for e in events[1:]] == [e.new_state for e in events[:-1]]
    assert events[-1].rendition == pb.RENDITION_ORIGINAL
    with refused("MEDIA_NOT_FOUND"):
        desk.neighbour().reviewer.ListMediaEvents(media_id=media.media_id)
    with refused("PERMISSION_DENIED"):
        desk.reviewer.ListMediaEvents()


def test_a_tenants_feed_is_its_own_and_the_services_is_everyones_with_facts(desk):
    theirs, ours = desk.neighbour().inspected(), desk.inspected()
    last = send_file(desk.member, PHOTO)

    assert set(ids(follow(desk.operator, [last])[0])) == {ours.media_id, last.media_id}

    events, cursor = follow(desk.service, [last])
    facts = [e.facts for e in events if e.media_id == theirs.media_id]
    inspected = pb.MediaFacts(
        uploader_id=theirs.uploader_id,
        kind="MEDIA_KIND_PHOTO",
        size_bytes=len(PHOTO),
        width=320,
        height=240,
    )
    assert facts == [pb.MediaFacts(), pb.MediaFacts(), inspected]
    elsewhere = desk.tenant.bearing(mint_service_token(desk.servers.service_secret, "c", "other"))
    assert elsewhere.ListMediaEvents(after=cursor).cursor == cursor


def test_a_waiting_reader_is_woken_by_the_change_and_not_by_polling(desk_with):
    desk = desk_with(poll_seconds=3600)
    media = desk.inspected()
    cursor = desk.operator.ListMediaEvents(media_id=media.media_id).cursor
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            desk.operator.ListMediaEvents, media_id=media.media_id, after=cursor, wait=WAIT
        )
        eventually(lambda: desk.parts.wakeups.is_awaited(media.media_id))
        delete(desk.member, media)
        reply = waiting.result(timeout=WAIT.total_seconds() - 5)
    assert [event.type for event in reply.events] == [pb.MEDIA_EVENT_TYPE_DELETED]
