"""`waybill erase` and `waybill audit`, against running services."""

import csv
import io
import json

import pytest
from typer.testing import CliRunner

from tests.support.calls import COMMUNITY, new_id
from tests.support.deployment import review, upload
from tests.support.loopback_http import free_port
from tests.support.make_media import photo
from tests.support.posting import Club
from tests.support.waiting import eventually
from waybill.cli import app


@pytest.fixture
def club(tenant):
    return Club(tenant)


@pytest.fixture
def waybill(deployment, tenant):
    def run(*arguments, roles=("custodian", "librarian"), typed=None, **variables):
        remote = {
            "WAYBILL_APPROVAL_ADDRESS": deployment.approval,
            "WAYBILL_COMMUNITY_ADDRESS": deployment.community,
            "WAYBILL_TOKEN": tenant.actor(*roles).token,
        }
        return CliRunner().invoke(app, arguments, input=typed, env=remote | variables)

    return run


def table(result):
    assert result.exit_code == 0, result.output
    return list(csv.DictReader(io.StringIO(result.stdout_bytes.decode(), newline="")))


def test_erase_asks_first_and_then_does_both_services(waybill, club):
    post = club.until(club.post(), "SENT")
    assert waybill("erase", club.author.id, typed="n\n").exit_code == 1
    assert not club.tenant.actor("custodian").ListErasures().erasures

    result = waybill("erase", club.author.id, typed="y\n")

    assert result.exit_code == 0, result.output
    media, posts = (line.split()[1:4] for line in result.stdout.splitlines()[-2:])
    assert (media, posts) == (
        ["DONE", "approval", "media_count=1"],
        ["DONE", "community", "post_count=1"],
    )
    assert club.until(post, "DELETED", "RETRACTED").author_id.startswith("erased-")


def test_erase_says_what_is_left(waybill, club, inbox):
    post = club.until(club.post(), "SENT")
    hold = club.tenant.actor("custodian").PlaceHold(uploader_id=club.author.id, reason="Case").hold
    inbox.set_fault(club.destination, "refuse", status=403)

    result = waybill("erase", club.author.id, "--yes")

    assert result.exit_code == 3
    assert f"{hold.hold_id}  HELD\n" in result.stdout
    assert f"{post.post_id}  RETRACTION_FAILED  inbox {club.destination} " in result.stdout

    of_media, of_posts = (line.split()[-1] for line in result.stderr.splitlines())
    again = waybill("erase", "--status", of_posts)
    assert (again.exit_code, f"{post.post_id}  RETRACTION_FAILED" in again.stdout) == (3, True)
    club.tenant.actor("custodian").ReleaseHold(hold_id=hold.hold_id)
    eventually(lambda: waybill("erase", "--status", of_media).exit_code == 0, interval=0.5)


def test_erase_begins_what_it_can_and_names_the_service_that_is_down(waybill, tenant, monkeypatch):
    monkeypatch.setattr("waybill.cli.connecting._RETRY_SECONDS", 0)
    result = waybill("erase", "ada", "--yes", WAYBILL_APPROVAL_ADDRESS=f"127.0.0.1:{free_port()}")
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1].startswith("waybill erase: the approval service: ")
    assert len(tenant.actor("custodian").at(COMMUNITY).ListErasures().erasures) == 1


@pytest.mark.parametrize(
    ("arguments", "options", "problem"),
    [
        (("erase", "", "--yes"), {}, "cannot be empty"),
        (("erase", "ada", "--yes"), {"roles": ["operator"]}, "roles: custodian"),
        (("erase", "ada", "--yes"), {"WAYBILL_COMMUNITY_ADDRESS": None}, "needs both"),
        (("erase", "--status", new_id()), {}, "neither service has"),
        (("erase", "--status", "ada"), {}, "erasure_id"),
        (("audit",), {"roles": ["member"]}, "incomplete: Use a token"),
        (("audit", "--post", new_id()), {}, "No such post"),
        (("audit", "--post", new_id()), {"WAYBILL_COMMUNITY_ADDRESS": None}, "needs --community"),
        (("audit", "--since", "yesterday"), {}, "must be like 2026-03-01"),
    ],
    ids=range(9),
)
def test_a_mistake_is_named(waybill, arguments, options, problem):
    result = waybill(*arguments, **options)
    assert (result.exit_code in (1, 2), problem in result.stderr) == (True, True), result.stderr


def test_audit_exports_both_feeds_and_filters_them(waybill, club):
    review(club.reviewer, club.media)
    post = club.until(club.post(), "SENT")
    rows = eventually(lambda: len(found := table(waybill("audit"))) == 8 and found)
    assert [row["type"] for row in rows] == [
        *("UPLOAD_CREATED", "UPLOAD_COMPLETED", "INSPECTED", "REVIEW_STARTED", "APPROVED"),
        *("SUBMITTED", "ATTEMPT_STARTED", "ATTEMPT_ENDED"),
    ]
    assert (rows[4]["old_state"], rows[7]["new_delivery_state"]) == ("IN_REVIEW", "SENT")
    assert table(waybill("audit", "--post", post.post_id)) == rows[5:]
    assert table(waybill("audit", "--media", club.media.media_id)) == rows[:5]
    assert table(waybill("audit", WAYBILL_APPROVAL_ADDRESS=None)) == rows[5:]
    assert table(waybill("audit", "--by", club.reviewer.id)) == rows[3:5]
    between = ("--since", rows[1]["time"], "--until", rows[3]["time"])
    assert table(waybill("audit", *between)) == rows[1:3]
    assert table(waybill("audit", "--until", "2020-01-01")) == []


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('=HYPERLINK("x","y")', '\'=HYPERLINK("x","y")'),
        ("\t \u200b@SUM(1)", "'\t' \u200b@SUM(1)"),
        ("\uff1d1+1", "'\uff1d1+1"),
        ("'Tis", "''Tis"),
        ('Zoë; "1",\r\n=2 🌹;"=3', 'Zoë; "1",\r\n\'=2 🌹;\'"=3'),
    ],
    ids=["formula", "behind spaces", "full width", "apostrophe", "separators"],
)
def test_peoples_text_stays_text(waybill, tenant, text, cell):
    media = upload(tenant.actor("member", name=text), photo(), title=text)
    trail = ("audit", "--media", media.media_id)
    first = table(waybill(*trail))[0]
    assert (first["title"], first["actor_id"]) == (cell, cell)
    first = json.loads(waybill(*trail, "--format", "jsonl").stdout.splitlines()[0])
    assert (first["title"], first["actor_id"], first["sequence"]) == (text, text, 1)
    assert table(waybill(*trail, roles=["operator"]))[0]["title"] == ""
    split_otherwise = csv.reader(io.StringIO(waybill(*trail).stdout, newline=""), delimiter=";")
    assert [cell for row in split_otherwise for cell in row if cell.startswith("=")] == []
