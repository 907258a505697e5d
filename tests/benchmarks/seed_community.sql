-- Three years of posts, and as many events. `floor(n ^ random())` draws 1 to n - 1 by Zipf's law.

CREATE TEMPORARY TABLE draws AS
SELECT n, time, id, tenant_id,
       CASE WHEN fate < 0.01 THEN 'BLOCKED'
            WHEN fate < 0.03 THEN 'DELETED'
            WHEN n > 0.97 * :rows AND fate < 0.3 THEN 'PENDING_APPROVAL'
            ELSE 'VISIBLE' END AS content_state,
       CASE WHEN fate < 0.005 THEN 'NOT_APPLICABLE'
            WHEN fate < 0.03 THEN 'SENT'
            WHEN n > 0.97 * :rows AND fate < 0.3 THEN 'NOT_APPLICABLE'
            WHEN fate > 0.999 THEN 'UNKNOWN'
            WHEN fate > 0.995 THEN 'FAILED'
            ELSE 'SENT' END AS delivery_state,
       CASE WHEN fate BETWEEN 0.005 AND 0.006 THEN 'FAILED'
            WHEN fate BETWEEN 0.006 AND 0.03 THEN 'RETRACTED' END AS retraction_state,
       'community-' || floor(:communities ^ random()) AS community_id,
       'member-' || floor(:members ^ random()) AS author_id
FROM timeline;

INSERT INTO media_states (
    media_id, tenant_id, version, state, uploader_id, kind, size_bytes, width, height,
    copies_ordered, poster_key, playback_key)
SELECT id, tenant_id, 5, 'APPROVED', author_id, 'PHOTO', 3000000, 4000, 3000,
       true, tenant_id || '/' || id || '/poster', tenant_id || '/' || id || '/playback'
FROM draws
WHERE content_state <> 'DELETED';

INSERT INTO posts (
    post_id, tenant_id, community_id, author_id, operation_id, create_time, update_time, text,
    has_posting_rights, requires_approval, awaits_review, hidden, content_state, block_reason,
    version, revision, sequence)
SELECT id, tenant_id, community_id, author_id, md5(n::text), time, time,
       CASE WHEN content_state = 'DELETED' THEN '' ELSE repeat('A caption. ', 1 + n % 20) END,
       true, true, content_state = 'PENDING_APPROVAL', content_state = 'BLOCKED', content_state,
       CASE WHEN content_state = 'BLOCKED' THEN 'HIDDEN_BY_MODERATOR' END,
       1, 1, 4
FROM draws;

INSERT INTO attachments (post_id, pending, position, media_id, alt_text, barred)
SELECT id, false, 0, id, 'What the picture shows', false
FROM draws
WHERE content_state <> 'DELETED';

-- One post in ten has a mirror, which fared as its first announcement did.
INSERT INTO announcements (
    post_id, position, tenant_id, community_id, channel, destination, content_state, delivery_time,
    delivery_state, attempts, failures, message_id, look_ups, withdrawn, retraction_state)
SELECT id, position, tenant_id, community_id, channel, community_id, content_state, time,
       delivery_state, (delivery_state <> 'NOT_APPLICABLE')::int,
       0, CASE WHEN delivery_state = 'SENT' THEN 'message-' || n END,
       0, retraction_state IS NOT NULL, retraction_state
FROM draws, (VALUES (0, 'inbox'), (1, 'mirror')) AS rooms (position, channel)
WHERE position = 0 OR n % 10 = 0
ORDER BY n, position;

INSERT INTO communities (
    tenant_id, community_id, channel, destination, require_approval, post_url_template)
SELECT tenant_id, 'community-' || rank, 'inbox', 'community-' || rank, true, ''
FROM (SELECT DISTINCT tenant_id FROM draws) AS tenants, generate_series(1, :communities) AS rank;

-- Epoch 0 lies before this cluster's own, so no open transaction holds these back.
INSERT INTO post_events (
    tenant_id, post_id, sequence, epoch, xid, time, actor_id, version, type, community_id,
    new_content_state, new_delivery_state, attempts)
SELECT tenant_id, id, step, 0, n + step, time, author_id, 1, type, community_id,
       content, delivery, step / 3
FROM draws, (VALUES
    (1, 'SUBMITTED', 'PENDING_APPROVAL', 'NOT_APPLICABLE'),
    (2, 'RELEASED', 'VISIBLE', 'QUEUED'),
    (3, 'ATTEMPT_STARTED', 'VISIBLE', 'SENDING'),
    (4, 'ATTEMPT_ENDED', 'VISIBLE', 'SENT')) AS steps (step, type, content, delivery)
WHERE n % 4 = 0
ORDER BY n, step
