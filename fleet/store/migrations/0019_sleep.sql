ALTER TABLE agents ADD sleep_after_minutes double precision NOT NULL DEFAULT 0;

ALTER TABLE chats
    -- It is stopped, or about to be, although its user wants it to run. Work or a visit wakes it.
    ADD asleep boolean NOT NULL DEFAULT false,
    -- When someone was last given a way in.
    ADD entered_at timestamptz,
    ADD CHECK (wanted = 'run' OR NOT asleep),
    DROP condition;

-- The one word for a Genie's state. It is a column so that lists can filter and count by it.
ALTER TABLE chats ADD condition text NOT NULL GENERATED ALWAYS AS (CASE
    WHEN wanted = 'purge' THEN 'purging'
    WHEN (wanted = 'stop' OR asleep) AND status <> 'stopped' THEN 'stopping'
    WHEN asleep THEN 'asleep'
    WHEN status = 'running' AND silent_since IS NOT NULL THEN 'not-answering'
    WHEN status <> 'stopped' OR quiesced THEN status
    WHEN moved_to IS NOT NULL THEN 'moved'
    WHEN data_at IS NOT NULL OR volume <> '' OR incomplete THEN 'stopped'
    WHEN purged_generation > 0 THEN 'purged'
    ELSE 'never-started' END) STORED;
