"""An S3 server on loopback: conda-forge's rclone, over a folder."""

import contextlib
import secrets
import socket
from collections.abc import Iterator
from pathlib import Path

from lab.cache import conda_programs
from lab.shell import background, free_port, wait_for


@contextlib.contextmanager
def s3(folder: Path) -> Iterator[dict[str, str]]:
    """Yields the control plane's settings for it."""

    def listens() -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    port, secret = free_port(), secrets.token_hex(16)
    rclone = conda_programs("rclone", ">=1.68") / "rclone"
    options = (f"--addr=127.0.0.1:{port}", f"--auth-key=lab,{secret}", "--config=", "--quiet")
    (folder / "bucket").mkdir()
    with background(rclone, "serve", "s3", folder, *options):
        wait_for(listens, "the S3 server")
        yield {
            "backup_repository": f"s3:http://127.0.0.1:{port}/bucket/genies",
            "backup_s3_key_id": "lab",
            "backup_s3_secret": secret,
        }
