ALTER TABLE chats
    -- Since when a running chat has not answered the control plane.
    ADD silent_since timestamptz,
    -- Where its data was moved to, until it runs here again.
    ADD moved_to uuid REFERENCES marquees ON DELETE SET NULL,
    -- When its data was last started on, stopped on or filled by a restore. A purge clears it.
    ADD data_at timestamptz;

UPDATE chats SET data_at = greatest(started_at, (
    SELECT max(finished_at) FROM copies WHERE target_id = chats.id AND state = 'done'), (
    SELECT min(at) FROM events WHERE subject_id = chats.id AND kind = 'stopped' AND at > started_at))
    WHERE volume <> '';

UPDATE chats SET moved_to = (
    SELECT target.marquee_id FROM copies JOIN chats AS target ON target.id = target_id
    WHERE source_id = chats.id AND state = 'done' AND finished_at >= chats.data_at
    ORDER BY finished_at DESC LIMIT 1);

-- The one word for a Genie's state. It is a column so that lists can filter and count by it.
ALTER TABLE chats ADD condition text NOT NULL GENERATED ALWAYS AS (CASE
    WHEN wanted = 'purge' THEN 'purging'
    WHEN wanted = 'stop' AND status <> 'stopped' THEN 'stopping'
    WHEN status = 'running' AND silent_since IS NOT NULL THEN 'not-answering'
    WHEN status <> 'stopped' OR quiesced THEN status
    WHEN moved_to IS NOT NULL THEN 'moved'
    WHEN data_at IS NOT NULL OR volume <> '' OR incomplete THEN 'stopped'
    WHEN purged_generation > 0 THEN 'purged'
    ELSE 'never-started' END) STORED;

ALTER TABLE marquees
    -- Why the last run could not log in, and since when none could.
    ADD ssh_problem text NOT NULL DEFAULT '',
    ADD ssh_problem_since timestamptz,
    -- Since when its HTTPS port has not answered the control plane.
    ADD https_silent_since timestamptz,
    -- By provider, why the last setup could not fetch that image.
    ADD image_problems jsonb NOT NULL DEFAULT '{}';
