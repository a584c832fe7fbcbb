"""What runs without the workers: playbooks and image builds."""

import json
import os
import subprocess
import sys
from pathlib import Path

import click

from fleet import assets
from fleet.agents.providers import PROVIDERS, provider_named
from fleet.errors import FleetError
from fleet.marquees import images
from fleet.settings import settings
from fleet.store import marquees
from fleet.store.db import transaction
from geniectl import client
from jobs.ansible import inventory as marquee_inventory

BY_HAND = (
    "check",
    "provision",
    "order",
    "deploy",
    "stop",
    "purge",
    "backup",
    "restore",
    "move",
    "inspect",
    "repair",
    "maintain",
)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", type=click.Choice(BY_HAND))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def playbook(name: str, arguments: tuple[str, ...]) -> None:
    """Run ansible-playbook with this installation's playbook, roles and plugins."""
    program = Path(sys.executable).with_name("ansible-playbook")
    environment = os.environ | {
        "ANSIBLE_CONFIG": str(assets.ANSIBLE_CONFIG),
        "PATH": f"{os.environ['PATH']}{os.pathsep}{program.parent}",
    }
    os.execve(program, [str(program), f"{assets.PLAYBOOKS}/{name}.yml", *arguments], environment)


@click.command()
def share() -> None:
    """Print the folder that holds the playbooks and the example inventory."""
    click.echo(assets.ROOT)


@click.command()
def inventory() -> None:
    """Print the panel's Marquees as an Ansible inventory. It holds no secret."""
    client.local_actor()
    with transaction() as db:
        hosts = {each.name: marquee_inventory.host_variables(each) for each in marquees.every(db)}
    click.echo(json.dumps({"marquees": {"hosts": list(hosts)}, "_meta": {"hostvars": hosts}}))


@click.command("build-image")
@click.argument("providers", nargs=-1)
def build_image(providers: tuple[str, ...]) -> None:
    """Build runtime images (by default all) with this machine's Docker, for setups to send."""
    settings().images_dir.mkdir(parents=True, exist_ok=True)
    for provider in [provider_named(name) for name in providers or PROVIDERS]:
        archive = settings().images_dir / f"{provider.name}.tar"
        draft = archive.with_suffix(".draft")
        try:
            subprocess.run(images.build_command(provider, settings().base_image), check=True)
            subprocess.run(["docker", "save", "-o", draft, provider.image], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise FleetError(f"Docker could not build {provider.image}: {error}") from None
        click.echo(draft.replace(archive))


COMMANDS = (playbook, share, inventory, build_image)
