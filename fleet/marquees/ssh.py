"""SSH keys, and connections that trust one pinned host key and nothing of the local user's."""

import base64
import hashlib
import socket
import subprocess
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from fleet.errors import FleetError
from fleet.settings import settings
from fleet.support import web

HOST_ALIAS = "marquee"
CONNECT_SECONDS = 10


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


def scan_host_key(address: str, port: int) -> str:
    command = ["ssh-keyscan", "-T", "5", "-p", str(port), "--", address]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
    keys = [line.partition(" ")[2] for line in lines if not line.startswith("#")]
    if not keys:
        raise FleetError(f"No SSH server answers at {address}, port {port}.", "address")
    return host_key(min(keys, key=lambda key: not key.startswith("ssh-ed25519")))


def answers(address: str, port: int) -> bool:
    """Whether a server greets there. No login is tried."""

    def greeting() -> bytes:
        with socket.create_connection((address, port), settings().probe_seconds) as connection:
            return connection.recv(64)

    try:
        return bool(web.within(2 * settings().probe_seconds, greeting))
    except OSError:
        return False


def fingerprint(key: str) -> str:
    digest = hashlib.sha256(base64.b64decode(key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def options(folder: Path, key: str, pinned_host_key: str) -> list[str]:
    """Writes the two key files into a private folder and returns ssh's options for them."""
    (folder / "id").touch(0o600)
    (folder / "id").write_text(key)
    (folder / "known_hosts").write_text(f"{HOST_ALIAS} {pinned_host_key}\n")
    return [
        *("-F", "none", "-i", str(folder / "id")),
        f'-oUserKnownHostsFile="{folder}/known_hosts"',
        f"-oHostKeyAlias={HOST_ALIAS}",
        "-oGlobalKnownHostsFile=/dev/null",
        "-oStrictHostKeyChecking=yes",
        "-oIdentitiesOnly=yes",
        "-oIdentityAgent=none",
        "-oBatchMode=yes",
        f"-oConnectTimeout={CONNECT_SECONDS}",
    ]
