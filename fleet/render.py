"""The Compose file and the Docker config of one deploy."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import yaml

from fleet import slots
from fleet.agent_config import Registry
from fleet.genie_file import VOLUMES, GenieFile
from fleet.target import Target

MOUNT_POINTS = ("/data", "/data/home/.npm", "/data/home/.cache")
DOCKER_HOST = "unix:///run/docker/docker.sock"
FULL_SOCKET = "/var/run/docker.sock:/run/docker/docker.sock"


@dataclass(frozen=True)
class HostFacts:
    cpus: int
    docker_major: int
    subnet_range: str
    socket_group: int
    per_name: bool = False  # each router orders a certificate of its own
    root_docker: bool = False


def compose(genie: GenieFile, target: Target, host: HostFacts) -> str:
    """These bytes are stored on the chat, so they hold no secret and no free text."""
    router = f"traefik.http.routers.{target.project}"
    service = {
        "image": genie.image_name,
        "container_name": target.container,
        "hostname": slots.NAMES[genie.slot],
        "pull_policy": "never",
        "restart": "on-failure:10",
        "stop_grace_period": "5s",
        "user": "1000:1000",
        "group_add": [str(host.socket_group)] if host.root_docker else [],
        "environment": {"DOCKER_HOST": DOCKER_HOST},
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges:true"],
        "cpus": min(genie.cpus, host.cpus),
        "mem_limit": f"{genie.memory_mb}m",
        "pids_limit": genie.processes,
        "logging": {"driver": "json-file", "options": {"max-size": "10m", "max-file": "3"}},
        "healthcheck": _health_check(host),
        "volumes": [
            "./genie:/genie:ro",
            FULL_SOCKET
            if host.root_docker
            else f"../../../../sockets/{target.chat}:/run/docker:ro",
            *(f"{volume}:{path}" for volume, path in zip(VOLUMES, MOUNT_POINTS, strict=True)),
        ],
        "labels": {
            **target.labels,
            "traefik.enable": "true",
            "traefik.docker.network": target.network,
            f"{router}.rule": f"Host(`{target.host_name}`)",
            f"{router}.tls": "true",
            **({f"{router}.tls.certresolver": "acme"} if host.per_name else {}),
            f"traefik.http.services.{target.project}.loadbalancer.server.port": "3000",
        },
    }
    network = {
        "name": target.network,
        "labels": target.labels,
        "ipam": {"config": [{"subnet": slots.subnet(host.subnet_range, genie.slot)}]},
    }
    # External, so that no Compose command can delete them.
    volumes = {
        volume: {"external": True, "name": name}
        for volume, name in zip(VOLUMES, target.volumes, strict=True)
    }
    document = {"services": {"genie": service}, "networks": {"default": network}}
    return yaml.safe_dump(document | {"volumes": volumes}, sort_keys=False)


def _health_check(host: HostFacts) -> dict[str, Any]:
    # It waits a little for a server that is starting, since each further check costs an exec.
    ask = "curl --fail --silent --noproxy '*' http://127.0.0.1:3000/api/health"
    # Not by curl, whose every start would take the CPU from that server.
    wait = "for try in {1..100}; do true </dev/tcp/127.0.0.1/3000 && exit; sleep 0.02; done"
    probe = f"bash -c '{wait}' 2>/dev/null; {ask} || exit 1"
    check = {"test": ["CMD-SHELL", probe], "timeout": "10s", "retries": 5, "start_period": "2m"}
    # Traefik routes only after the first pass, and only Docker 25 can check faster at first.
    if host.docker_major >= 25:
        return check | {"interval": "30s", "start_interval": "100ms"}
    return check | {"interval": "3s"}


def docker_config(registries: Sequence[Registry], default_index: str) -> str:
    """Docker files its default registry's login under the index URL that `docker info` gives."""
    index_host = urlsplit(default_index).netloc
    aliases = dict.fromkeys((index_host, index_host.partition(".")[2]), default_index)
    auths = {
        aliases.get(registry.host, registry.host): {
            "auth": base64.b64encode(f"{registry.username}:{registry.password}".encode()).decode()
        }
        for registry in registries
    }
    return json.dumps({"auths": auths})
