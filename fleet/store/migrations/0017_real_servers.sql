ALTER TABLE marquees ADD docker_repository text NOT NULL DEFAULT '';

-- So that every host gets the new Traefik, and the firewall rules for its MTU and for the panel.
UPDATE marquees SET setup = 'pending', setup_generation = setup_generation + 1, setup_attempts = 0,
    setup_next_try_at = NULL WHERE setup <> 'waiting';
