import hashlib
import io
import json
import stat
from functools import partial

import grpc
import pytest

from waybill.client import Draft, DraftError, DraftState, WaybillError

VERSION_1 = {
    "version": 1,
    "draft_id": "d",
    "create_time": "2026-01-01T00:00:00Z",
    "content": {
        "community_id": "garden",
        "text": "Second",
        "alt_text": "A rose",
        "has_posting_rights": True,
        "media_id": "m",
    },
    "operation_id": "d/2",
    "author_id": "member-1",
    "upload": {"operation_id": "d/0", "fingerprint": "f", "status": "done"},
    "post": None,
}
VERSION_1["unsettled"] = {
    "operation_id": "d/1",
    "content": VERSION_1["content"] | {"text": "First"},
}


def test_a_draft_saved_in_version_1_is_read_and_written_unchanged():
    draft = Draft.from_json(json.dumps(VERSION_1))

    assert (draft.state, draft.content.text) == (DraftState.SUBMITTING, "Second")
    assert json.loads(draft.to_json()) == VERSION_1


def test_only_a_real_change_takes_a_new_operation_id():
    draft = Draft("garden", text="Roses")
    first = draft.operation_id

    draft.edit(text="Roses")
    assert draft.operation_id == first
    draft.edit(text="")
    assert (draft.operation_id != first, draft.content.text) == (True, "")


def test_a_path_holds_every_change_and_only_its_owner_can_read_it(tmp_path):
    path = tmp_path / "draft.json"
    Draft("garden", save=path).edit(text="Rosen \N{ROSE}\r\n")
    Draft.load(path).edit(alt_text="A rose")

    content = Draft.load(path).content
    assert (content.text, content.alt_text) == ("Rosen \N{ROSE}\r\n", "A rose")
    assert list(tmp_path.iterdir()) == [path]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_new_draft_does_not_overwrite_a_saved_one(tmp_path):
    path = tmp_path / "draft.json"
    Draft("garden", text="Kept", save=path)

    with pytest.raises(DraftError, match=r"Draft\.load"):
        Draft("garden", save=path)

    assert Draft.load(path).content.text == "Kept"


def test_a_file_that_an_editor_saved_again_is_the_same_draft(tmp_path):
    path = tmp_path / "draft.json"
    path.write_text(json.dumps(VERSION_1, indent=2), encoding="utf-8-sig", newline="\r\n")

    for draft in (Draft.load(path), Draft.from_json(path.read_text(encoding="utf-8"))):
        assert json.loads(draft.to_json()) == VERSION_1


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "not a saved draft"),
        (b"\xff\xfe\xfd", "not a saved draft"),
        ("[]", "no version"),
        (json.dumps(VERSION_1)[:-20], "not a saved draft"),
        (json.dumps(VERSION_1 | {"version": 3}), "version 3"),
        (json.dumps(VERSION_1 | {"upload": {"status": "done"}}), "upload.operation_id"),
        (json.dumps({k: v for k, v in VERSION_1.items() if k != "unsettled"}), "lacks unsettled"),
    ],
)
def test_what_is_not_a_saved_draft_is_refused_with_the_cause(saved, message):
    with pytest.raises(DraftError, match=message):
        Draft.from_json(saved)


def test_nothing_is_sent_that_could_not_be_saved_first(server):
    def full_disk(saved):
        raise OSError("No space left on device")

    draft = Draft.from_json(json.dumps(VERSION_1 | {"unsettled": None}), save=full_disk)

    with server.client() as client, pytest.raises(OSError, match="No space"):
        draft.submit(client)

    assert draft.state == DraftState.READY
    assert not any(b"Second" in call.request for call in server.calls)


def test_a_draft_without_media_cannot_be_submitted(server):
    with server.client() as client, pytest.raises(DraftError, match="upload"):
        Draft("garden").submit(client)

    assert server.calls == []


def test_a_draft_that_may_have_landed_cannot_move_to_another_community():
    with pytest.raises(DraftError, match="another community"):
        Draft.from_json(json.dumps(VERSION_1)).edit(community_id="kitchen")


@pytest.mark.parametrize("attachments", [[], [("m", "A rose"), ("n", "A tulip")]], ids=len)
def test_only_a_draft_that_the_release_would_misread_is_saved_in_version_2(attachments):
    draft = Draft("garden", text="Roses", attachments=attachments)

    restored = Draft.from_json(draft.to_json())
    assert (restored.state, list(restored.content.attachments)) == (DraftState.READY, attachments)
    assert json.loads(restored.to_json())["version"] == 2

    restored.edit(attachments=[("m", "A rose")])
    plain = json.loads(restored.to_json())
    assert (plain["version"], plain.keys()) == (1, VERSION_1.keys())
    assert plain["content"].keys() == VERSION_1["content"].keys()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"attachments": [(f"m{n}", "A rose") for n in range(11)]}, "at most 10 files"),
        ({"attachments": [("m", "A rose"), ("m", "Again")]}, "same file twice: media m"),
        ({"attachments": [("", "A rose")]}, "no media id"),
        ({"attachments": [("m", "A rose")], "alt_text": "A tulip"}, "either"),
    ],
)
def test_files_that_no_post_can_have_are_refused_and_change_nothing(fields, cause):
    draft = Draft("garden", text="Roses")
    before = draft.to_json()

    for call in (draft.edit, partial(Draft, "garden")):
        with pytest.raises(DraftError, match=cause):
            call(text="Tulips", **fields)

    assert draft.to_json() == before


def test_a_caption_goes_alone_only_if_the_author_says_so_and_it_has_words(server):
    with server.client() as client:
        with pytest.raises(DraftError, match="upload"):
            Draft("garden", text="Roses").submit(client)
        with pytest.raises(DraftError, match="needs text"):
            Draft("garden", text=" ", attachments=[]).submit(client)

    assert server.calls == []


def test_an_upload_that_is_no_cut_has_the_fingerprint_by_which_release_0_1_resumes_it(server):
    server.script = [grpc.StatusCode.UNIMPLEMENTED]
    draft = Draft("garden")

    with server.client() as client, pytest.raises(WaybillError):
        draft.upload(client, io.BytesIO(b"x"))

    identity = (
        f'["{hashlib.sha256(b"x").hexdigest()}", {{"filename": "upload", "title": "", "tags": [], '
        '"collection": "", "references": [], "sha256": false}]'
    )
    fingerprint = json.loads(draft.to_json())["upload"]["fingerprint"]
    assert fingerprint == hashlib.sha256(identity.encode()).hexdigest()
