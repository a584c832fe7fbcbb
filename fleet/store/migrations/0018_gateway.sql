ALTER TABLE agents
    ADD gateway boolean NOT NULL DEFAULT true,
    ADD budget_usd double precision NOT NULL DEFAULT 0,
    ADD task_budget_usd double precision NOT NULL DEFAULT 0,
    ADD allowed_hosts text[] NOT NULL DEFAULT '{}',
    -- Whether its own image gets the keys if it cannot reach a gateway. An edit of `image` ends it.
    ADD image_may_hold_keys boolean NOT NULL DEFAULT true;

ALTER TABLE marquees
    ADD private_allow text[] NOT NULL DEFAULT '{}',
    -- Null until a setup has found out.
    ADD has_gateway boolean,
    ADD gateway_silent_since timestamptz,
    -- The gateway's journal, and the last entry that was collected from it.
    ADD journal uuid,
    ADD journal_cursor uuid;

ALTER TABLE chats
    -- What the gateway does for the Genie that runs: its routes, and `allow-list`.
    ADD at_gateway text[] NOT NULL DEFAULT '{}',
    -- It rises with each change of the grant. The second is the one that the gateway has, if any.
    ADD grant_number integer NOT NULL DEFAULT 0,
    ADD grant_given integer DEFAULT 0;

ALTER TABLE tasks ADD budget_usd double precision NOT NULL DEFAULT 0;
ALTER TABLE turns ADD used_up_budget text NOT NULL DEFAULT '';

-- Sums of model calls. They outlive their Agent and their task, so nothing here is a foreign key.
CREATE TABLE spend (
    agent_id uuid NOT NULL,
    day date NOT NULL,
    task_id uuid NOT NULL, -- all zeros for the terminal
    model text NOT NULL,
    -- The journal whose gateway has counted this cost itself.
    journal uuid NOT NULL,
    is_priced boolean NOT NULL,
    -- As they were named that day.
    owner text NOT NULL,
    agent text NOT NULL,
    calls bigint NOT NULL,
    incomplete_calls bigint NOT NULL,
    input_tokens numeric NOT NULL,
    cache_read_tokens numeric NOT NULL,
    cache_write_tokens numeric NOT NULL,
    output_tokens numeric NOT NULL,
    cost_usd numeric NOT NULL,
    PRIMARY KEY (agent_id, day, task_id, model, journal, is_priced, owner)
);
CREATE INDEX spend_by_day ON spend (day);
CREATE INDEX spend_by_task ON spend (task_id);

-- So that a call which is offered twice is counted once.
CREATE TABLE counted_calls (id uuid PRIMARY KEY, at timestamptz NOT NULL DEFAULT now());
CREATE INDEX counted_calls_by_age ON counted_calls (at);

CREATE TABLE prices (
    model text PRIMARY KEY,
    input double precision NOT NULL,
    output double precision NOT NULL,
    cache_read double precision NOT NULL,
    cache_write double precision NOT NULL
);

CREATE TABLE refused_names (
    chat_id uuid NOT NULL REFERENCES chats ON DELETE CASCADE,
    name text NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (chat_id, name)
);

-- The configured addresses are partly encrypted, so jobs/rules/kept_addresses.py allows them.
-- It also asks for the setups that close the private networks.
ALTER TABLE installation ADD owes_kept_addresses boolean NOT NULL DEFAULT false;
UPDATE installation SET owes_kept_addresses = true;
