"""The commands that call the approval service, but for `erase` and `audit`."""

import json

import pytest
import urllib3
from typer.testing import CliRunner

from tests.support.approval import PHOTO, at_version, delete
from tests.support.calls import new_id
from tests.support.deployment import review, upload
from tests.support.make_media import clip
from tests.support.transcripts import CLIP
from waybill.cli import app


@pytest.fixture
def staff(tenant):
    return tenant.actor("member", "reviewer", "librarian", "custodian", name="staff-1")


@pytest.fixture
def run(deployment, staff):
    """Returns the lines of the output, each as its cells."""

    def run(*arguments, by=staff, status=0):
        where = ["--approval", deployment.approval, "--token", by.token]
        result = CliRunner().invoke(app, [*map(str, arguments), *where], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return [line.split("  ") for line in result.output.splitlines()]

    return run


def test_two_reviewers_approve_a_cut_and_a_librarian_takes_that_back(run, tenant, staff, tmp_path):
    run("collection", "set", "legal", "--required-approvals", 2)
    run("collection", "set", "legal", "--forbid-self-review")
    assert run("collection", "list") == [["legal", "required_approvals=2", "forbid_self_review"]]
    first = upload(staff, PHOTO, title="Line\nbreak", collection="legal")
    (file := tmp_path / "better.jpg").write_bytes(PHOTO)
    [[second, *_]] = run("upload", file, "--replaces", first.media_id)

    [_, [seen, *shown]] = run("review", "queue")
    assert (seen, shown) == (f"{second}@3", ["READY", "cut=2", "Line\\nbreak"])
    assert run("review", "approve", seen, status=1)[0][1] == "SELF_REVIEW_FORBIDDEN"
    one, other = (tenant.actor("reviewer", name=name) for name in ("r1", "r2"))
    assert run("review", "approve", seen, by=one)[0][1:4] == ["READY", "cut=2", "signed=r1"]
    assert run("review", "approve", seen, by=other, status=1)[0][1] == "VERSION_CONFLICT"
    run("review", "approve", second, by=other)
    assert ["current" in cut for cut in run("review", "cuts", first.series_id)] == [False, True]

    assert run("review", "reopen", second, "--reason", "A slip")[0][1] == "READY"
    one.StartReview(**at_version(first))
    assert run("review", "release", first.media_id)[0][1] == "READY"
    rejected = run("review", "reject", first.media_id, second, "--note", "No", by=one)
    assert [row[1] for row in rejected] == ["REJECTED"] * 2
    assert "INVALID_TRANSITION" in run("review", "release", second, status=1)[0][0]
    for version in ("new", "9" * 20):
        assert "must be a version" in str(run("review", "reopen", f"{second}@{version}", status=2))
    run("review", "reopen", second)
    unknown, signed = run("review", "approve", missing := new_id(), second, by=one, status=1)
    assert (unknown[:2], signed[3]) == ([missing, "MEDIA_NOT_FOUND"], "signed=r1")


def test_a_comment_is_added_answered_resolved_and_deleted(run, staff):
    media = upload(staff, clip()).media_id
    where = ["--at", "0:00.5", "--until", 1, "--region", 0, 0.5, 1, 0.25, "--for-uploader"]
    [[first, *shown]] = run("comment", "add", media, "Blur\x1b this", *where)
    assert shown == [
        *("staff-1", "at=0:00:00.500000", "until=0:00:01", "region=0,0.5,1,0.25"),
        *("visible_to_uploader", "Blur\\x1b this"),
    ]
    run("comment", "add", media, "Done", "--answer", first)
    assert "resolved" in run("comment", "resolve", first)[0]
    run("comment", "delete", first)
    assert [row[-1] for row in run("comment", "list", media)] == ["deleted", "Done"]
    assert "within the clip" in str(run("comment", "add", media, "Late", "--at", "1:00", status=1))
    assert "must be like" in str(run("comment", "add", media, "When?", "--at", "noon", status=2))


def test_a_hold_is_placed_read_and_released(run, staff):
    media = upload(staff, PHOTO, title="Evidence")
    [[hold, *shown]] = run("hold", "place", "--uploader", "staff-1", "--reason", "Case 7")
    assert shown == ["ACTIVE", "uploader=staff-1", "Case 7"]
    delete(staff, media)
    assert run("hold", "media", hold)[0][1:] == ["DELETED", "cut=1", "Evidence"]
    [[link]] = run("hold", "link", media.media_id)
    assert urllib3.request("GET", link).data == PHOTO

    run("hold", "release", hold)
    assert run("hold", "list") == []
    assert run("hold", "list", "--released")[0][:2] == [hold, "RELEASED"]
    assert "NOT_HELD" in run("hold", "link", media.media_id, status=1)[0][0]


def test_a_transcript_is_written_found_and_corrected_only_as_it_was_read(run, staff, tmp_path):
    media = review(staff, upload(staff, CLIP, title="Router", tags=["help"])).media_id
    assert "it has none" in str(run("transcript", "show", media, status=1))
    cue = {"offset": "41.5s", "end_offset": "44s", "text": "Rooter\x1b für Gäste"}
    (file := tmp_path / "words.json").write_text(json.dumps({"cues": [cue], "language": "de"}))
    run("transcript", "correct", media, file)
    assert run("transcript", "show", media) == [
        ["version=1", "language=de", "corrected"],
        ["0:00:41.5", "0:00:44.0", "Rooter\\x1b für Gäste"],
    ]

    read = "\n".join(map("  ".join, run("transcript", "show", media, "--json")))
    # As Notepad saves it.
    file.write_text(read.replace("Rooter\\u001b", "Passwort"), "utf-8-sig", newline="\r\n")
    run("transcript", "correct", media, file)
    assert "VERSION_CONFLICT" in str(run("transcript", "correct", media, file, status=1))

    assert run("search", "wo", "passwort") == []
    [found, why] = run("search", "wo", "passwort", "--any", "--tag", "help")
    assert (found[0].partition("@")[0], found[-1]) == (media, "Router")
    assert why == ["", "speech", "at=0:00:41.5", "Passwort für Gäste"]
    assert run("search", "router")[1] == ["", "title", "Router"]
    for text in "WEBVTT", "[1]", '{"cue": []}':
        file.write_text(text)
        assert "is not a transcript" in str(run("transcript", "correct", media, file, status=1))
