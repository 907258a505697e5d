"""Finds every row that names a person, for an erasure."""

from shared.migrations import build_index

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    build_index("reports_of_reporter", "reports", "(tenant_id, reporter_id)")
    build_index(
        "reports_of_resolver", "reports", "(tenant_id, resolver_id) WHERE resolver_id IS NOT NULL"
    )
    build_index(
        "attempts_of_risk_taker",
        "attempts",
        "(risk_accepted_by) WHERE risk_accepted_by IS NOT NULL",
    )
    build_index("attempts_of_finder", "attempts", "(found_by) WHERE found_by IS NOT NULL")
    build_index("media_states_of_uploader", "media_states", "(tenant_id, uploader_id)")
    build_index(
        "post_events_of_actor",
        "post_events",
        "(tenant_id, actor_id) WHERE actor_id <> '' AND type <> 'SUBMITTED'",
    )
