ALTER TABLE agents
    DROP CONSTRAINT agents_approval_check,
    ADD CHECK (approval IN ('ask', 'edits', 'unattended')),
    ADD git_forge text NOT NULL DEFAULT '',
    ADD check_command text NOT NULL DEFAULT '',
    ADD tasks_at_once integer NOT NULL DEFAULT 2,
    ADD turn_minutes double precision NOT NULL DEFAULT 120;

CREATE TABLE tasks (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    -- The Genie that has its files, or that it was meant for. Null means any.
    chat_id uuid REFERENCES chats ON DELETE SET NULL,
    kind text NOT NULL CHECK (kind IN ('task', 'ask')),
    title text NOT NULL,
    author text NOT NULL,
    author_id uuid REFERENCES users ON DELETE SET NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- When its state last changed. The version rises with everything that a page shows of it.
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    version bigint NOT NULL DEFAULT 0,
    -- The number of its last turn, and that turn's state.
    turn integer NOT NULL DEFAULT 0,
    state text NOT NULL DEFAULT 'queued' CHECK (state IN
        ('queued', 'working', 'waiting', 'done', 'failed', 'cancelled', 'interrupted')),
    detail text NOT NULL DEFAULT '',
    -- A stricter mode than its Agent's, if it has one.
    approval text NOT NULL DEFAULT '',
    base text NOT NULL DEFAULT '',
    branch text NOT NULL DEFAULT '',
    changed_files integer NOT NULL DEFAULT 0,
    is_pushed boolean NOT NULL DEFAULT false,
    wants_pull_request boolean NOT NULL DEFAULT false,
    pull_request text NOT NULL DEFAULT '',
    -- What its Genie still owes between turns, and why the last such thing failed.
    chore text NOT NULL DEFAULT '' CHECK (chore IN ('', 'publish', 'discard')),
    problem text NOT NULL DEFAULT '',
    is_discarded boolean NOT NULL DEFAULT false,
    -- Its transcript is past its retention. The row stays because its Genie holds unpushed work.
    is_expired boolean NOT NULL DEFAULT false
);
CREATE INDEX tasks_inbox ON tasks (state, changed_at);
CREATE INDEX tasks_agent ON tasks (agent_id, state);
CREATE INDEX tasks_chat ON tasks (chat_id);
CREATE INDEX tasks_chores ON tasks (id) WHERE chore <> '';

CREATE TABLE turns (
    -- A Genie accepts each id once.
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    task_id uuid NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number integer NOT NULL,
    author_id uuid, -- no foreign key: a user who is gone has no access, unlike no user at all
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- A digest of the Agent and the client's idempotency key, and one of the request.
    key text UNIQUE,
    fingerprint text NOT NULL DEFAULT '',
    -- As it was typed, until a Genie has it. The transcript's copy is redacted.
    sealed_prompt text,
    -- Which copy of the database it was stored in, and which data volume it was sent to.
    requested_in text NOT NULL,
    volume text NOT NULL DEFAULT '',
    stage text NOT NULL DEFAULT 'stored' CHECK (stage IN ('stored', 'sent', 'accepted', 'collected')),
    state text NOT NULL DEFAULT 'queued',
    cursor bigint NOT NULL DEFAULT 0,
    stored_bytes bigint NOT NULL DEFAULT 0,
    doing text NOT NULL DEFAULT '',
    requests jsonb NOT NULL DEFAULT '[]',
    answers jsonb NOT NULL DEFAULT '{}',
    cancelled_by text NOT NULL DEFAULT '',
    silent_since timestamptz,
    UNIQUE (task_id, number)
);
CREATE INDEX turns_open ON turns (created_at) WHERE stage <> 'collected';

CREATE TABLE task_events (
    id bigint GENERATED ALWAYS AS IDENTITY,
    task_id uuid NOT NULL REFERENCES tasks ON DELETE CASCADE,
    turn integer NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    kind text NOT NULL,
    key text NOT NULL,
    title text NOT NULL,
    status text NOT NULL,
    text text NOT NULL,
    output text NOT NULL,
    PRIMARY KEY (task_id, id)
);

-- What the last turn came to.
CREATE TABLE task_results (
    task_id uuid PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    reply text NOT NULL DEFAULT '',
    patch text NOT NULL DEFAULT '',
    files jsonb NOT NULL DEFAULT '[]',
    is_cut boolean NOT NULL DEFAULT false,
    check_status integer,
    check_output text NOT NULL DEFAULT ''
);

-- A notification about a task belongs to no incident, and carries its own message.
ALTER TABLE deliveries ALTER incident_id DROP NOT NULL, ADD message jsonb;
