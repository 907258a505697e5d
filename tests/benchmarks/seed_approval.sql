-- Three years of media, and as many events. `floor(n ^ random())` draws 1 to n - 1 by Zipf's law.

CREATE TEMPORARY TABLE draws AS
SELECT n, time, id, tenant_id,
       CASE WHEN n > 0.97 * :rows AND fate < 0.01 THEN 'UPLOADING'
            WHEN n > 0.97 * :rows AND fate < 0.03 THEN 'IN_REVIEW'
            WHEN n > 0.97 * :rows AND fate < 0.9 THEN 'READY'
            WHEN fate < 0.002 THEN 'FAILED'
            WHEN fate < 0.03 THEN 'DELETED'
            WHEN fate < 0.12 THEN 'REJECTED'
            ELSE 'APPROVED' END AS state,
       CASE WHEN random() < 0.1 THEN 'cjk' ELSE 'word' END AS script,
       floor(:words ^ random())::int AS word_1,
       floor(:words ^ random())::int AS word_2,
       floor(:words ^ random())::int AS word_3,
       CASE WHEN n % 5 = 0 THEN 1 + n / 5 % :codes END AS code,
       floor(:tags ^ random())::int AS tag_1,
       floor(:tags ^ random())::int AS tag_2,
       floor(:collections ^ random())::int AS collection,
       floor(:members ^ random())::int AS member,
       1 + floor(random() * (:files - 1))::int AS file,
       random() < 0.3 AS is_video
FROM timeline;

ANALYZE draws;

-- Each word's terms have the position 1, which becomes its place in the cue, and in the whole.
CREATE TEMPORARY TABLE cues AS
SELECT tenant_id, id, place / 8 AS number, string_agg(text, ' ' ORDER BY place) AS text,
       string_agg(replace(terms, chr(58) || 1, chr(58) || place % 8 + 1), ' ') AS terms,
       string_agg(replace(terms, chr(58) || 1, chr(58) || place + 1), ' ') AS terms_in_whole
FROM (
    SELECT tenant_id, id, place,
           CASE WHEN place = 20 THEN 'said spoken code' ELSE 'said word' END AS kind,
           CASE WHEN place = 20 THEN 1 + floor(random() * :spoken_codes)
                ELSE floor(:words ^ random()) END::int AS rank
    FROM draws, generate_series(0, 63) AS place
    WHERE is_video AND state = 'APPROVED' AND n % 2 = 0 AND :transcripts) AS said
JOIN vocabulary USING (kind, rank)
GROUP BY 1, 2, 3;

INSERT INTO passages (tenant_id, media_id, source, number, "offset", end_offset, text, terms)
SELECT tenant_id, id, 'SPEECH', number, number * interval '0.5 s', (number + 1) * interval '0.5 s',
       text, terms::tsvector
FROM cues;

INSERT INTO transcripts (tenant_id, media_id, language, corrected, version)
SELECT tenant_id, id, 'en', false, 1 FROM cues WHERE number = 0;

INSERT INTO media (
    tenant_id, media_id, state, version, sequence, create_time, update_time, uploader_id,
    operation_id, collection, filename, title, tags, "references", size_bytes, sha256, part_bytes,
    upload_expire_time, complete_time, inspect_time, failure_reason, kind, content_type, width,
    height, duration, suggested_tags, reviewer_id, claim_expire_time, review_time, search_terms,
    deleter_id, delete_time, purge_time, trimmed, content_terms)
SELECT tenant_id, id, state, 5, 5, time, time, 'member-' || member,
       md5(n::text), c.text, f.text, concat_ws(' ', w1.text, w2.text, w3.text, code.text),
       CASE WHEN tag_1 = tag_2 THEN ARRAY[t1.text] ELSE ARRAY[t1.text, t2.text] END,
       ARRAY['ticket-' || n / 3], 200000 + n::bigint * 7919 % 30000000, '', 8388608,
       CASE WHEN state = 'UPLOADING' THEN now() + interval '1 day' END,
       CASE WHEN state <> 'UPLOADING' THEN time END,
       CASE WHEN state NOT IN ('UPLOADING', 'FAILED') THEN time END,
       CASE WHEN state = 'FAILED' THEN 'CORRUPT_FILE' END,
       CASE WHEN is_video THEN 'VIDEO' ELSE 'PHOTO' END,
       CASE WHEN is_video THEN 'video/mp4' ELSE 'image/jpeg' END, 1920, 1080,
       CASE WHEN is_video THEN (5 + n % 120) * interval '1 second' END,
       ARRAY['landscape'],
       CASE WHEN state IN ('IN_REVIEW', 'APPROVED', 'REJECTED') THEN 'reviewer-' || n % 20 END,
       CASE WHEN state = 'IN_REVIEW' THEN now() + interval '1 day' END,
       CASE WHEN state IN ('APPROVED', 'REJECTED') THEN time END,
       CASE WHEN state = 'APPROVED' THEN concat_ws(
           ' ', w1.terms, w2.terms, w3.terms, code.terms, t1.terms, t2.terms, c.terms, f.terms
       )::tsvector END,
       CASE WHEN state = 'DELETED' THEN 'member-' || member END,
       CASE WHEN state = 'DELETED' THEN time END,
       CASE WHEN state = 'DELETED' THEN now() + interval '7 days' END,
       false, spoken.terms
FROM draws
LEFT JOIN (SELECT id, string_agg(terms_in_whole, ' ')::tsvector AS terms FROM cues GROUP BY id)
    AS spoken USING (id)
JOIN vocabulary AS w1 ON (w1.kind, w1.rank) = (script, word_1)
JOIN vocabulary AS w2 ON (w2.kind, w2.rank) = (script, word_2)
JOIN vocabulary AS w3 ON (w3.kind, w3.rank) = (script, word_3)
JOIN vocabulary AS t1 ON (t1.kind, t1.rank) = ('tag', tag_1)
JOIN vocabulary AS t2 ON (t2.kind, t2.rank) = ('tag', tag_2)
JOIN vocabulary AS c ON (c.kind, c.rank) = ('collection', collection)
JOIN vocabulary AS f ON (f.kind, f.rank) = ('file', file)
LEFT JOIN vocabulary AS code ON (code.kind, code.rank) = ('code', draws.code)
ORDER BY n;

-- Epoch 0 lies before this cluster's own, so no open transaction holds these back.
INSERT INTO media_events
    (tenant_id, media_id, sequence, epoch, xid, time, actor_id, version, type, old_state, new_state)
SELECT tenant_id, id, step, 0, n + step, time, 'member-' || member, step, type, old_state, new_state
FROM draws, (VALUES
    (1, 'UPLOAD_CREATED', NULL, 'UPLOADING'),
    (2, 'UPLOAD_COMPLETED', 'UPLOADING', 'UPLOADED'),
    (3, 'INSPECTED', 'UPLOADED', 'READY'),
    (4, 'REVIEW_STARTED', 'READY', 'IN_REVIEW'),
    (5, 'APPROVED', 'IN_REVIEW', 'APPROVED')) AS steps (step, type, old_state, new_state)
WHERE n % 5 = 0
ORDER BY n, step
