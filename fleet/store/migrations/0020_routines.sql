-- When something is next due. The tick reads only this. A subject that is gone loses its row then.
CREATE TABLE timers (
    subject_id uuid PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('routine', 'backup', 'control-plane')),
    due_at timestamptz NOT NULL
);
CREATE INDEX timers_due ON timers (due_at);
-- Each works out its real time from the backups so far.
INSERT INTO timers SELECT chats.id, 'backup', now() FROM chats JOIN agents ON agents.id = agent_id
    WHERE backup_hours > 0;

CREATE TABLE routines (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name text NOT NULL,
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    marquee_id uuid REFERENCES marquees ON DELETE SET NULL,
    owner_id uuid REFERENCES users ON DELETE SET NULL,
    prompt text NOT NULL,
    trigger text NOT NULL CHECK (trigger IN ('schedule', 'webhook', 'forge')),
    cron text NOT NULL,
    time_zone text NOT NULL,
    label text NOT NULL,
    mention text NOT NULL,
    overlap text NOT NULL CHECK (overlap IN ('skip', 'queue')),
    pull_request boolean NOT NULL,
    approval text NOT NULL,
    base text NOT NULL,
    budget_usd double precision NOT NULL,
    sealed_secret text,
    secret_holder_id uuid REFERENCES users ON DELETE SET NULL, -- who was shown it, or gave it
    paused boolean NOT NULL,
    -- Why it paused itself, and how many of its tasks have failed in a row.
    pause_reason text NOT NULL DEFAULT '',
    failures integer NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX routines_name ON routines (lower(name));
CREATE INDEX routines_agent ON routines (agent_id);

-- Each time that a routine was due, or was called on, and what came of it.
CREATE TABLE firings (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    routine_id uuid NOT NULL REFERENCES routines ON DELETE CASCADE,
    -- The due time, a digest of the webhook's body, or Gitea's id of a labelling.
    key text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    requested_in text NOT NULL,
    cause text NOT NULL,
    state text NOT NULL
        CHECK (state IN ('checking', 'waiting', 'started', 'ended', 'skipped', 'refused')),
    detail text NOT NULL DEFAULT '',
    sealed_payload text, -- until a task has it
    -- What happened on the forge, and on which issue or pull request.
    event jsonb,
    issue bigint,
    base text NOT NULL DEFAULT '',
    task_id uuid REFERENCES tasks ON DELETE SET NULL,
    turn integer NOT NULL DEFAULT 0,
    -- The comment that the forge is owed, and the tries at that or at the check of its sender.
    comment text NOT NULL DEFAULT '',
    attempts integer NOT NULL DEFAULT 0,
    next_try_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (routine_id, key)
);
CREATE INDEX firings_by_age ON firings (routine_id, created_at);
CREATE INDEX firings_task ON firings (task_id);
CREATE INDEX firings_open ON firings (routine_id)
    WHERE state IN ('checking', 'waiting', 'started') OR comment <> '';

CREATE OR REPLACE VIEW subjects (id, kind, name) AS
    SELECT chats.id, 'genie', agents.name || ' on ' || marquees.name FROM chats
        JOIN agents ON agents.id = agent_id JOIN marquees ON marquees.id = marquee_id
    UNION ALL SELECT id, 'agent', name FROM agents
    UNION ALL SELECT id, 'marquee', name FROM marquees
    UNION ALL SELECT id, 'user', name FROM users
    UNION ALL SELECT id, 'secret', name FROM vault
    UNION ALL SELECT id, 'installation', 'the control plane' FROM installation
    UNION ALL SELECT id, 'routine', name FROM routines;
