-- A browser's cookie names a row here, so that a logout ends every copy of the cookie.
CREATE TABLE sessions (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    user_id uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    used_at timestamptz NOT NULL DEFAULT now()
);
ALTER TABLE users DROP login_id;

-- The panel sessions that have opened a Genie. When one's row is gone, the Genie must be told.
CREATE TABLE genie_sessions (
    chat_id uuid NOT NULL REFERENCES chats ON DELETE CASCADE,
    session_id uuid NOT NULL,
    opened_at timestamptz NOT NULL DEFAULT now(),
    -- The deploy whose container was told.
    told_generation bigint,
    next_try_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (chat_id, session_id)
);

-- A NULL limit is no limit.
ALTER TABLE api_tokens
    ADD maker_id uuid REFERENCES users ON DELETE CASCADE,
    ADD parent_id uuid REFERENCES api_tokens ON DELETE CASCADE,
    ADD expires_at timestamptz,
    ADD agent_ids uuid[],
    ADD rights text[];

-- The audit log was written in the same transaction, and names who made each token.
UPDATE api_tokens SET maker_id = users.id FROM events, users
    WHERE kind = 'token-added' AND at = created_at AND subject_id = user_id AND actor = users.name;
UPDATE api_tokens AS child SET parent_id = parent.id, maker_id = parent.user_id
    FROM events, api_tokens AS parent JOIN users ON users.id = parent.user_id
    WHERE kind = 'token-added' AND at = child.created_at AND subject_id = child.user_id
      AND actor = users.name || ' (token ' || parent.name || ')'
      AND parent.created_at < child.created_at;

-- The tokens that have read a Genie's password. A row outlives its token, until the password changes.
CREATE TABLE password_readers (
    chat_id uuid NOT NULL REFERENCES chats ON DELETE CASCADE,
    token_id uuid NOT NULL,
    PRIMARY KEY (chat_id, token_id)
);

-- Who has edited an Agent, and so may have made its Genies give their passwords away.
CREATE TABLE editors (
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    user_id uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    PRIMARY KEY (agent_id, user_id)
);
INSERT INTO editors SELECT DISTINCT agents.id, users.id FROM events
    JOIN agents ON agents.id = subject_id
    JOIN users ON actor = users.name OR starts_with(actor, users.name || ' (token ')
    WHERE kind IN ('created', 'edited');

-- Whether the entry's own owner made the link. It then lasts only as long as their access.
ALTER TABLE vault_links ADD by_owner boolean NOT NULL DEFAULT false;
UPDATE vault_links SET by_owner = true FROM vault
    WHERE vault.id = entry_id AND NOT shared AND (agent_id, owner_id) IN (SELECT * FROM editors);

ALTER TABLE agents ADD github_repositories text[] NOT NULL DEFAULT '{}';
