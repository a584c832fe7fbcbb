"""`geniectl init`."""

import contextlib
import itertools
import sys
from pathlib import Path
from typing import Any

import click

from fleet.agents import config as agent_config
from fleet.agents.providers import PROVIDERS
from fleet.errors import FleetError, NotFoundError
from fleet.marquees import ssh
from fleet.store import agents, marquees
from fleet.store.agents import Agent
from fleet.store.db import transaction
from fleet.store.marquees import Marquee
from geniectl import client, options, output, setting_options, waiting
from geniectl.client import call
from geniectl.commands.marquees import OPTIONS as OF_THE_MARQUEE
from geniectl.init import control_plane
from geniectl.init.checks import Checks

OF_THE_AGENT = [
    agent_config.SETTINGS[name] for name in ("provider", "api_key", "route", "model", "model_url")
]
Fields = dict[str, Any]


@click.command()
@click.option(
    "--name", default="assistant", show_default=True, type=options.TEXT, help="The Agent's."
)
@click.option("--marquee", type=options.TEXT, help="A name for the server. By default: mq1.")
@setting_options.of([*OF_THE_AGENT, *OF_THE_MARQUEE])
@options.as_json
def init(name: str, marquee: str | None, **typed: Any) -> None:
    """Take a bare server to a running Genie. It is safe to run again.

    It asks for the host, the domain, the provider and the key, unless they are given, and checks
    them all before it changes anything. It starts the control plane if none is running.
    Certificates come from Let's Encrypt, unless --tls says otherwise.
    """
    client.local_actor()
    _ask(typed, "address", "The server's address")
    known, agent, taken = None, None, set[str]()
    if control_plane.has_run_before():
        _have_a_control_plane()  # it knows the host key to trust
        known, agent, taken = _find(typed, name)
    server = _of_the_server(typed, marquee, known, taken)
    wanted = _of_the_agent(typed, name, agent)

    checks = _check(known, server, agent, wanted)
    if checks.lacks_only_compose and (repository := _offer_dockers_repository()):
        server |= {"docker_repository": repository, "host_key": checks.host_key}
        checks = _check(known, server, agent, wanted)
    output.note("\n".join(checks.remarks))
    if checks.problems:
        raise FleetError("\n- ".join(["Nothing was changed. Mend these first:", *checks.problems]))

    _have_a_control_plane()
    on = _set_up(known, server | {"host_key": checks.host_key}, wanted["provider"])
    _start(agent, wanted, on)


def _ask(typed: Fields, name: str, question: str, **how: Any) -> None:
    if typed[name] is not None:
        return
    if not sys.stdin.isatty():
        setting = {each.name: each for each in (*OF_THE_AGENT, *OF_THE_MARQUEE)}[name]
        raise click.UsageError(f"Missing option '{setting_options.flag(setting)}'.")
    typed[name] = click.prompt(question, err=True, **how)


def _have_a_control_plane() -> None:
    if not control_plane.is_running():
        output.note("==> Starting the control plane")
        control_plane.start()


def _find(typed: Fields, name: str) -> tuple[Marquee | None, Agent | None, set[str]]:
    """Find what an earlier run made, and the names that Marquees have."""
    agent, address = None, typed["address"].strip().lower()
    with transaction() as db:
        every = marquees.every(db)
        with contextlib.suppress(NotFoundError):
            agent = agents.named(db, name)
    there = [
        each
        for each in every
        if each.address.lower() == address and typed["ssh_port"] in (None, str(each.ssh_port))
    ]
    if there[1:]:
        raise FleetError("Several Marquees have that address. Say which, with --ssh-port.")
    return next(iter(there), None), agent, {each.name.lower() for each in every}


def _of_the_server(
    typed: Fields, name: str | None, known: Marquee | None, taken: set[str]
) -> Fields:
    """Collect what was given. What a known Marquee has is not asked for again."""
    if known:
        return options.given(name=name) | setting_options.values(OF_THE_MARQUEE, typed)
    _ask(typed, "ssh_user", "Its SSH user, with sudo", default="root")
    _ask(typed, "ssh_key", "Its private key", default="~/.ssh/id_ed25519", type=options.FILE)
    _ask(typed, "root_domain", "The domain whose *. record leads to it (genies.example.com)")
    typed["ssh_key"] = Path(typed["ssh_key"]).expanduser()
    free = next(f"mq{n}" for n in itertools.count(1) if f"mq{n}" not in taken)
    is_public = not typed["root_domain"].strip().lower().endswith(".localhost")
    usual = {"name": name or free, "tls": "per-name" if is_public else "private-ca"}
    return usual | setting_options.values(OF_THE_MARQUEE, typed)


def _of_the_agent(typed: Fields, name: str, agent: Agent | None) -> Fields:
    if agent and typed["provider"] not in (None, agent.provider):
        raise FleetError(f"The Agent {agent.name} uses {agent.provider}. Give another --name.")
    if agent:
        typed["provider"] = agent.provider
    _ask(typed, "provider", "The coding CLI", default="claude-code", type=click.Choice(PROVIDERS))
    if not agent or agent.current_status != "authenticated":
        typed["api_key"] = True  # it is asked for, or read from standard input
    return {"name": agent.name if agent else name} | setting_options.values(OF_THE_AGENT, typed)


def _check(known: Marquee | None, server: Fields, agent: Agent | None, wanted: Fields) -> Checks:
    output.note("==> Checking")
    checks = Checks()
    checks.of_this_machine()
    checks.of_agent((dict(agent.config()) if agent else {}) | wanted)
    checks.of_marquee((dict(known.config()) if known else {}) | server)
    return checks


def _offer_dockers_repository() -> str:
    question = "This release has no Compose v2. Add Docker's own apt repository to the server?"
    if not (sys.stdin.isatty() and click.confirm(question, default=True, err=True)):
        return ""
    return str(click.prompt("Its address, from Docker's install page", err=True))


def _set_up(known: Marquee | None, server: Fields, provider: str) -> str:
    """Have the Marquee ready, with the provider's image, and return its name."""
    if known:
        marquee = call("change_marquee", marquee=known.name, config=server)
        has_image = any(each["provider"] == provider for each in marquee["images"])
        if not has_image:
            call("get_images", marquee=marquee["name"], providers=[provider])
        elif marquee["setup"] != "ready":
            call("set_up_marquee", marquee=marquee["name"])
    else:
        output.note(f"Trusting the host key {ssh.fingerprint(server['host_key'])}")
        marquee = call("add_marquee", config=server, providers=[provider])
    output.note(f"==> Setting up {marquee['name']}")
    waiting.for_setup(marquee["name"], provider)
    return str(marquee["name"])


def _start(agent: Agent | None, wanted: Fields, marquee: str) -> None:
    name = wanted["name"]
    output.note(f"==> Starting {name}")
    if agent:
        call("change_agent", agent=agent.id, change={"config": wanted})
    else:
        call("add_agent", change={"config": wanted})
    genie = waiting.for_genie(call("start_genie", agent=name, marquee=marquee))
    output.note(genie["detail"])
    output.note(f"{name} runs. Open it in the panel, or with its `geniectl password` at:")
    output.result(genie, genie["url"])


COMMANDS = (init,)
