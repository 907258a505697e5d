import time

import jwt
import pytest
from typer.testing import CliRunner

from shared.rpc import identity
from waybill.cli import app
from waybill.client.tokens import mint_token

SECRET = "s" * 32


def waybill(command, **variables):
    unset = dict.fromkeys(["WAYBILL_JWT_SECRET", "WAYBILL_INBOX_SECRET", "WAYBILL_DATABASE_URL"])
    return CliRunner().invoke(app, command.split(), env=unset | variables)


def claims_of(result):
    return jwt.decode(result.stdout.removesuffix("\n"), SECRET, ["HS256"], audience="waybill")


def test_token_prints_nothing_but_a_token_with_the_given_claims():
    before = int(time.time())
    result = waybill(
        "token --actor reviewer-2 --tenant north --role reviewer --role viewer --lifetime 900",
        WAYBILL_JWT_SECRET=SECRET,
    )

    claims = claims_of(result)
    assert before <= claims.pop("exp") - 900 <= time.time()
    assert claims == {
        "sub": "reviewer-2",
        "tenant": "north",
        "roles": ["reviewer", "viewer"],
        "aud": "waybill",
    }


def test_the_issuer_can_come_from_a_file(tmp_path):
    (path := tmp_path / "issuer").write_text("https://id.example\n")
    result = waybill("token", WAYBILL_JWT_SECRET=SECRET, WAYBILL_JWT_ISSUER_FILE=str(path))
    assert claims_of(result)["iss"] == "https://id.example"


def test_upload_does_not_ignore_a_tenant_that_a_token_would_override():
    result = waybill("upload --tenant north clip.mp4", WAYBILL_TOKEN="of-another-tenant")
    assert "--tenant cannot be used with --token or WAYBILL_TOKEN" in result.stderr


def test_a_token_has_every_role_that_a_person_can_hold_unless_told_otherwise():
    claims = claims_of(waybill("token", WAYBILL_JWT_SECRET=SECRET))

    assert set(claims["roles"]) == set(identity.Role) - {identity.Role.SERVICE}


def test_one_role_given_as_text_is_not_spelled_out_letter_by_letter():
    with pytest.raises(TypeError, match="list"):
        mint_token(SECRET, actor="member-1", tenant="acme", roles="member")


@pytest.mark.parametrize(
    ("command", "variables", "message"),
    [
        ("token", {}, "no stack is running in"),
        ("token", {"WAYBILL_JWT_SECRET": "short"}, "at least 32"),
        ("provision", {}, "WAYBILL_DATABASE_URL is not set"),
        ("inbox", {}, "WAYBILL_INBOX_SECRET is not set"),
        ("inbox", {"WAYBILL_INBOX_SECRET": "not base64!"}, "whsec_"),
        ("inbox --listen 8080", {}, "HOST:PORT"),
    ],
)
def test_a_mistake_is_answered_with_one_line(command, variables, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    result = waybill(command, **variables)

    assert (result.exit_code, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert message in line
