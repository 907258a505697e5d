"""`waybill token`"""

import os
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from waybill.devstack.data_dir import DEFAULT_DATA_DIR, DataDir
from waybill.devstack.errors import StackError
from waybill.devstack.settings import setting

DEFAULT_ACTOR, DEFAULT_TENANT = "developer-1", "acme"
_SHORTEST_SECRET = 32
_TEN_YEARS = 10 * 365 * 24 * 3600


class Role(StrEnum):
    MEMBER = auto()
    VIEWER = auto()
    REVIEWER = auto()
    LIBRARIAN = auto()
    TAGGER = auto()
    MODERATOR = auto()
    OPERATOR = auto()
    CUSTODIAN = auto()


def token(
    data_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="The running local stack whose key signs.")
    ] = DEFAULT_DATA_DIR,
    actor: Annotated[str, typer.Option(metavar="ID", help="Who is acting.")] = DEFAULT_ACTOR,
    tenant: Annotated[str, typer.Option(metavar="ID", help="For which tenant.")] = DEFAULT_TENANT,
    role: Annotated[
        list[Role] | None, typer.Option(help="Repeat for several.  [default: all of them]")
    ] = None,
    lifetime: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, max=_TEN_YEARS, help="Time until it expires.")
    ] = 3600,
) -> None:
    """Print a token, signed with WAYBILL_JWT_SECRET or else the local stack's key."""
    from waybill.client.tokens import mint_token

    if not actor or not tenant:
        raise StackError("--actor and --tenant cannot be empty")
    secret = setting(os.environ, "WAYBILL_JWT_SECRET") or DataDir(data_dir).info().jwt_secret
    if len(secret) < _SHORTEST_SECRET:
        raise StackError(f"WAYBILL_JWT_SECRET must have at least {_SHORTEST_SECRET} characters")
    issuer = setting(os.environ, "WAYBILL_JWT_ISSUER")
    roles = role or list(Role)
    print(
        mint_token(
            secret, actor=actor, tenant=tenant, roles=roles, lifetime=lifetime, issuer=issuer
        )
    )
