ALTER TABLE chats
    -- What Playguard has to say about a running chat that it leaves alone.
    ADD probe_notice text NOT NULL DEFAULT '',
    ADD probe_notice_since timestamptz,
    ADD crash_looping boolean NOT NULL DEFAULT false,
    ADD opened_at timestamptz;

ALTER TABLE marquees
    ADD silent_since timestamptz,
    ADD look_problem text NOT NULL DEFAULT '',
    ADD docker_problem text NOT NULL DEFAULT '',
    ADD tls_warning text NOT NULL DEFAULT '',
    ADD unknown_projects text[] NOT NULL DEFAULT '{}',
    -- Of the token that may report this Marquee's infrastructure state, and do nothing else.
    ADD report_token_hash text NOT NULL DEFAULT '';

-- Playguard's periodic jobs.
CREATE TABLE duties (
    name text PRIMARY KEY,
    began_at timestamptz,
    finished_at timestamptz
);
INSERT INTO duties (name) VALUES ('sweep'), ('upkeep'), ('reaper'), ('maintenance');
