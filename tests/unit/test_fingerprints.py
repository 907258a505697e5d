"""What the release stored keeps its meaning: fingerprints, job names, migrations and contract."""

import hashlib
import importlib
import pkgutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import waybill.v1
from approval_svc.jobs.understanding import READ_TEXT, SKETCH, TRANSCRIBE
from community_svc.attachments.follower import REFRESH_MEDIA
from community_svc.posts.moderation import LIFT_BAR
from shared.enums import WireEnum
from tests.support import make_media
from tests.support.calls import APPROVAL, COMMUNITY
from tests.support.deployment import WAIT
from tests.support.installation import EVERYTHING, Installation
from tests.upgrade import operations
from tests.upgrade.chat import Chat
from tests.upgrade.people import People, current

ROOT = Path(__file__).parents[2]
RELEASED_FILES = (ROOT / "tests/upgrade/released.sha256").read_text().splitlines()
# A class's name is the prefix of its values on the wire.
RELEASED_ENUMS = """
    AttemptCause AttemptOutcome BlockReason ChannelHealth ContentState DeliveryReason DeliveryState
    ErasureState ErrorReason FailureReason FindingKind JobState MatchSource MediaEventType MediaKind
    MediaState ModerationAction NextAction PlaybackState PostEventType RemainingReason Rendition
    ReportState Resolution RetractionState ReviewDecision UpdateState
"""
METHODS = [
    method
    for module in pkgutil.iter_modules(waybill.v1.__path__, "waybill.v1.")
    if module.name.endswith("_pb2")
    for service in importlib.import_module(module.name).DESCRIPTOR.services_by_name.values()
    for method in service.methods
    if "operation_id" in method.input_type.fields_by_name
]
# A call with it changes nothing, and is not recorded.
NEVER_STORED = {"validate_only"}


def operations_since_the_release(people):
    """The place for a new RPC, or for a call with a new field: see tests/upgrade/operations.py."""
    _albums_and_mirrors(people)
    _retried_inspection(people)
    _channels_and_batches(people)
    _team_review_and_holds(people)
    for service in (COMMUNITY, APPROVAL):
        fields = {"actor_id": "leaver", "wait": operations.BRIEFLY}
        people.do("custodian", "EraseActor", '["EraseActor","leaver"]', service, **fields)


def _team_review_and_holds(people):
    rules = dict.fromkeys(["forbid_self_review", "prepare_playback", "understand"], True)
    people.do(
        "librarian",
        "PutCollection",
        '["PutCollection","legal",{"forbid_self_review":true,"prepare_playback":true,'
        '"required_approvals":2,"understand":true},0]',
        collection={"collection_id": "legal", "required_approvals": 2} | rules,
        expected_version=0,
    )
    media = people.do("reviewer", "StartReview", **current(people.inspected())).media
    meaning = '["ReleaseReview","$media_id",4]'
    media = people.do("reviewer", "ReleaseReview", meaning, **current(media)).media
    meaning = f'["BatchReviewMedia",[["{media.media_id}",5]],"REJECT","No"]'
    batch = {"items": [current(media)], "decision": "REVIEW_DECISION_REJECT", "note": "No"}
    media = people.do("reviewer", "BatchReviewMedia", meaning, **batch).results[0].media
    meaning = '["ReopenReview","$media_id",7,"A slip"]'
    people.do("librarian", "ReopenReview", meaning, **current(media), reason="A slip")
    meaning = '["CreateUpload","",0,"",[],"",[],"","$replaces_media_id"]'
    people.do("member", "CreateUpload", meaning, replaces_media_id=media.media_id)

    clip = {"media_id": people.inspected(make_media.clip()).media_id}
    first = people.do("reviewer", "AddComment", **clip, text="Hm", visible_to_uploader=True).comment
    people.do(
        "reviewer",
        "AddComment",
        '["AddComment","$media_id","Blur","0:00:00","0:00:00.250000",[0.0,0.5,1.0,0.25],'
        '"$parent_id",true]',
        **clip,
        text="Blur",
        offset=timedelta(),
        end_offset=timedelta(seconds=0.25),
        region={"y": 0.5, "width": 1, "height": 0.25},
        parent_id=first.comment_id,
        visible_to_uploader=True,
    )
    people.do(
        "reviewer",
        "UpdateTranscript",
        '["UpdateTranscript","$media_id",0,"en",[["0:00:00","0:00:00.500000","Hello"]]]',
        **clip,
        cues=[{"end_offset": timedelta(seconds=0.5), "text": "Hello"}],
        language="en",
        expected_version=0,
    )
    comment = {"comment_id": first.comment_id}
    meaning = '["ResolveComment","$comment_id",true]'
    people.do("reviewer", "ResolveComment", meaning, **comment, undo=True)
    people.do("reviewer", "DeleteComment", '["DeleteComment","$comment_id"]', **comment)

    meaning = '["PlaceHold",null,"neighbour","Case 7"]'
    people.do("custodian", "PlaceHold", meaning, uploader_id="neighbour", reason="Case 7")
    meaning = '["PlaceHold","$media_id","","Case 7"]'
    hold = people.do("custodian", "PlaceHold", meaning, **clip, reason="Case 7").hold
    people.do("custodian", "ReleaseHold", '["ReleaseHold","$hold_id"]', hold_id=hold.hold_id)


def _channels_and_batches(people):
    for rpc in ("PauseChannel", "ResumeChannel"):
        people.do("operator", rpc, f'["{rpc}","team"]', channel="team")
    filters = {
        "channel": "team",
        "community_id": "garden",
        "states": ["DELIVERY_STATE_FAILED"],
        "start_time": datetime(2020, 1, 1, tzinfo=UTC),
        "end_time": datetime(2020, 1, 2, tzinfo=UTC),
        "limit": 7,
    }
    same = '"team","garden",["FAILED"],"2020-01-01 00:00:00+00:00","2020-01-02 00:00:00+00:00"'
    rpc = "BatchRetryAnnouncements"
    people.do("operator", rpc, f'["{rpc}",{same},7]', **filters)
    rpc, abandon = "BatchResolveAnnouncements", "RESOLUTION_ABANDON"
    people.do("operator", rpc, f'["{rpc}",{same},"ABANDON",7]', **filters, resolution=abandon)


def _albums_and_mirrors(people):
    mirrors = [{"channel": "team", "destination": "annex"}]
    flags = dict.fromkeys(["allow_text_only", "review_posts", "update_messages"], True)
    people.do(
        "operator",
        "PutCommunity",
        '["PutCommunity","album","team","",false,"",0,{"allow_text_only":true,'
        '"mirrors":[["team","annex"]],"review_posts":true,"update_messages":true}]',
        community={"community_id": "album", "channel": "team", "mirrors": mirrors} | flags,
    )
    meaning = '["SubmitPost","album","Hi","","",false]'
    words = people.do("member", "SubmitPost", meaning, community_id="album", text="Hi").post
    one, two = (people.inspected().media_id for _ in range(2))
    files = [{"media_id": one, "alt_text": "One"}, {"media_id": two, "alt_text": "Two"}]
    meaning = f'["SubmitPost","album","","{one}","One",false,["{two}","Two"]]'
    people.do("member", "SubmitPost", meaning, community_id="album", attachments=files)
    meaning = f'["EditPost","$post_id",1,{{"attachments":[["{one}","One"],["{two}","Two"]]}}]'
    people.do("member", "EditPost", meaning, **current(words), attachments=files)

    people.community("mirrored", mirrors=[{"channel": "team", "destination": "refusing"}])
    post = people.post("mirrored", people.inspected(), wait=WAIT)
    mirror = {"post_id": post.post_id, "announcement_id": post.announcements[1].announcement_id}
    for rpc, rest, fields in (
        ("RetryRetraction", "", {}),
        ("RetryAnnouncement", "false,0,", {"wait": WAIT}),
        ("ResolveAnnouncement", '2,"ABANDON","",', {"expected_attempts": 2, "resolution": 3}),
    ):
        people.do(
            "operator", rpc, f'["{rpc}","$post_id",{rest}"$announcement_id"]', **mirror | fields
        )


def _retried_inspection(people):
    failed = {"media_id": people.inspected(b"No photo").media_id, "wait": operations.BRIEFLY}
    people.do("operator", "RetryInspection", '["RetryInspection","$media_id"]', **failed)
    people.after_inspection(people.ask("member", "GetMedia", media_id=failed["media_id"]).media)


@pytest.fixture(scope="module")
def people(servers, tmp_path_factory):
    with Chat() as chat, Installation(servers.fresh(), tmp_path_factory.mktemp("site")) as site:
        chat.serve(site)
        site.migrate()
        site.start(*EVERYTHING)
        people = People(site)
        video = operations.with_workers(people)
        operations_since_the_release(people)
        site.stop("approval work", "community work")
        operations.without_workers(people, video)
        yield people


def test_every_operation_is_stored_with_its_golden_fingerprint(people):
    assert operations.wrong_fingerprints(people) == []


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.full_name)
def test_every_field_of_every_operation_is_in_a_golden_call(people, method):
    given = {
        field
        for call in people.journal
        if call.rpc == method.name and call.service in (None, method.containing_service)
        if call.fields["operation_id"] in people.meanings
        for field in call.fields
    }
    assert set(method.input_type.fields_by_name) - given - NEVER_STORED == set()


def test_jobs_are_stored_under_the_names_that_released_workers_know(people):
    assert operations.stored_jobs(people) >= operations.JOBS


def test_the_jobs_that_0_2_added_keep_their_names_and_queues():
    kinds = SKETCH, TRANSCRIBE, READ_TEXT, REFRESH_MEDIA, LIFT_BAR
    assert [(kind.name, kind.queue) for kind in kinds] == [
        ("sketch", "understanding"),
        ("transcribe", "understanding"),
        ("read_text", "understanding"),
        ("refresh_media", "quick"),
        ("lift_bar", "quick"),
    ]


def test_enums_keep_their_released_names():
    for service in ("approval_svc", "community_svc"):
        importlib.import_module(f"{service}.wiring")
    assert set(RELEASED_ENUMS.split()) - {e.__name__ for e in WireEnum.__subclasses__()} == set()


@pytest.mark.parametrize("line", RELEASED_FILES, ids=lambda line: line.split()[1])
def test_a_released_file_is_byte_for_byte_the_releases(line):
    digest, name = line.split()
    assert hashlib.sha256((ROOT / name).read_bytes()).hexdigest() == digest
