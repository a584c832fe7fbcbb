-- A user has a password, or else is known by what an OpenID provider calls them.
ALTER TABLE users
    ALTER password_hash DROP NOT NULL,
    ADD issuer text,
    ADD subject text,
    ADD CHECK ((issuer IS NULL) = (subject IS NULL)),
    ADD CHECK (subject IS NULL OR password_hash IS NULL);
CREATE UNIQUE INDEX users_subject ON users (issuer, subject);

-- However much it is used, so that the provider is asked again.
ALTER TABLE sessions ADD ends_at timestamptz;
