import contextlib
import ipaddress
import json
import ssl
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from cryptography import x509

from fleet.marquees import ssh
from fleet.tls import certificates
from lab.control_plane import ControlPlane, init_options
from lab.services import apt
from lab.services.model import PREFIX, WRONG_KEY
from lab.shell import run
from tests.support.geniectl import run_process
from tests.support.host import STATE
from tests.support.records import API_KEY
from tests.support.servers import serving
from tests.support.terminals import converse

POSE_AS_DEBIAN_12 = "sed -i '/^VERSION_ID/s/13/12/' /usr/lib/os-release"


@pytest.fixture
def plane(fleet, tmp_path):
    """A machine on which no control plane has ever run."""
    plane = ControlPlane(fleet.lab.folder / tmp_path.name[-20:], fleet.model.settings)
    plane.configure(ssh_pace_seconds=3)
    plane.home.mkdir(mode=0o711)
    plane.offer_images(fleet.lab.archives)
    yield plane
    plane.stop_the_one_in_the_background()


def init(plane, *options, key=API_KEY):
    return run_process(plane.environment, "init", *options, stdin=key)


def test_every_problem_is_named_with_its_fix_and_nothing_changes(fleet, plane, tmp_path):
    with fleet.spare("bare") as host:
        options = init_options(host.machine, fleet.lab.ssh_key)
        host.sh(f"rm /etc/sudoers.d/deploy; {POSE_AS_DEBIAN_12}")

        done = init(plane, *options, "--https-port", "22", key=f"made-up-{WRONG_KEY}")

        problems = dict(
            line[2:].split(": ", 1) for line in done.stderr.splitlines() if line[0] == "-"
        )
        assert (done.returncode, [*problems]) == (1, ["API key", "sudo", "Compose", "Port 22"])
        assert "NOPASSWD" in problems["sudo"] and "--docker-repository" in problems["Compose"]
        assert WRONG_KEY not in done.stderr

        (tmp_path / "key").write_text(ssh.new_key())
        said = init(plane, *options, "--ssh-key-file", tmp_path / "key", "--provider", "hal").stderr
        assert "authorized_keys" in said and "claude-code" in said
        assert "Missing option '--ssh-user'" in init(plane, "--address", "127.0.0.1").stderr
        assert host.sh(f"ls -d {STATE} /usr/bin/docker 2>/dev/null || true") == ""
    assert not (plane.home / "keys").exists()


@pytest.mark.long
def test_a_bare_server_gets_a_genie_that_answers_and_a_second_run_changes_nothing(fleet, plane):
    def history():
        return [
            (each["playbook"], each["result"]) for each in json.loads(plane.ctl("runs", "--json"))
        ]

    with fleet.spare("bare") as host, apt.mirror_for(host.machine):
        options = init_options(host.machine, fleet.lab.ssh_key)

        first = init(plane, *options, key=f"\ufeff{API_KEY}\r\n")

        assert first.stdout == f"https://aladdin.spare.localhost:{host.machine.https_port}\n", (
            first.stderr
        )
        assert ssh.fingerprint(host.machine.host_key) in first.stderr
        assert "Login: admin / " in first.stderr and "Login" not in plane.log.read_text()
        assert plane.ctl("ask", "assistant", "Hello") == f"{PREFIX} Hello"
        assert fleet.model.asked("Hello").api_key == API_KEY
        assert history() == [("deploy", "ok"), ("provision", "ok")]

        assert init(plane, *options).stdout == first.stdout
        plane.stop_the_one_in_the_background()
        assert init(plane, "--address", host.machine.address, key="").stdout == first.stdout
        assert history() == [("deploy", "ok"), ("provision", "ok")]

        plane.ctl("agent", "revoke", "assistant", "--wait")
        assert "API key on standard input is empty" in init(plane, *options, key="").stderr
        assert init(plane, *options).stdout == first.stdout
        assert "Give another --name" in init(plane, *options, "--provider", "gemini").stderr
        assert "jafar" in init(plane, *options, "--name", "second").stdout
        # It never trusts a second key for a host that it knows.
        host.sh("rm /etc/ssh/ssh_host_*; ssh-keygen -A; kill -HUP $(cat /run/sshd.pid)")
        assert "host key is not the trusted one" in init(plane, *options).stderr


@contextlib.contextmanager
def dockers_repository(host, folder):
    """Laid out, signed and served as Docker's is. It has Debian's Compose under Docker's name."""
    [debians] = host.machine.root.with_name("packages").glob("docker-compose_*")
    run("dpkg-deb", "--raw-extract", debians, folder / "package")
    control = "Package: docker-compose-plugin\nVersion: 2.26.1\nArchitecture: all\n"
    (folder / "package/DEBIAN/control").write_text(f"{control}Maintainer: lab\nDescription: x\n")
    site = folder / "site"
    lists = f"stable/binary-{host.sh('dpkg --print-architecture')}"
    (site / "dists/trixie" / lists).mkdir(parents=True)
    run("dpkg-deb", "-Znone", "--build", folder / "package", site / "plugin.deb")
    (site / "dists/trixie" / lists / "Packages").write_text(apt.index_entry(site / "plugin.deb"))
    sign = f"""export GNUPGHOME=$(mktemp -d); trap 'gpgconf --kill all; rm -r $GNUPGHOME' EXIT
        gpg --batch --passphrase '' --quick-generate-key lab@lab.test rsa2048 sign never
        gpg --armor --export >../../gpg
        list={lists}/Packages form='Suite: trixie\\nDate: %s\\nSHA256:\\n %s %s %s\\n'
        printf "$form" "$(date -Ru)" \\
            $(sha256sum $list | cut -c-64) $(wc -c <$list) $list | gpg --clearsign >InRelease"""
    run("sh", "-ec", sign, cwd=site / "dists/trixie")

    address, ca = host.machine.gateway, certificates.new_ca("lab")
    pair = certificates.issue(ca, x509.IPAddress(ipaddress.ip_address(address)))
    (folder / "pair.pem").write_text(pair.certificate + pair.key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "pair.pem")
    host.sh("cat >/usr/local/share/ca-certificates/lab.crt; update-ca-certificates", ca.certificate)

    def handler(request, *more):
        with context.wrap_socket(request, server_side=True) as secured:
            partial(SimpleHTTPRequestHandler, directory=site)(secured, *more)
            secured.unwrap()  # or apt takes the answer for cut off

    with serving(handler, address) as server:
        yield f"https://{address}:{server.port}"


@pytest.mark.long
def test_it_asks_for_what_is_missing_and_offers_dockers_repository(fleet, plane, tmp_path):
    with (
        fleet.spare("bare") as host,
        apt.mirror_for(host.machine, without=["docker-compose"]),
        dockers_repository(host, tmp_path) as url,
    ):
        machine = host.machine
        host.sh(f"{POSE_AS_DEBIAN_12}; cp -r /home/deploy/.ssh /root")
        lab_only = ["--https-port", str(machine.https_port), "--probe-address", machine.address]
        answers = {
            "server's address": machine.address,
            "SSH user": "",
            "private key": fleet.lab.ssh_key,
            "domain": machine.root_domain,
            "coding CLI": "",
            "API key": API_KEY,
            "Add Docker's own apt repository": "y",
            "Its address": f"{url}/mistyped",
        }

        code, said = converse([plane.geniectl, "init", *lab_only], plane.environment, answers)

        assert (code, "is no apt repository" in said, API_KEY in said) == (1, True, False), said
        assert host.sh("ls /etc/apt/sources.list.d") == ""

        again = init(
            plane,
            "--address",
            machine.address,
            "--provider",
            "claude-code",
            "--docker-repository",
            url,
        )

        assert again.stdout.startswith("https://aladdin."), again.stderr
        assert "install ok" in host.sh("dpkg --status docker-compose-plugin")
