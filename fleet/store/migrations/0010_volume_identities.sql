ALTER TABLE chats
    -- The identity of the data volume that it had. Empty means that it has had none since a purge.
    ADD volume text NOT NULL DEFAULT '',
    -- Why that volume counts as lost, until it is restored, purged or given up.
    ADD data_problem text NOT NULL DEFAULT '',
    -- Its owner has confirmed that the next deploy may go on without that volume.
    ADD start_empty boolean NOT NULL DEFAULT false;

UPDATE chats SET volume = 'unlabelled-' || id WHERE NOT incomplete AND (started_at IS NOT NULL
    OR (purged_generation = 0 AND id IN (SELECT target_id FROM copies WHERE state = 'done')));

ALTER TABLE copies ADD by_teammate boolean NOT NULL DEFAULT false;

-- `marquee` is only a name to show. A snapshot of format 1 has no ids, so these rows file it.
ALTER TABLE backups
    ADD marquee_id uuid,
    ADD volume text NOT NULL DEFAULT '',
    ADD by_teammate boolean NOT NULL DEFAULT false;

-- By the job that took it if that is on record, since its Marquee may have been renamed.
UPDATE backups SET marquee_id = coalesce(
    (SELECT marquee_id FROM copies JOIN chats ON chats.id = source_id
     WHERE backups.id = ANY(snapshots) LIMIT 1),
    (SELECT id FROM marquees WHERE name = backups.marquee));
UPDATE backups SET marquee = name FROM marquees WHERE marquees.id = marquee_id;

-- One from before its chat began, or was last purged, is of an earlier volume.
UPDATE backups SET volume = chats.volume FROM chats
    WHERE (chats.agent_id, chats.marquee_id) = (backups.agent_id, backups.marquee_id)
      AND taken_at > (SELECT greatest(min(at), max(at) FILTER (WHERE kind = 'purged'), '-infinity')
                      FROM events WHERE subject_id = chats.id);
UPDATE backups SET volume = agent_id::text WHERE agent_id IN (SELECT id FROM installation);
UPDATE backups SET volume = 'earlier-' || coalesce(marquee_id::text, id) WHERE volume = '';

-- The projects of this installation that have no chat and that the reaper must not touch: those of
-- a removed Marquee, and those newer than a restored database. A row outlives its Agent.
CREATE TABLE leftovers (
    id uuid PRIMARY KEY, -- its chat's
    agent_id uuid NOT NULL,
    agent text NOT NULL,
    project text NOT NULL,
    -- Where a survey last found it.
    marquee_id uuid REFERENCES marquees ON DELETE SET NULL,
    running boolean NOT NULL,
    -- From the removal of its Marquee, by which a host that takes that one's place is recognised.
    removed_at timestamptz,
    marquee text NOT NULL DEFAULT '',
    root_domain text NOT NULL DEFAULT '',
    address text NOT NULL DEFAULT '',
    ssh_port integer NOT NULL DEFAULT 0,
    volume text NOT NULL DEFAULT '',
    wanted text NOT NULL DEFAULT '' CHECK (wanted IN ('', 'stop', 'purge')),
    purge_confirmed_in text,
    attempts integer NOT NULL DEFAULT 0,
    next_try_at timestamptz NOT NULL DEFAULT now(),
    detail text NOT NULL DEFAULT ''
);
