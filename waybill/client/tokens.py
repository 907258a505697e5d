"""Tokens for the people that a backend acts for."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import jwt


def mint_token(
    secret: str,
    *,
    actor: str,
    tenant: str,
    roles: Iterable[str],
    lifetime: timedelta | float = timedelta(hours=1),
    issuer: str | None = None,
) -> str:
    """Sign a token with the services' WAYBILL_JWT_SECRET. A plain `lifetime` is in seconds."""
    if isinstance(roles, str):
        raise TypeError(f"roles is a list of names, such as [{roles!r}]")
    if not isinstance(lifetime, timedelta):
        lifetime = timedelta(seconds=lifetime)
    claims = {
        "sub": actor,
        "tenant": tenant,
        "roles": list(roles),
        "aud": "waybill",
        "exp": datetime.now(UTC) + lifetime,
    }
    if issuer:
        claims["iss"] = issuer
    return jwt.encode(claims, secret, "HS256")
