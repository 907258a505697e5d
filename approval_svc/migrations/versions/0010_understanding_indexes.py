"""Media that no model has been asked about, and search in what is said and shown."""

from shared.migrations import build_index

revision = "0010"
down_revision = "0009"

HAS_CONTENT = "state = 'APPROVED' AND content_terms IS NOT NULL"


def upgrade() -> None:
    build_index(
        "media_to_understand",
        "media",
        "(tenant_id, collection, media_id) WHERE NOT understanding_queued AND collection <> ''"
        " AND state IN ('READY', 'IN_REVIEW', 'APPROVED', 'REJECTED')",
    )
    build_index("media_with_content", "media", f"(tenant_id, media_id) WHERE {HAS_CONTENT}")
    build_index(
        "media_by_content_term",
        "media",
        "USING gin (tenant_id, (search_terms || content_terms)) WITH (fastupdate = off)"
        f" WHERE {HAS_CONTENT}",
    )
