import io

from structlog.testing import capture_logs

from community_svc.attachments import copies
from tests.support.calls import new_id
from tests.support.store_faults import REMOVAL, denying


def test_copies_that_the_store_keeps_hold_up_no_other_and_go_when_allowed(
    world, migrated, monkeypatch
):
    monkeypatch.setattr(copies, "_SWEEP_BATCH", 2)
    bucket, folder = world.service.copies.bucket, world.tenant.id
    stuck = [f"{folder}/kept-{number}" for number in range(3)]
    for key in [*stuck, f"{folder}/free"]:
        bucket.put(key, io.BytesIO(b"x"), 1, "text/plain")
        world.sql(
            "INSERT INTO copies (key, media_id, retired, write_deadline, sweep_time)"
            " VALUES (:key, :media_id, true, now(), now())",
            key=key,
            media_id=new_id(),
        )

    def left_after_sweeping():
        assert 0 in (world.service.copies.sweep() for _ in range(100))
        rows = world.sql("SELECT key FROM copies WHERE key ^@ :folder ORDER BY key", folder=folder)
        objects = [
            each.object_name for each in bucket.client.list_objects(bucket.name, folder, True)
        ]
        assert objects == [row.key for row in rows]
        return objects

    with denying(migrated, "community", REMOVAL, "*/kept-*"), capture_logs() as logs:
        assert left_after_sweeping() == stuck
    assert sorted(entry["key"] for entry in logs if entry.get("error") == "AccessDenied") == stuck

    world.sql("UPDATE copies SET sweep_time = now() WHERE key ^@ :folder", folder=folder)
    assert left_after_sweeping() == []
