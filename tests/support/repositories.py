"""Real restic repositories that open quickly.

restic stretches its password for half a second in every command. The cost is a number in the
repository's key file, so the same master key is stored again with the lowest one.
"""

import base64
import functools
import hashlib
import json
import os
import tempfile
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.poly1305 import Poly1305

from lab.shell import run


def create(folder, password):
    for name, content in _empty_repository(password).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@functools.cache
def _empty_repository(password):
    with tempfile.TemporaryDirectory() as folder:
        restic = ("restic", "--no-cache", f"--repo={folder}")
        environment = {"PATH": os.environ["PATH"], "RESTIC_PASSWORD": password}
        run(*restic, "init", env=environment)
        key = _key_file(password, run(*restic, "cat", "masterkey", env=environment).encode())
        config = Path(folder, "config").read_bytes()
    return {"config": config, f"keys/{hashlib.sha256(key).hexdigest()}": key}


def _key_file(password, master_key):
    """In restic's documented format: scrypt, AES-256-CTR and Poly1305-AES."""
    salt, nonce = os.urandom(64), os.urandom(16)
    stretched = hashlib.scrypt(password.encode(), salt=salt, n=2, r=1, p=1, dklen=64)
    sealed = _aes(stretched[:32], modes.CTR(nonce), master_key)
    tag = Poly1305.generate_tag(stretched[48:] + _aes(stretched[32:48], modes.ECB(), nonce), sealed)
    binary = {"salt": salt, "data": nonce + sealed + tag}
    encoded = {name: base64.b64encode(value).decode() for name, value in binary.items()}
    return json.dumps({"kdf": "scrypt", "N": 2, "r": 1, "p": 1, **encoded}).encode()


def _aes(key, mode, data):
    return Cipher(algorithms.AES(key), mode).encryptor().update(data)
