"""`expected_version`: a change applies only to the version that its author saw."""

from typing import Any

import sqlalchemy as sa

from shared.errors import ApiError, ErrorReason


def conflict(current_version: int, **metadata: object) -> ApiError:
    return ApiError(
        ErrorReason.VERSION_CONFLICT,
        "It has changed since you read it. Read it again and decide from what it is now.",
        current_version=current_version,
        **metadata,
    )


def require_version(expected: int, current: int, state: str) -> None:
    if expected != current:
        raise conflict(current, state=state)


def bump(table: sa.Table, expected_version: int) -> sa.Update:
    """An UPDATE that checks and bumps the version, and returns the row if it matched."""
    values: dict[str, Any] = {"version": table.c.version + 1, "update_time": sa.func.now()}
    return (
        sa.update(table).where(table.c.version == expected_version).values(values).returning(table)
    )
