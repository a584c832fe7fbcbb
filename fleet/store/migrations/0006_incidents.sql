CREATE TABLE incidents (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    subject_id uuid NOT NULL,
    subject_kind text NOT NULL,
    subject text NOT NULL,
    detail text NOT NULL,
    opened_at timestamptz NOT NULL DEFAULT now(),
    cleared_at timestamptz
);
CREATE UNIQUE INDEX incidents_open ON incidents (kind, subject_id) WHERE cleared_at IS NULL;

-- Notifications that are owed. A channel is known by a hash, since its URL is a secret.
CREATE TABLE deliveries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    incident_id bigint NOT NULL REFERENCES incidents ON DELETE CASCADE,
    cleared boolean NOT NULL,
    channel text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    attempts integer NOT NULL DEFAULT 0,
    next_try_at timestamptz NOT NULL DEFAULT now()
);

INSERT INTO duties (name) VALUES ('alerts');

-- Where this Marquee's Traefik finds the panel, which it then serves at panel.<root domain>.
ALTER TABLE marquees ADD panel_upstream text NOT NULL DEFAULT '';
