"""The Compose file and the Docker config of one deploy."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import yaml

from fleet.agents.config import Registry
from fleet.deploy.genie_file import VOLUMES, GenieFile
from fleet.genies import slots
from fleet.genies.target import Target

MOUNT_POINTS = ("/data", "/data/home/.npm", "/data/home/.cache")
DOCKER_HOST = "unix:///run/docker/docker.sock"
FULL_SOCKET = "/var/run/docker.sock:/run/docker/docker.sock"
_ASK = "curl --fail --silent --noproxy '*' http://127.0.0.1:3000/api/health"
# For `docker ps`, and as a hint to Playguard. It decides no route.
HEALTH_CHECK = {
    "test": ["CMD-SHELL", f"{_ASK} || exit 1"],
    "interval": "30s",
    "timeout": "10s",
    "retries": 5,
    "start_period": "2m",
}


@dataclass(frozen=True)
class HostFacts:
    cpus: int
    subnet_range: str
    socket_group: int
    root_docker: bool = False


def compose(genie: GenieFile, target: Target, host: HostFacts) -> str:
    """These bytes are stored on the chat, so they hold no secret and no free text."""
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
        "healthcheck": HEALTH_CHECK,
        "volumes": [
            "./genie:/genie:ro",
            FULL_SOCKET
            if host.root_docker
            else f"../../../../sockets/{target.chat}:/run/docker:ro",
            *(f"{volume}:{path}" for volume, path in zip(VOLUMES, MOUNT_POINTS, strict=True)),
        ],
        "labels": target.labels | {"genie-fleet.host-name": target.host_name},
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


def docker_config(registries: Sequence[Registry], default_index: str) -> str:
    """Render the registry logins as a Docker config.

    Docker files its default registry's login under the index URL that `docker info` gives.
    """
    index_host = urlsplit(default_index).netloc
    aliases = dict.fromkeys((index_host, index_host.partition(".")[2]), default_index)
    auths = {
        aliases.get(registry.host, registry.host): {
            "auth": base64.b64encode(f"{registry.username}:{registry.password}".encode()).decode()
        }
        for registry in registries
    }
    return json.dumps({"auths": auths})
