-- Their indexes and checks go with them.
ALTER TABLE posts
    DROP alt_text, DROP media_id, DROP channel, DROP destination, DROP delivery_time,
    DROP delivery_state, DROP delivery_reason, DROP attempts, DROP failures, DROP attempt_time,
    DROP next_attempt_time, DROP lease_expire_time, DROP message_key, DROP message_sender,
    DROP message_body, DROP message_id, DROP doubt_since, DROP risk_accepted_by, DROP look_ups,
    DROP next_look_up_time, DROP withdrawn, DROP retraction_state;
ALTER TABLE revisions DROP alt_text, DROP media_id;
ALTER TABLE reports DROP alt_text;

ALTER TABLE posts
    ADD CONSTRAINT posts_with_state UNIQUE USING INDEX posts_with_state,
    ADD CONSTRAINT posts_tombstone_is_empty
        CHECK (content_state <> 'DELETED' OR (text = '' AND pending_text IS NULL)) NOT VALID;
ALTER TABLE attachments ADD CONSTRAINT attachments_posts_fkey
    FOREIGN KEY (post_id) REFERENCES posts (post_id) NOT VALID;
ALTER TABLE announcements ADD CONSTRAINT announcements_posts_fkey
    FOREIGN KEY (post_id, content_state) REFERENCES posts (post_id, content_state)
    DEFERRABLE INITIALLY DEFERRED NOT VALID;
ALTER TABLE attempts
    DROP CONSTRAINT attempts_pkey,
    ADD CONSTRAINT attempts_pkey PRIMARY KEY USING INDEX attempts_key;
ALTER TABLE retractions
    DROP CONSTRAINT retractions_pkey,
    ADD CONSTRAINT retractions_pkey PRIMARY KEY USING INDEX retractions_key;
