"""Finds every row that names a person, for an erasure."""

from shared.migrations import build_index

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for role in ("reopener", "deleter"):
        definition = f"(tenant_id, {role}_id) WHERE {role}_id IS NOT NULL"
        build_index(f"media_by_{role}", "media", definition)
    build_index(
        "media_by_signer", "media", "USING gin (sign_offs jsonb_path_ops) WHERE sign_offs <> '[]'"
    )
    build_index(
        "media_events_by_actor", "media_events", "(tenant_id, actor_id) WHERE actor_id <> ''"
    )
    for role in ("author", "resolver"):
        build_index(f"comments_by_{role}", "comments", f"(tenant_id, {role}_id)")
