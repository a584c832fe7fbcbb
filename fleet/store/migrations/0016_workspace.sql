ALTER TABLE agents
    ADD git_branch text NOT NULL DEFAULT '',
    ADD git_host_key text NOT NULL DEFAULT '',
    ADD directory text NOT NULL DEFAULT '',
    ADD packages text[] NOT NULL DEFAULT '{}',
    ADD setup text NOT NULL DEFAULT '',
    -- The private half. It is made when the Agent first gets a repository over SSH.
    ADD sealed_deploy_key text;
