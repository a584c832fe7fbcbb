"""Look at, and meddle with, a lab Marquee."""

import contextlib
import functools
import json
import subprocess
from pathlib import Path

from fleet.agents.providers import PROVIDERS
from lab.marquee import CLEAN_ENV, enter
from lab.shell import wait_for

STATE = "/home/deploy/.genie-fleet"
# The runtime image with `cat` for a CLI, for tests that are not about the CLI. It spares the CPU.
LIGHT = "genie-light:test"
REGISTRY = "127.0.0.1:5000"
REGISTRY_LOGIN = {"host": REGISTRY, "username": "puller", "password": "registry-canary-{{ 7*7 }}$x"}
PRIVATE_IMAGE = f"{REGISTRY}/private/genie:1"


class Host:
    def __init__(self, machine):
        self.machine = machine
        self.name = machine.name
        self.sh = machine.sh

    def containers(self, where="label=genie-fleet.chat"):
        return sorted(self.sh(f"docker ps -a --filter {where} --format '{{{{.Names}}}}'").split())

    def networks(self):
        listing = self.sh("docker network ls --format '{{.Name}}'").split()
        return sorted(set(listing) - {"bridge", "host", "none", "genie-0-edge", "genie-1-logins"})

    def volumes(self):
        return sorted(self.sh("docker volume ls -q").split())

    def projects(self):
        return self.sh(f"ls {STATE}/projects 2>/dev/null || true").split()

    def inspect(self, container):
        return json.loads(self.sh(f"docker inspect {container}"))[0]

    def stored(self, agent_id, path="workspace/note"):
        """A file on the data volume, or None."""
        file = f"/var/lib/docker/volumes/genie-{agent_id}-data/_data/{path}"
        return self.sh(f"cat {file} 2>/dev/null || true") or None

    def pids(self, pattern):
        return self.sh(f"pgrep -u deploy -f '{pattern}' || true").split()

    @contextlib.contextmanager
    def running(self, *command):
        """Runs until the block ends. The command must end when its stdin does."""
        with subprocess.Popen(
            [*enter(self.machine.init_pid), *command],
            env=CLEAN_ENV,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            assert process.stdout.readline() == b"ready\n"
            yield

    def holding_the_lock(self, agent_id):
        script = f"mkdir -p {STATE}/locks; flock {STATE}/locks/{agent_id} sh -c 'echo ready; cat'"
        return self.running("runuser", "-u", "deploy", "--", "sh", "-c", script)

    def stalling_registry(self):
        listen = "s = socket.create_server(('127.0.0.1', 5001)); print('ready', flush=True)"
        return self.running("python3", "-c", f"import socket, sys; {listen}; sys.stdin.read()")

    @contextlib.contextmanager
    def without_ssh(self):
        self.sh("iptables -I INPUT -p tcp --dport 22 -j REJECT --reject-with tcp-reset")
        try:
            yield
        finally:
            self.sh("iptables -D INPUT -p tcp --dport 22 -j REJECT --reject-with tcp-reset")

    @contextlib.contextmanager
    def cut_off(self):
        self.machine.set_link(up=False)
        try:
            yield
        finally:
            self.machine.set_link(up=True)

    @contextlib.contextmanager
    def without_docker(self):
        self.machine.stop_docker()
        try:
            yield
        finally:
            self.machine.start_docker()

    def forget_penalties(self):
        """Restart sshd, so that one test's wrong keys do not get the next test blocked."""
        self.sh("""pid=$(cat /run/sshd.pid); rm /run/sshd.pid; kill -HUP $pid
                   until [ -s /run/sshd.pid ]; do sleep 0.01; done""")

    def recreate_traefik(self):
        self.sh(f"docker compose -f {STATE}/edge/compose.yml up -d --force-recreate")

    def image_with(self, tag, command, script):
        """The runtime image, with a script in place of one of its commands."""
        self.sh("cat >/tmp/script; chmod 755 /tmp/script", stdin=script)
        self.sh(f"""docker create --name draft {PROVIDERS["claude-code"].image}
                    docker cp /tmp/script draft:/usr/local/sbin/{command}
                    docker commit draft {tag} && docker rm draft""")
        return tag

    def light_image(self):
        return self.image_with(LIGHT, "claude", "#!/bin/sh\nexec cat")

    @functools.cache  # noqa: B019 - a host lives as long as the test run
    def tiny_image(self, name="plain", *variables):
        if name != "plain":
            changes = " ".join(f"--change 'ENV {variable}'" for variable in variables)
            self.sh(f"""docker create --name tiny {self.tiny_image()}
                        docker commit {changes} tiny tiny:{name} && docker rm tiny""")
            return f"tiny:{name}"
        program = Path(__file__).with_name("tiny_genie.py").read_text()
        self.sh("cat >/tiny.py; chmod 755 /tiny.py", stdin=f"#!/usr/bin/python3\n{program}")
        self.sh("""
            libraries=$(ldd /usr/bin/python3 /usr/bin/seq | grep -o '/[^ :]*\\.so[^ :]*' | sort -u)
            tar -ch --transform 's,^usr/bin/true$,usr/bin/curl,;s,^tiny.py$,usr/bin/genie,' \
                --exclude 'config-*' \
                /tiny.py /usr/bin/python3 /usr/bin/true /bin/sh /usr/bin/seq \
                /usr/lib/python3.* $libraries |
              docker import --change 'CMD ["/usr/bin/genie"]' - tiny:plain""")
        return "tiny:plain"

    def serve_private_image(self):
        """From Debian's docker-registry, behind a password. The host keeps no copy."""
        if self.sh("pgrep -x docker-registry || true"):
            return
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": "/var/lib/docker-registry"}},
            "http": {"addr": REGISTRY},
            "auth": {"htpasswd": {"realm": "lab", "path": "/etc/htpasswd"}},
        }
        password = REGISTRY_LOGIN["password"]
        self.sh("htpasswd -Bci /etc/htpasswd puller", stdin=password)
        self.sh("cat >/etc/registry.yml", stdin=json.dumps(config))
        self.sh("setsid --fork docker-registry serve /etc/registry.yml >/dev/null 2>&1 </dev/null")
        wait_for(lambda: self.sh("ss -Hltn sport = 5000"), "the registry")
        docker = "docker --config /tmp/pusher"
        self.sh(f"{docker} login -u puller --password-stdin {REGISTRY}", stdin=password)
        self.sh(f"""docker tag {self.tiny_image()} {PRIVATE_IMAGE}
                    {docker} push {PRIVATE_IMAGE} && docker rmi {PRIVATE_IMAGE}""")

    def wipe(self):
        # Each docker command costs CPU, so it runs only where there is something to remove.
        self.sh(f"""
            pkill -u deploy -f 'python3 -I -S -|docker.* (pull|compose)' || true
            containers=$(docker ps -a --format '{{{{.Names}}}} {{{{.State}}}}')
            echo "$containers" | cut -d' ' -f1 | grep -Evx 'genie-(traefik|docker-proxy|gateway)' \
                 | xargs -r docker rm -f
            find /var/lib/docker/volumes -mindepth 1 -maxdepth 1 -type d -printf '%f\\n' \
                 | xargs -r docker volume rm -f
            [ ! -e /etc/registry.yml ] || docker rmi {PRIVATE_IMAGE} || true
            rm -rf {STATE}/projects/* {STATE}/sockets/* {STATE}/gateway/chats {STATE}/incomplete
            rm -f {STATE}/volumes/* {STATE}/edge/dynamic/route-*
            if [ "$(ip -brief link show type bridge | grep -Ec "^(br|genie)-")" != 2 ]; then
                networks=$(docker network ls --filter type=custom --format '{{{{.Name}}}}')
                for network in $networks; do
                    case $network in genie-0-edge | genie-1-logins) continue ;; esac
                    docker network disconnect -f $network genie-traefik || true
                    docker network rm $network
                done
            fi
            echo "$containers" | grep -qx 'genie-traefik running' \
                 || docker unpause genie-traefik || docker start genie-traefik""")
