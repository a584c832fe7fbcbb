import subprocess

import pytest

from fleet.errors import FleetError
from fleet.marquees import ssh


def generate(folder, *options):
    path = folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-N", "", *options, "-f", path], check=True)
    return path.read_text(), path.with_suffix(".pub").read_text()


@pytest.mark.parametrize("kind", [("-t", "ed25519"), ("-t", "ecdsa", "-m", "PEM")])
@pytest.mark.parametrize(
    "paste", [str.strip, lambda key: key.replace("\n", "\r\n"), lambda key: f"\ufeff\n  {key}\n\n"]
)
def test_a_key_works_however_it_was_pasted(tmp_path, kind, paste):
    private, public = generate(tmp_path, *kind)

    (tmp_path / "key").write_text(ssh.private_key(paste(private)))

    derived = subprocess.check_output(["ssh-keygen", "-y", "-f", tmp_path / "key"], text=True)
    assert derived.split()[:2] == public.split()[:2]


@pytest.mark.parametrize("kind", [("-t", "ed25519"), ("-t", "ecdsa", "-m", "PEM")])
def test_a_passphrase_and_the_public_half_are_refused_by_name(tmp_path, kind):
    private, public = generate(tmp_path, *kind, "-N", "a passphrase")

    with pytest.raises(FleetError, match="has a passphrase"):
        ssh.private_key(private)
    with pytest.raises(FleetError, match="public half"):
        ssh.private_key(public)


def test_a_fingerprint_is_the_one_that_ssh_shows(tmp_path):
    _, public = generate(tmp_path, "-t", "ed25519")
    shown = subprocess.check_output(["ssh-keygen", "-lf", tmp_path / "key.pub"], text=True)
    assert ssh.fingerprint(public) == shown.split()[1]
