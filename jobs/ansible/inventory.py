"""A Marquee as Ansible sees it."""

import sys
from typing import Any

from fleet.store.marquees import Marquee


def host_variables(marquee: Marquee) -> dict[str, Any]:
    connection: dict[str, Any] = {
        "ansible_host": marquee.address,
        "ansible_port": marquee.ssh_port,
        "ansible_user": marquee.ssh_user,
        "ansible_python_interpreter": "python3",
    }
    if not marquee.address:
        connection = {
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "marquee_listen_address": "127.0.0.1",
        }
    return connection | {
        "marquee_root_domain": marquee.root_domain,
        "marquee_https_port": marquee.https_port,
        "marquee_probe_address": marquee.address_to_probe,
        "marquee_firewall": marquee.firewall,
        "marquee_private_allow": marquee.private_allow,
        "marquee_panel_upstream": unsafe(marquee.panel_upstream),
        "marquee_docker_repository": unsafe(marquee.docker_repository),
        "marquee_funded": marquee.funded,
        "marquee_root_docker": marquee.root_docker,
        "marquee_status": marquee.status,
        "marquee_infra_state": marquee.infra_state,
    }


def unsafe(text: str) -> dict[str, str]:
    """Mark a text in JSON so that Ansible never treats it as a template."""
    return {"__ansible_unsafe": text}
