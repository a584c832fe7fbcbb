ALTER TABLE users ADD sealed_platform_key text;

ALTER TABLE agents
    ADD auth text NOT NULL DEFAULT 'api-key' CHECK (auth IN ('api-key', 'oauth', 'mana')),
    ADD route text NOT NULL DEFAULT '',
    ADD github_installations bigint[] NOT NULL DEFAULT '{}',
    ADD git_name text NOT NULL DEFAULT '',
    ADD git_email text NOT NULL DEFAULT '',
    ADD git_url text NOT NULL DEFAULT '',
    ADD git_host text NOT NULL DEFAULT '',
    ADD git_user text NOT NULL DEFAULT '',
    ADD sealed_tokens text,
    ADD sealed_mcp_servers text;

CREATE TABLE skill_files (
    agent_id uuid NOT NULL,
    skill text NOT NULL,
    path text NOT NULL,
    content bytea NOT NULL,
    executable boolean NOT NULL,
    PRIMARY KEY (agent_id, skill, path),
    FOREIGN KEY (agent_id, skill) REFERENCES skills ON DELETE CASCADE
);

CREATE TABLE vault (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name text NOT NULL,
    sealed_value text NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX vault_name ON vault (lower(name));

-- A new value of the entry is written through to that field of the Agent.
CREATE TABLE vault_links (
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    field text NOT NULL,
    entry_id uuid NOT NULL REFERENCES vault,
    PRIMARY KEY (agent_id, field)
);

-- An OAuth login whose token rotates works in one place only, so it belongs to one Marquee.
CREATE TABLE logins (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    marquee_id uuid NOT NULL REFERENCES marquees ON DELETE CASCADE,
    sealed_file text NOT NULL,
    expires_at timestamptz,
    UNIQUE (agent_id, marquee_id)
);

ALTER TABLE marquees ADD root_docker boolean NOT NULL DEFAULT false;

-- What the Genie itself reports, such as a clone that failed.
ALTER TABLE chats ADD runtime_notice text NOT NULL DEFAULT '';
