"""Violations to plant in the evidence of a sound run, so as to show that the checker reports each.

A plant changes one thing, as a fault of the services would. It needs only what every run has.
"""

import math
import uuid
from collections.abc import Callable
from copy import copy
from typing import NamedTuple

from tests.drills.chaos import markers, privacy
from tests.drills.chaos.checker import buckets, custody, effects, history, messages, reviews, writes
from tests.drills.chaos.communities import CHATS, COMMUNITIES, Room
from tests.drills.chaos.evidence import StoredObject


class Plant(NamedTuple):
    change: Callable
    check: Callable
    # Part of what the check must say.
    words: str


PLANTS = []


def reported_by(check, words):
    return lambda change: PLANTS.append(Plant(change, check, words))


def first(items):
    return next(iter(items))


def twin(row, **changes):
    other = copy(row)
    vars(other).update(changes)
    return other


def new_id():
    return str(uuid.uuid4())


def call_of(evidence, rpc):
    calls = evidence.acknowledged_of(rpc)
    return first(call for call in calls if call.resource_id not in evidence.of_the_erased)


def standing_rooms(evidence):
    """Those whose post has always been in sight, with the files that it began with."""
    for room, row in evidence.rooms.items():
        if (
            row.delivery_state == "SENT"
            and not row.withdrawn
            and evidence.posts[room.post_id].content_state == "VISIBLE"
        ):
            yield room, row


def sent(evidence, **terms):
    """A room on a webhook, in a community with these terms."""
    return first(
        room
        for room, row in standing_rooms(evidence)
        if row.channel not in CHATS
        and terms.items() <= COMMUNITIES[row.community_id]._asdict().items()
    )


def in_a_chat(evidence):
    """An announcement's row, and what its room shows."""
    return first(
        (row, evidence.chat_messages[row.channel])
        for _, row in standing_rooms(evidence)
        if row.channel in CHATS and row.update_state != "FAILED"
    )


def post_of(evidence):
    return evidence.posts[sent(evidence, allow_text_only=False).post_id]


def media_of(evidence):
    """One that is posted."""
    post_id, files = post_of(evidence).post_id, evidence.tables["community.attachments"]
    return evidence.media[first(file.media_id for file in files if file.post_id == post_id)]


def purged(evidence):
    held = custody.held_media(evidence) | evidence.of_the_erased
    return first(row for key, row in evidence.media.items() if row.purged and key not in held)


def hold_of(evidence):
    """An active one that keeps deleted media, and that media."""
    return first(
        (hold, evidence.media[media_id])
        for hold in custody.holds_in(evidence)
        if (media_id := hold.placed.request.media_id)
        and not hold.released
        and evidence.operations_on(media_id, "CompleteUpload")
        and evidence.media[media_id].state == "DELETED"
    )


def guests_submit(evidence):
    """One that no stranger can have made."""
    submits = evidence.acknowledged_of("SubmitPost")
    return first(call for call in submits if call.person.is_guest and call.refusals_after_a_reply)


def arrive_again(evidence, room, **changes):
    arrivals = evidence.announcements[room]
    arrivals.append(arrivals[0]._replace(**changes))


def alter_arrival(evidence, room, **changes):
    arrivals = evidence.announcements[room]
    arrivals[0] = arrivals[0]._replace(**changes)


def lose_objects(evidence, media, service, area):
    evidence.objects = [
        each
        for each in evidence.objects
        if (each.media_id, each.service) != (media.media_id, service) or area not in each.key
    ]


def hide(evidence, room):
    trail = evidence.post_trails[room.post_id]
    trail.append(twin(trail[-1], sequence=math.inf, new_content_state="BLOCKED"))


@reported_by(writes.posts_as_written, "was acknowledged and is not there")
def a_lost_post(evidence):
    del evidence.posts[post_of(evidence).post_id]


@reported_by(writes.posts_as_written, "no operation was told of it")
def a_post_from_nowhere(evidence):
    evidence.posts[new_id()] = post_of(evidence)


@reported_by(writes.posts_as_written, "has text")
def a_lost_edit(evidence):
    post_of(evidence).text = "Older words"


@reported_by(writes.posts_as_written, "files that it was given")
def a_lost_file(evidence):
    post_id, files = post_of(evidence).post_id, evidence.tables["community.attachments"]
    files.remove(first(file for file in files if file.post_id == post_id))


@reported_by(writes.posts_as_written, "one announcement for each room")
def a_lost_mirror(evidence):
    mirror = first(row for room, row in standing_rooms(evidence) if room.position)
    evidence.tables["community.announcements"].remove(mirror)


@reported_by(writes.posts_as_written, "revisions that edits replaced")
def a_lost_revision(evidence):
    evidence.tables["community.revisions"].clear()


@reported_by(writes.posts_as_written, "reports that were made")
def a_report_from_nowhere(evidence):
    post = post_of(evidence)
    evidence.tables["community.reports"].append(twin(post, reporter_id="member-1", reason="Rude"))


@reported_by(writes.posts_as_written, "'VISIBLE' instead of 'PENDING_APPROVAL'")
def a_reopening_that_posts_do_not_follow(evidence):
    post_id = sent(evidence, require_approval=True).post_id
    media_id = first(
        file.media_id
        for file in evidence.tables["community.attachments"]
        if file.post_id == post_id
    )
    reopening = call_of(evidence, "ReopenReview")
    request = type(reopening.request)(media_id=media_id, expected_version=10**6)
    evidence._by_resource[media_id].append(twin(reopening, request=request))


@reported_by(writes.bars_have_a_cause, "no moderator took a post of it down")
def a_bar_without_a_takedown(evidence):
    known = evidence.tables["community.media_states"]
    known.append(twin(known[0], media_id=new_id(), barred=True))


@reported_by(writes.bars_have_a_cause, "a bar that was lifted")
def a_bar_that_outlives_its_cause(evidence):
    files = evidence.tables["community.attachments"]
    files.append(twin(files[0], media_id=new_id(), barred=True))


@reported_by(writes.media_as_written, "was acknowledged and is not there")
def a_lost_upload(evidence):
    del evidence.media[media_of(evidence).media_id]


@reported_by(writes.media_as_written, "has state 'REJECTED'")
def a_decision_that_nobody_made(evidence):
    media_of(evidence).state = "REJECTED"


@reported_by(writes.media_as_written, "has purged False")
def a_purge_that_never_comes(evidence):
    purged(evidence).purged = False


@reported_by(effects.answers_agree, "different resources")
def a_replay_that_names_another_post(evidence):
    replies = call_of(evidence, "SubmitPost").replies
    replies.append(type(replies[0])(post={"post_id": new_id()}, replayed=True))


@reported_by(effects.answers_agree, "as new more than once")
def a_replay_that_says_it_is_new(evidence):
    replies = call_of(evidence, "SubmitPost").replies
    replies += [type(replies[0])(post=replies[0].post)] * 2


@reported_by(effects.answers_agree, "its replay refused with ACTOR_ERASED")
def an_erasure_that_hits_someone_else(evidence):
    call_of(evidence, "SubmitPost").refusals_after_a_reply.append("ACTOR_ERASED")


@reported_by(effects.answers_agree, "is not on record")
def a_commit_that_a_failover_lost(evidence):
    evidence.operations_on_record["community"].remove(call_of(evidence, "SubmitPost").operation_id)


@reported_by(effects.answers_agree, "was refused and is on record")
def a_refusal_that_took_effect(evidence):
    evidence.operations_on_record["approval"].add("operation-0")


@reported_by(effects.one_event_each, "has no event")
def an_operation_without_its_event(evidence):
    del evidence.post_trails[post_of(evidence).post_id][0]


@reported_by(effects.one_event_each, "has no operation")
def an_operation_with_two_events(evidence):
    trail = evidence.post_trails[post_of(evidence).post_id]
    trail.append(copy(trail[0]))


@reported_by(effects.one_event_each, "was never asked for")
def a_download_that_nobody_asked_for(evidence):
    events = evidence.tables["approval.media_events"]
    events.append(twin(events[0], type="DOWNLOADED", actor_id="librarian-0"))


@reported_by(effects.one_event_each, "0 events for 1 links")
def a_download_off_the_record(evidence):
    call = call_of(evidence, "CreateUpload")
    person = call.person._replace(actor_id="librarian-0")
    evidence.calls.append(twin(call, rpc="DownloadMedia", person=person, replies=call.replies[:1]))


@reported_by(messages.no_unaccepted_duplicate, "accepted risks")
def a_blind_resend_to_a_webhook(evidence):
    room = sent(evidence)
    for _ in range(1 + effects.accepted_risks(evidence, room)):
        arrive_again(evidence, room, message_id=new_id())


@reported_by(messages.no_unaccepted_duplicate, "accepted risks")
def a_blind_resend_to_a_chat(evidence):
    row, _ = in_a_chat(evidence)
    room = Room(row.post_id, row.position)
    for _ in range(1 + effects.accepted_risks(evidence, room)):
        arrive_again(evidence, room, message_id=new_id())


@reported_by(messages.no_unaccepted_duplicate, "another key or other bytes")
def a_resend_with_other_bytes(evidence):
    arrive_again(evidence, sent(evidence), body=b"{}")


@reported_by(messages.no_unaccepted_duplicate, "the key of another")
def two_announcements_with_one_key(evidence):
    evidence.announcements[Room(new_id(), 0)] = evidence.announcements[sent(evidence)][:1]


@reported_by(messages.sent_arrived, "the receiver has []")
def a_sent_that_never_arrived(evidence):
    del evidence.announcements[sent(evidence)]


@reported_by(messages.sent_arrived, "was SENT and is now UNKNOWN")
def a_dropped_receipt(evidence):
    evidence.rooms[sent(evidence)].delivery_state = "UNKNOWN"


@reported_by(messages.failed_did_not_arrive, "arrived, and is FAILED")
def a_failed_that_arrived(evidence):
    evidence.rooms[sent(evidence)].delivery_state = "FAILED"


@reported_by(messages.failed_did_not_arrive, "not said to have failed")
def a_refusal_that_arrived(evidence):
    for attempt in evidence.attempts[sent(evidence)]:
        attempt.outcome = "REFUSED"


@reported_by(messages.only_visible_announced, "had an attempt while it was BLOCKED")
def an_attempt_at_a_blocked_post(evidence):
    trail = evidence.room_trails[sent(evidence)]
    first(e for e in trail if e.type == "ATTEMPT_STARTED").new_content_state = "BLOCKED"


@reported_by(messages.only_visible_announced, "was never visible")
def a_message_of_a_post_that_waits(evidence):
    for event in evidence.post_trails[sent(evidence).post_id]:
        event.new_content_state = "PENDING_APPROVAL"


@reported_by(messages.only_visible_announced, "on the channel slack")
def a_message_on_the_wrong_channel(evidence):
    alter_arrival(evidence, sent(evidence), channel="slack")


@reported_by(messages.only_visible_announced, "never fit to show")
def a_message_ahead_of_the_approval(evidence):
    alter_arrival(evidence, sent(evidence, require_approval=True), time=-math.inf)


@reported_by(messages.only_approved_words, "no moderator had approved")
def words_that_slip_past_their_review(evidence):
    room = sent(evidence, review_posts=True)
    for call in evidence.operations_on(room.post_id, "ModeratePost"):
        call.rpc = "GetPost"


@reported_by(messages.rooms_end_on_the_newest, "ends on revision")
def an_old_update_that_lands_last(evidence):
    room = sent(evidence, update_messages=True)
    evidence.rooms[room].update_state = "UPDATED"
    evidence.updates[room] = [evidence.announcements[room][0]._replace(caption="", revision=999)]


@reported_by(messages.rooms_end_on_the_newest, "updated for no reason")
def an_update_that_was_not_asked_for(evidence):
    room = sent(evidence, update_messages=False)
    evidence.updates[room] = evidence.announcements[room]


@reported_by(messages.rooms_end_on_the_newest, "after its last retraction")
def an_update_of_a_retracted_message(evidence):
    hide(evidence, room := sent(evidence, update_messages=True))
    evidence.updates[room] = evidence.announcements[room]


@reported_by(messages.rooms_end_on_the_newest, "still PENDING")
def an_update_that_never_goes(evidence):
    evidence.rooms[sent(evidence, update_messages=True)].update_state = "PENDING"


@reported_by(messages.chats_show_the_newest, "ends on old words")
def a_chat_with_old_words(evidence):
    row, shown = in_a_chat(evidence)
    shown[row.message_id] = markers.marker("caption")


@reported_by(messages.withdrawn_retracted, "was not retracted")
def a_missing_retraction(evidence):
    hide(evidence, sent(evidence))


@reported_by(messages.withdrawn_retracted, "retracted for no reason")
def a_needless_retraction(evidence):
    room = sent(evidence)
    evidence.retractions[room] = evidence.announcements[room]


@reported_by(messages.chats_show_what_stands, "still shows it")
def a_hidden_post_that_stays_in_a_chat(evidence):
    row, _ = in_a_chat(evidence)
    hide(evidence, Room(row.post_id, row.position))


@reported_by(messages.chats_show_what_stands, "lost its message")
def a_chat_message_that_is_removed(evidence):
    row, shown = in_a_chat(evidence)
    del shown[row.message_id]


@reported_by(messages.chats_show_what_stands, "no send accounts for")
def a_stray_chat_message(evidence):
    evidence.chat_messages["matrix"]["$stray"] = "Hello"


@reported_by(messages.pauses_hold, "was paused")
def a_send_during_a_pause(evidence):
    row, pause = evidence.rooms[sent(evidence)], call_of(evidence, "PauseChannel")
    resume = first(c for c in evidence.acknowledged_of("ResumeChannel") if c.person == pause.person)
    pause.person = resume.person = pause.person._replace(tenant_id=row.tenant_id)
    pause.request.channel, pause.answered_at, resume.sent_at = row.channel, -math.inf, math.inf


@reported_by(reviews.approvals_have_their_sign_offs, "gave APPROVED instead of SIGNED_OFF")
def an_approval_with_one_sign_off_of_two(evidence):
    events = evidence.tables["approval.media_events"]
    first(event for event in events if event.type == "SIGNED_OFF").type = "APPROVED"


@reported_by(reviews.series_show_the_newest_approved, "are numbered")
def two_cuts_with_one_number(evidence):
    first(row for row in evidence.media.values() if row.cut == 2).cut = 1


@reported_by(reviews.series_show_the_newest_approved, "has the current cut")
def a_wrong_current_cut(evidence):
    read = first(call for call in evidence.calls if call.rpc == "GetSeries" and call.replies)
    read.replies[0].current.media_id = new_id()


@reported_by(custody.holds_keep, "was purged under hold")
def a_purge_under_a_hold(evidence):
    trail = evidence.media_trails[hold_of(evidence)[1].media_id]
    trail.append(twin(trail[-1], type="PURGED"))


@reported_by(custody.holds_keep, "lost its original")
def held_media_without_its_bytes(evidence):
    lose_objects(evidence, hold_of(evidence)[1], "approval", "originals")


@reported_by(custody.holds_keep, "lost its texts")
def held_media_without_its_texts(evidence):
    hold_of(evidence)[1].filename = ""


@reported_by(custody.holds_keep, "not on record as it was acknowledged")
def a_lost_hold(evidence):
    del evidence.tables["approval.holds"][0]


@reported_by(custody.holds_keep, "no custodian was told of it")
def a_hold_from_nowhere(evidence):
    holds = evidence.tables["approval.holds"]
    holds.append(twin(holds[0], hold_id=new_id()))


@reported_by(custody.erased_are_gone, "is not done")
def an_erasure_that_never_ends(evidence):
    evidence.tables["community.erasures"][0].done_time = None


@reported_by(custody.erased_are_gone, "is not deleted")
def an_erased_persons_post_in_sight(evidence):
    evidence.posts[guests_submit(evidence).resource_id].content_state = "VISIBLE"


@reported_by(custody.erased_are_gone, "can be replayed")
def a_replay_after_an_erasure(evidence):
    guests_submit(evidence).refusals_after_a_reply.clear()


@reported_by(custody.erased_leave_no_trace, "community.post_events still has guest-")
def an_erased_id_in_a_trail(evidence):
    submit = guests_submit(evidence)
    evidence.post_trails[submit.resource_id][0].actor_id = submit.person.actor_id


@reported_by(custody.erased_leave_no_trace, "community.announcements still has zqxcaption")
def erased_words_in_a_stored_message(evidence):
    submit = guests_submit(evidence)
    evidence.rooms[Room(submit.resource_id, 0)].message_body = submit.request.text


@reported_by(history.nothing_stuck, "is QUEUED")
def work_that_never_ends(evidence):
    evidence.stuck.append("a post is QUEUED")


@reported_by(history.nothing_stuck, "is visible and CANCELLED")
def a_visible_post_that_is_never_queued(evidence):
    evidence.rooms[sent(evidence)].delivery_state = "CANCELLED"


@reported_by(history.nothing_stuck, "job inspect is failed")
def a_job_that_gave_up(evidence):
    job = twin(media_of(evidence), task_name="inspect", status="failed", args={})
    evidence.tables["approval.procrastinate_jobs"].append(job)


@reported_by(history.versions_are_not_shared, "2 changes to version")
def two_decisions_on_one_version(evidence):
    evidence.acknowledged.append(copy(call_of(evidence, "ReviewMedia")))


@reported_by(history.versions_are_not_shared, "from version 0 to 2")
def a_skipped_version(evidence):
    evidence.post_trails[post_of(evidence).post_id][0].version = 2


@reported_by(history.feeds_replay, "the feed gave events")
def a_gap_in_a_feed(evidence):
    del evidence.feeds["ListMediaEvents"][0]


@reported_by(history.feeds_replay, "the feed gave events")
def an_event_that_comes_twice(evidence):
    evidence.feeds["ListPostEvents"] += evidence.feeds["ListPostEvents"][:1]


@reported_by(history.feeds_replay, "which does not exist")
def an_event_of_nothing(evidence):
    del evidence.media[media_of(evidence).media_id]


@reported_by(history.feeds_replay, "does not start where the last ended")
def an_event_from_the_wrong_state(evidence):
    event = evidence.feeds["ListMediaEvents"][0]
    event.old_state = event.new_state


@reported_by(history.feeds_replay, "the feed replays")
def a_change_without_an_event(evidence):
    post_of(evidence).version += 1


@reported_by(history.feeds_replay, "the feed does not replay")
def an_attempt_without_an_event(evidence):
    evidence.rooms[sent(evidence)].attempts += 1


@reported_by(history.replies_were_true, "which never was")
def a_reply_from_the_future(evidence):
    call_of(evidence, "SubmitPost").replies[0].post.version = 999


@reported_by(buckets.nothing_left_over, "the approval bucket still has originals/")
def an_original_after_its_purge(evidence):
    key = f"originals/acme/{purged(evidence).media_id}"
    evidence.objects.append(StoredObject("approval", key, ""))


@reported_by(buckets.nothing_left_over, "the community bucket still has")
def a_copy_of_held_media_that_is_deleted(evidence):
    key = f"posters/{hold_of(evidence)[1].media_id}"
    evidence.objects.append(StoredObject("community", key, ""))


@reported_by(buckets.nothing_left_over, "which no post needs")
def a_copy_off_the_record(evidence):
    evidence.objects.append(StoredObject("community", f"stray/{media_of(evidence).media_id}", ""))


@reported_by(buckets.nothing_left_over, "still has uploaded parts")
def parts_after_a_purge(evidence):
    evidence.with_loose_parts.add(purged(evidence).media_id)


@reported_by(buckets.nothing_missing, "its original is missing")
def a_lost_original(evidence):
    lose_objects(evidence, media_of(evidence), "approval", "originals")


@reported_by(buckets.nothing_missing, "has no poster")
def a_lost_poster(evidence):
    lose_objects(evidence, media_of(evidence), "approval", "posters")


@reported_by(buckets.nothing_missing, "has no thumbnail")
def a_lost_thumbnail(evidence):
    media_of(evidence).trimmed = False
    lose_objects(evidence, media_of(evidence), "approval", ".thumbnail")


@reported_by(buckets.nothing_missing, "names a preview that is not there")
def a_lost_preview(evidence):
    media_of(evidence).preview_recipe = 1
    lose_objects(evidence, media_of(evidence), "approval", "previews")


@reported_by(buckets.nothing_missing, "without a true copy")
def a_lost_copy(evidence):
    lose_objects(evidence, media_of(evidence), "community", "")


@reported_by(buckets.nothing_missing, "gave other bytes")
def a_download_of_other_bytes(evidence):
    evidence.downloads.append((media_of(evidence).media_id, "0" * 64))


@reported_by(effects.no_surprises, "answered with INTERNAL")
def an_internal_error(evidence):
    evidence.unanswered["INTERNAL"] += 1


@reported_by(effects.no_surprises, "a bad signature")
def a_wrong_signature(evidence):
    evidence.unverified_requests += 1


@reported_by(effects.no_surprises, "was refused with MEDIA_NOT_FOUND")
def live_media_that_is_not_found(evidence):
    (create,) = evidence.operations_on(media_of(evidence).media_id, "CompleteUpload")
    create.refusals.append("MEDIA_NOT_FOUND")


@reported_by(effects.no_surprises, "duty failed")
def a_crash_in_the_background(evidence):
    evidence.logs["community_worker"] += '{"event": "duty failed"}\n'


@reported_by(effects.no_surprises, "printed a traceback")
def a_traceback(evidence):
    evidence.logs["approval_api"] += "Traceback (most recent call last):\n"


@reported_by(privacy.nothing_leaked, "caption in the traces")
def a_caption_in_a_trace(evidence):
    evidence.public["the traces"] = privacy.Place(post_of(evidence).text.encode())


@reported_by(privacy.no_blind_spot, "the traces lacks")
def a_search_of_no_traces(evidence):
    evidence.public["the traces"] = evidence.public["the traces"]._replace(content=b"")


@reported_by(privacy.no_blind_spot, "no token where it belongs")
def a_search_that_finds_no_token(evidence):
    evidence.rightful["token"] = b""
