-- The names of an Agent's variables whose values are no secret.
ALTER TABLE agents ADD plain_env text[] NOT NULL DEFAULT '{}';
