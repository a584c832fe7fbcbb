ALTER TABLE marquees
    ADD firewall boolean NOT NULL DEFAULT true,
    ADD tls text NOT NULL DEFAULT 'private-ca'
        CHECK (tls IN ('private-ca', 'wildcard', 'per-name', 'own')),
    ADD acme_directory text NOT NULL DEFAULT '',
    ADD acme_email text NOT NULL DEFAULT '',
    ADD acme_dns_url text NOT NULL DEFAULT '',
    ADD dns_resolver text NOT NULL DEFAULT '',
    ADD eab_kid text NOT NULL DEFAULT '',
    ADD trusted_ca text NOT NULL DEFAULT '',
    -- The EAB key, and the operator's own certificate with its key.
    ADD sealed_tls_secrets text,
    ADD sealed_acme_dns_account text,
    ADD cname_target text NOT NULL DEFAULT '',
    -- What a client sees.
    ADD served_until timestamptz,
    ADD served_problem text NOT NULL DEFAULT '',
    ADD served_problem_since timestamptz,
    ADD failed_orders integer NOT NULL DEFAULT 0,
    ADD next_order_at timestamptz,
    -- A host key that the host showed in place of the trusted one.
    ADD offered_host_key text NOT NULL DEFAULT '',
    ADD checkup jsonb NOT NULL DEFAULT '[]',
    ADD checkup_at timestamptz,
    ADD checkup_wanted boolean NOT NULL DEFAULT false,
    ADD memory_mb integer NOT NULL DEFAULT 0,
    ADD free_disk_mb integer,
    -- The providers whose images its setup must provide, if need be by building them.
    ADD providers text[] NOT NULL DEFAULT '{}',
    DROP CONSTRAINT marquees_setup_check,
    ADD CHECK (setup IN ('waiting', 'pending', 'ready', 'failed'));

-- So that every host gets the firewall rule.
UPDATE marquees SET setup = 'pending', setup_generation = setup_generation + 1, setup_attempts = 0;

-- Each provider's runtime image on a Marquee, and how far a new one has got through its Genies.
CREATE TABLE images (
    marquee_id uuid NOT NULL REFERENCES marquees ON DELETE CASCADE,
    provider text NOT NULL,
    image_id text NOT NULL,
    previous_id text NOT NULL DEFAULT '',
    state text NOT NULL CHECK (state IN ('current', 'rolling', 'failed')),
    trying_chat uuid,
    detail text NOT NULL DEFAULT '',
    PRIMARY KEY (marquee_id, provider)
);

ALTER TABLE runs ADD progress text NOT NULL DEFAULT '';
