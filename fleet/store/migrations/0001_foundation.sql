CREATE TABLE installation (
    id uuid PRIMARY KEY,
    only_row boolean NOT NULL DEFAULT true UNIQUE CHECK (only_row),
    sealed_session_key text NOT NULL,
    ca_certificate text NOT NULL,
    sealed_ca_key text NOT NULL
);

CREATE TABLE users (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name text NOT NULL,
    password_hash text NOT NULL,
    -- What a browser's session names. A new password replaces it, which ends those sessions.
    login_id uuid NOT NULL UNIQUE DEFAULT gen_random_uuid()
);
CREATE UNIQUE INDEX users_name ON users (lower(name));

CREATE TABLE agents (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    owner_id uuid REFERENCES users,
    name text NOT NULL,
    provider text NOT NULL,
    status text NOT NULL
        CHECK (status IN ('pending', 'authenticated', 'expired', 'revoked', 'deleting')),
    expires_at timestamptz,
    sealed_api_key text,
    sealed_env text NOT NULL,
    prompt text NOT NULL,
    model text NOT NULL,
    model_url text NOT NULL,
    approval text NOT NULL CHECK (approval IN ('ask', 'unattended')),
    image text NOT NULL,
    cpus double precision NOT NULL,
    memory_mb integer NOT NULL,
    processes integer NOT NULL
);
CREATE UNIQUE INDEX agents_name ON agents (lower(name));

CREATE TABLE skills (
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    name text NOT NULL,
    body text NOT NULL,
    enabled boolean NOT NULL DEFAULT true,
    PRIMARY KEY (agent_id, name)
);

CREATE TABLE mounted_files (
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    name text NOT NULL,
    content bytea,
    sealed_url text,
    PRIMARY KEY (agent_id, name),
    CHECK ((content IS NULL) <> (sealed_url IS NULL))
);

CREATE TABLE marquees (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name text NOT NULL,
    root_domain text NOT NULL,
    address text NOT NULL,
    ssh_port integer NOT NULL,
    ssh_user text NOT NULL,
    sealed_ssh_key text NOT NULL,
    host_key text NOT NULL,
    https_port integer NOT NULL,
    probe_address text NOT NULL,
    sealed_registries text NOT NULL,
    funding_url text NOT NULL,
    funded boolean NOT NULL DEFAULT true,
    status text NOT NULL DEFAULT 'active' CHECK (status IN ('active', 'disabled', 'quarantined')),
    infra_state text NOT NULL DEFAULT '' CHECK (infra_state IN ('', 'present', 'empty', 'gone')),
    certificate text NOT NULL,
    sealed_certificate_key text NOT NULL,
    certificate_expires_at timestamptz NOT NULL,
    setup text NOT NULL DEFAULT 'pending' CHECK (setup IN ('pending', 'ready', 'failed')),
    setup_generation integer NOT NULL DEFAULT 1,
    setup_attempts integer NOT NULL DEFAULT 0,
    setup_next_try_at timestamptz,
    setup_detail text NOT NULL DEFAULT '',
    ever_ready boolean NOT NULL DEFAULT false
);
CREATE UNIQUE INDEX marquees_name ON marquees (lower(name));
CREATE UNIQUE INDEX marquees_root_domain ON marquees (root_domain);
CREATE UNIQUE INDEX marquees_host ON marquees (address, ssh_port);

CREATE TABLE chats (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    agent_id uuid NOT NULL REFERENCES agents,
    marquee_id uuid NOT NULL REFERENCES marquees,
    slot integer NOT NULL CHECK (slot >= 0),
    project text NOT NULL,
    sealed_password text NOT NULL,
    status text NOT NULL DEFAULT 'pending'
        CHECK (status IN ('pending', 'running', 'error', 'stopped')),
    wanted text NOT NULL DEFAULT 'run' CHECK (wanted IN ('run', 'stop', 'purge')),
    generation bigint NOT NULL DEFAULT 1,
    applied_generation bigint NOT NULL DEFAULT 0,
    failed_generation bigint NOT NULL DEFAULT 0,
    purged_generation bigint NOT NULL DEFAULT 0,
    attempts integer NOT NULL DEFAULT 0,
    next_try_at timestamptz,
    detail text NOT NULL DEFAULT '',
    notice text NOT NULL DEFAULT '',
    log_tail text NOT NULL DEFAULT '',
    recovery_reason text NOT NULL DEFAULT '',
    recovery_action text NOT NULL DEFAULT '' CHECK (recovery_action IN ('', 'redeploy')),
    -- Since when an edit has been waiting for a running Genie to be idle.
    drift_since timestamptz,
    quiesced boolean NOT NULL DEFAULT false,
    forget_credentials boolean NOT NULL DEFAULT false,
    -- Which copy of the database the owed purge was confirmed in.
    purge_confirmed_in text,
    compose text NOT NULL DEFAULT '',
    image_id text NOT NULL DEFAULT '',
    image_tag text NOT NULL DEFAULT '',
    image_digest text NOT NULL DEFAULT '',
    started_at timestamptz
);
CREATE UNIQUE INDEX chats_slot ON chats (marquee_id, slot);
CREATE UNIQUE INDEX chats_project ON chats (marquee_id, project);
CREATE UNIQUE INDEX chats_agent ON chats (agent_id, marquee_id);

-- Outlives the chat's row. The reaper removes only projects whose chat id is here.
CREATE TABLE issued_chats (
    id uuid PRIMARY KEY,
    marquee_id uuid NOT NULL REFERENCES marquees ON DELETE CASCADE
);

-- History and audit log. It has no foreign keys, since it outlives what it tells of.
CREATE TABLE events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    kind text NOT NULL,
    subject_id uuid NOT NULL,
    detail text NOT NULL
);
CREATE INDEX events_subject ON events (subject_id, id);

CREATE TABLE runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    subject_id uuid NOT NULL,
    playbook text NOT NULL,
    generation bigint NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz,
    result text NOT NULL DEFAULT 'running',
    step text NOT NULL DEFAULT '',
    reason text NOT NULL DEFAULT '',
    steps jsonb NOT NULL DEFAULT '[]',
    log text NOT NULL DEFAULT ''
);
CREATE INDEX runs_subject ON runs (subject_id, id);
