ALTER TABLE installation ADD sealed_backup_password text;

ALTER TABLE agents
    ADD backup_hours double precision NOT NULL DEFAULT 0,
    ADD backups_kept integer NOT NULL DEFAULT 7;

-- Its data volume holds a restore that is not verified yet.
ALTER TABLE chats ADD incomplete boolean NOT NULL DEFAULT false;

-- A mirror of the repository's complete snapshots. It outlives Agents and Marquees, as they do.
CREATE TABLE backups (
    id text PRIMARY KEY,
    agent_id uuid NOT NULL,
    agent text NOT NULL,
    marquee text NOT NULL,
    taken_at timestamptz NOT NULL,
    bytes bigint NOT NULL
);
CREATE INDEX backups_agent ON backups (agent_id, taken_at);

-- Work on backups that is owed, or was.
CREATE TABLE copies (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    kind text NOT NULL CHECK (kind IN ('backup', 'restore', 'move', 'forget', 'control-plane')),
    -- The Agent's id, or the installation's.
    subject_id uuid NOT NULL,
    source_id uuid REFERENCES chats ON DELETE CASCADE,
    target_id uuid REFERENCES chats ON DELETE CASCADE,
    -- Whose repository it reads, and which snapshots it restores or forgets.
    repository_id uuid NOT NULL,
    snapshots text[] NOT NULL DEFAULT '{}',
    stage text NOT NULL,
    state text NOT NULL DEFAULT 'owed' CHECK (state IN ('owed', 'done', 'failed', 'cancelled')),
    source_was_running boolean NOT NULL DEFAULT false,
    start_target boolean NOT NULL DEFAULT false,
    attempts integer NOT NULL DEFAULT 0,
    next_try_at timestamptz NOT NULL DEFAULT now(),
    detail text NOT NULL DEFAULT '',
    -- Which copy of the database it was asked for in.
    requested_in text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
);
CREATE UNIQUE INDEX copies_owed ON copies (subject_id) WHERE state = 'owed' AND kind <> 'forget';
CREATE INDEX copies_subject ON copies (subject_id, created_at);

CREATE OR REPLACE VIEW subjects (id, kind, name) AS
    SELECT chats.id, 'genie', agents.name || ' on ' || marquees.name FROM chats
        JOIN agents ON agents.id = agent_id JOIN marquees ON marquees.id = marquee_id
    UNION ALL SELECT id, 'agent', name FROM agents
    UNION ALL SELECT id, 'marquee', name FROM marquees
    UNION ALL SELECT id, 'user', name FROM users
    UNION ALL SELECT id, 'secret', name FROM vault
    UNION ALL SELECT id, 'installation', 'the control plane' FROM installation;
