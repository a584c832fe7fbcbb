-- The forms that each session has sent, so that one that is sent again acts once.
CREATE TABLE submissions (
    digest text PRIMARY KEY,
    session_id uuid NOT NULL REFERENCES sessions ON DELETE CASCADE,
    at timestamptz NOT NULL DEFAULT now(),
    -- Where it led. Null while it is being carried out.
    location text,
    -- A token that it made, until a page has shown it.
    sealed_secret text
);
CREATE INDEX submissions_session ON submissions (session_id);
