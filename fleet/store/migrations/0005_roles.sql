-- Until now every user could do everything, and may have opened any Genie.
ALTER TABLE users ADD role text NOT NULL DEFAULT 'admin'
    CHECK (role IN ('viewer', 'operator', 'admin'));
ALTER TABLE users ALTER role DROP DEFAULT;

CREATE TABLE teammates (
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    user_id uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    PRIMARY KEY (agent_id, user_id)
);

-- Who has been in a Genie since it got its password, and so may know that password.
CREATE TABLE visitors (
    chat_id uuid NOT NULL REFERENCES chats ON DELETE CASCADE,
    user_id uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    PRIMARY KEY (chat_id, user_id)
);
INSERT INTO visitors SELECT chats.id, users.id FROM chats, users;

-- Its container still takes a password that someone who lost access may know.
ALTER TABLE chats ADD evicting boolean NOT NULL DEFAULT false;

ALTER TABLE vault
    ADD owner_id uuid REFERENCES users ON DELETE SET NULL,
    ADD shared boolean NOT NULL DEFAULT false;

CREATE TABLE api_tokens (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    user_id uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    name text NOT NULL,
    role text NOT NULL CHECK (role IN ('viewer', 'operator', 'admin')),
    hash text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    used_at timestamptz
);

CREATE TABLE login_attempts (
    at timestamptz NOT NULL DEFAULT now(),
    name_hash text NOT NULL,
    address text NOT NULL
);

-- What an event or a run can be about.
CREATE VIEW subjects (id, kind, name) AS
    SELECT chats.id, 'genie', agents.name || ' on ' || marquees.name FROM chats
        JOIN agents ON agents.id = agent_id JOIN marquees ON marquees.id = marquee_id
    UNION ALL SELECT id, 'agent', name FROM agents
    UNION ALL SELECT id, 'marquee', name FROM marquees
    UNION ALL SELECT id, 'user', name FROM users
    UNION ALL SELECT id, 'secret', name FROM vault;

-- As it was named then, since the log outlives it.
ALTER TABLE events ADD subject text NOT NULL DEFAULT '';
UPDATE events SET subject = name FROM subjects WHERE subjects.id = subject_id;
