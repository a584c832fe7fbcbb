"""The Docker config that holds one deploy's registry logins."""

import base64
import json
from collections.abc import Sequence
from urllib.parse import urlsplit

from fleet.agents.config import Registry


def render(registries: Sequence[Registry], default_index: str) -> str:
    """Render the config. The default registry's login goes under the URL from `docker info`."""
    index_host = urlsplit(default_index).netloc
    aliases = dict.fromkeys((index_host, index_host.partition(".")[2]), default_index)
    auths = {
        aliases.get(registry.host, registry.host): {
            "auth": base64.b64encode(f"{registry.username}:{registry.password}".encode()).decode()
        }
        for registry in registries
    }
    return json.dumps({"auths": auths})
