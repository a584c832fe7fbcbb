"""SSH keys, and connections that trust one pinned host key and nothing of the local user's."""

import base64
import contextlib
import hashlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from pydantic import AfterValidator

from fleet.errors import FleetError
from fleet.marquees import remote_shell, ssh_pace
from fleet.settings import settings

HOST_ALIAS = "marquee"
CONNECT_SECONDS = 10
FAILED = 255  # ssh's own exit code
FOLDER_PREFIX = "genie-run-"


@dataclass(frozen=True)
class Account:
    """All that a login to a Marquee takes."""

    address: str
    port: int
    user: str
    key: str = field(repr=False)
    host_key: str = ""

    @property
    def id(self) -> str:
        whole = (self.address, self.port, self.user, self.key, self.host_key)
        return hashlib.sha256(repr(whole).encode()).hexdigest()[:12]

    def options(self, folder: Path, seconds: float = CONNECT_SECONDS) -> list[str]:
        """Write the two key files into a private folder, and return ssh's options for them."""
        (folder / "id").touch(0o600)
        (folder / "id").write_text(self.key)
        (folder / "known_hosts").write_text(self.host_key and f"{HOST_ALIAS} {self.host_key}\n")
        return [
            *("-F", "none", "-i", str(folder / "id")),
            f'-oUserKnownHostsFile="{folder}/known_hosts"',
            f"-oHostKeyAlias={HOST_ALIAS}",
            "-oGlobalKnownHostsFile=/dev/null",
            "-oStrictHostKeyChecking=yes",
            "-oIdentitiesOnly=yes",
            "-oIdentityAgent=none",
            "-oBatchMode=yes",
            f"-oConnectTimeout={max(1, round(seconds))}",
        ]


def private_key(text: str) -> str:
    """Return the key in the form that ssh wants, however it was pasted."""
    lines = [line.strip() for line in text.removeprefix("\ufeff").strip().splitlines()]
    key = "\n".join(lines) + "\n"
    if key.startswith(("ssh-", "ecdsa-", "sk-")) or "PUBLIC KEY" in key:
        raise FleetError("That is the public half of an SSH key. Give the private half.")
    try:
        if "OPENSSH" in key:
            serialization.load_ssh_private_key(key.encode(), None)
            return key
        return (
            serialization.load_pem_private_key(key.encode(), None)
            .private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.OpenSSH,
                serialization.NoEncryption(),
            )
            .decode()
        )
    except TypeError:
        raise FleetError("The SSH key has a passphrase. Give a key without one.") from None
    except (ValueError, UnsupportedAlgorithm):
        raise FleetError("The SSH key is not a private key in OpenSSH or PEM format.") from None


PrivateKey = Annotated[str, AfterValidator(lambda key: key and private_key(key))]


def new_key() -> str:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
    key = ed25519.Ed25519PrivateKey.generate()
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


def public_half(key: str) -> str:
    public = serialization.load_ssh_private_key(key.encode(), None).public_key()
    form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    return f"{public.public_bytes(*form).decode()} genie-fleet"


def secret_lines(key: str) -> list[str]:
    """List the lines to redact. The first lines of every such key are the same."""
    return [line for line in key.splitlines()[2:] if not line.startswith("-----")]


def host_key(text: str) -> str:
    key = " ".join(text.split()[:2])
    try:
        serialization.load_ssh_public_key(key.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise FleetError("A host key looks like `ssh-ed25519 AAAA...`.") from None
    return key


def fingerprint(key: str) -> str:
    digest = hashlib.sha256(base64.b64decode(key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def shown_host_key(account: Account) -> str:
    """Find out which host key the server shows, by one login that trusts any.

    ssh-keyscan would open five connections that never log in, and that gets an address blocked.
    Without a key, none is tried.
    """
    seconds = 5
    with (
        ssh_pace.turn(account.address, account.port, settings().ssh_pace_seconds) as tries,
        private_folder() as folder,
    ):
        time.sleep(tries.wait)
        # Of two values for an option, the first counts.
        options = ["-oStrictHostKeyChecking=accept-new", *account.options(folder, seconds)]
        options += [] if account.key else ["-oPubkeyAuthentication=no"]
        (folder / "known_hosts").write_text("")
        log_in(account, options, "true", seconds)
        tries.add("")
        shown = (folder / "known_hosts").read_text().partition(" ")[2]
    if not shown:
        message = f"No SSH server answers at {account.address}, port {account.port}."
        raise FleetError(message, "address")
    return host_key(shown)


def log_in(
    account: Account, options: Sequence[str], script: str, seconds: float
) -> subprocess.CompletedProcess[str]:
    where = ["-p", str(account.port), "-l", account.user, "--", account.address]
    command = ["ssh", *options, *where, remote_shell.command(script)]
    try:
        return run(command, seconds + 2 * CONNECT_SECONDS)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, FAILED, "", "The login timed out.")


def run(command: list[str], seconds: float, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Run ssh with none of our secrets in its environment, since a master outlives its job."""
    done = subprocess.run(
        command,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=seconds,
        cwd=ssh_pace.folder(),
        env={"PATH": os.environ["PATH"]},
    )
    done.stdout, done.stderr = remote_shell.own(done.stdout), remote_shell.own(done.stderr)
    return done


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    """Yield a folder for secrets. Its name says whose it is, in case that process dies."""
    # No digit after the dash: Ansible tries paths as Python literals, and would warn.
    with tempfile.TemporaryDirectory(prefix=f"{FOLDER_PREFIX}{os.getpid()}-_") as name:
        yield Path(name)
