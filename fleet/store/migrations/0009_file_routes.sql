-- Whether the next setup also updates images. One that nobody asked for must redeploy nothing.
ALTER TABLE marquees ADD images_wanted boolean NOT NULL DEFAULT false;
UPDATE marquees SET images_wanted = true WHERE setup IN ('pending', 'failed');

-- So that every host gets its route files, and a Traefik without the Docker socket.
UPDATE marquees SET setup = 'pending', setup_generation = setup_generation + 1, setup_attempts = 0,
    setup_next_try_at = NULL WHERE setup <> 'waiting';
