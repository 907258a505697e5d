"""Waits until the services have no work left. Only a standstill ends the wait early."""

import time

from tests.drills.chaos.evidence import BUCKETS

# Four times the longest that any retry or sweep is put off.
_STANDSTILL_SECONDS = 120
_UNFINISHED = """
    SELECT 'post ' || post_id || ' is ' || delivery_state || ' in room ' || position
           || ' at attempt ' || attempts
    FROM community.announcements
    WHERE delivery_state IN ('QUEUED', 'SENDING') OR next_attempt_time IS NOT NULL
    UNION ALL
    SELECT 'post ' || post_id || ' awaits an update in room ' || position
    FROM community.announcements WHERE next_update_time IS NOT NULL
    UNION ALL
    SELECT 'post ' || post_id || ' awaits a look-up in room ' || position
    FROM community.announcements WHERE next_look_up_time IS NOT NULL
    UNION ALL
    SELECT 'post ' || post_id || ' awaits a retraction in room ' || position
    FROM community.retractions WHERE state = 'PENDING'
    UNION ALL
    SELECT 'media ' || media_id || ' is UPLOADED' FROM approval.media WHERE state = 'UPLOADED'
    UNION ALL
    SELECT 'media ' || media_id || ' awaits its purge' FROM approval.media
    WHERE state = 'DELETED' AND NOT purged AND postponed_purge_time IS NULL
       OR state <> 'UPLOADING' AND upload_id IS NOT NULL
    UNION ALL
    SELECT 'media ' || media_id || ' has news that the community service lacks'
    FROM approval.media LEFT JOIN community.media_states AS known USING (media_id)
    WHERE media.state NOT IN ('UPLOADING', 'UPLOADED', 'FAILED')
      AND (coalesce(known.version, 0) < media.version
           OR media.update_time > (SELECT level_time FROM community.media_feed))
    UNION ALL
    SELECT 'erasure ' || erasure_id || ' is unfinished'
    FROM community.erasures WHERE actor_id IS NOT NULL
    UNION ALL
    SELECT 'erasure ' || erasure_id || ' is unfinished' FROM approval.erasures
    WHERE actor_id IS NOT NULL AND (done_time IS NULL OR NOT EXISTS (
        SELECT FROM approval.holds LEFT JOIN approval.media USING (media_id)
        WHERE release_time IS NULL AND actor_id IN (holds.uploader_id, media.uploader_id)))
    UNION ALL
    SELECT 'job ' || task_name || ' of media ' || (args ->> 'media_id') || ' is unfinished'
    FROM (SELECT task_name, args, status::text FROM approval.procrastinate_jobs
          UNION ALL
          SELECT task_name, args, status::text FROM community.procrastinate_jobs) AS jobs
    WHERE status IN ('todo', 'doing')
"""


def wait_for_quiet(rig):
    """Returns the work that is stuck: nothing, unless no piece has ended for two minutes."""
    before, last_progress = set(), time.monotonic()
    while unfinished := _unfinished(rig):
        if before - unfinished:
            last_progress = time.monotonic()
        elif time.monotonic() - last_progress > _STANDSTILL_SECONDS:
            break
        before = unfinished
        time.sleep(0.5)
    return sorted(unfinished)


def _unfinished(rig):
    in_flight = ["a chat system is still answering" for each in rig.tempers if each.in_flight]
    with rig.database() as conn:
        work = [description for (description,) in conn.execute(_UNFINISHED)]
        retired = {key for (key,) in conn.execute("SELECT key FROM community.copies WHERE retired")}
    stored = rig.minio().list_objects(BUCKETS["community"], recursive=True) if retired else []
    unswept = retired & {entry.object_name for entry in stored}
    return {*in_flight, *work, *(f"copy {key} awaits the sweep" for key in unswept)}
