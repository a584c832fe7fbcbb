"""`make demo`: a control plane, one Marquee, one Genie and a finished task, until Ctrl-C."""

import contextlib
import json
import socket
import sys
from pathlib import Path

from lab import images
from lab.control_plane import ControlPlane
from lab.lab import Lab
from lab.services import github
from lab.services.model import ScriptedModel
from lab.shell import progress, run, succeeds, until_interrupted

AGENT = "Example (scripted model)"
EXAMPLE = Path(__file__).with_name("example")
GITHUB_PORT = 18480
LOCAL_HOME = Path.home() / ".local/share/genie-fleet-demo"


def demo() -> None:
    with until_interrupted() as wait, contextlib.ExitStack() as stack:
        local = succeeds("docker", "compose", "version") and succeeds("docker", "info")
        plane, repository = _on_local_docker(stack) if local else _on_a_lab_marquee(stack)
        if is_new := not json.loads(plane.ctl("agent", "ls", "--json")):
            _add_the_agent(plane, repository)
        agent = json.loads(plane.ctl("agent", "ls", "--json"))[0]["name"]
        with progress("Starting the Genie"):
            plane.ctl("start", agent, "--wait")
        if is_new:
            with progress("Running a first task"):
                plane.ctl(
                    "task", "run", agent, "-", "--wait", stdin=(EXAMPLE / "task.md").read_text()
                )
        genie = next(each for each in _genies(plane) if each["agent"] == agent)
        (plane.home / "ca.crt").write_text(plane.ctl("ca") + "\n")
        fate = (
            f"Ctrl-C stops it. Its data stays in Docker volumes and in {plane.home}."
            if local
            else "This Marquee is a throwaway with no route out: Ctrl-C removes it and its data."
        )
        print(
            f"\nPanel:  {plane.url}",
            f"Login:  admin / {plane.password}",
            f"Tasks:  {plane.url}/tasks (one is done, and ready for its pull request)",
            f"Genie:  {genie['url']}",
            f"        Its own password: {plane.ctl('password', agent)}",
            f"CA:     {plane.home / 'ca.crt'} (the panel says how to trust it)",
            "\nThe example Agent runs the real Claude Code against a scripted model and GitHub.",
            "The model echoes, and obeys `run the command: CMD` and `write the file NAME: TEXT`.",
            fate,
            sep="\n",
            flush=True,
        )
        wait()


def _add_the_agent(plane: ControlPlane, repository: str) -> None:
    plane.ctl("vault", "set", "example-git", stdin=github.TOKEN)
    plane.ctl(
        *("agent", "add", AGENT, "--provider", "claude-code", "--api-key-stdin"),
        *("--prompt-file", EXAMPLE / "prompt.md", "--skill", EXAMPLE / "SKILL.md"),
        *("--git-url", repository, "--git-forge", "github", "--link", "git_token=example-git"),
        *("--approval", "edits", "--check-command", "python3 -B -m doctest *.py"),
        stdin="made-up-key-for-the-scripted-model",
    )


def _serve_the_repository(stack: contextlib.ExitStack, home: Path, address: str) -> str:
    # On a fixed port, since the Agent keeps its URL until the next time.
    forge = stack.enter_context(github.ScriptedGitHub(home / "github", address, GITHUB_PORT))
    return forge.url + forge.repository("greetings", EXAMPLE / "repository")


def _on_a_lab_marquee(stack: contextlib.ExitStack) -> tuple[ControlPlane, str]:
    lab = stack.enter_context(Lab({"mq1": "plain"}, with_images=False))
    settings = {"model_url": lab.model.url}
    plane = stack.enter_context(ControlPlane(lab.folder / "home", settings, _port(8400)))
    plane.add_marquees(lab)
    return plane, _serve_the_repository(stack, plane.home, lab.gateway)


def _on_local_docker(stack: contextlib.ExitStack) -> tuple[ControlPlane, str]:
    # Docker Desktop offers the machine's loopback under a name. Elsewhere the bridge will do.
    desktop = sys.platform == "darwin" or "Desktop" in run(
        "docker", "info", "-f", "{{.OperatingSystem}}"
    )
    bridge = ("docker", "network", "inspect", "bridge", "-f", "{{(index .IPAM.Config 0).Gateway}}")
    address = "127.0.0.1" if desktop else run(*bridge).strip()
    from_inside = "host.docker.internal" if desktop else address
    url = stack.enter_context(ScriptedModel(address)).url.replace(address, from_inside)
    plane = stack.enter_context(ControlPlane(LOCAL_HOME, {"model_url": url}, _port(8400)))
    plane.offer_images(images.archives())
    # A demo has no business in this machine's firewall. The gateway may reach its Git host.
    unguarded = ("--no-firewall", "--private-allow", f"{from_inside}:{GITHUB_PORT}")
    stack.callback(_stop_local, plane)
    with progress("Setting up Traefik on the local Docker"):
        if json.loads(plane.ctl("marquee", "ls", "--json")):
            plane.ctl("marquee", "set", "local", *unguarded)
            plane.ctl("marquee", "setup", "local", "--wait")
        else:
            domain = ("--root-domain", "genies.localhost", "--https-port", str(_port(8443)))
            plane.ctl("marquee", "add", "local", *domain, *unguarded, "--wait")
    return plane, _serve_the_repository(stack, plane.home, address).replace(address, from_inside)


def _stop_local(plane: ControlPlane) -> None:
    with progress("Stopping the Genies"):
        for genie in _genies(plane):
            if genie["marquee"] == "local":
                plane.ctl("stop", genie["agent"], "--on", "local", "--wait")
    # Unless a project that the demo does not know still depends on it.
    if not run("docker", "ps", "--quiet", "--filter", "label=genie-fleet.chat"):
        succeeds("docker", "rm", "--force", "genie-gateway")
        run("docker", "compose", "--project-name", "fleet-edge", "down")


def _genies(plane: ControlPlane) -> list[dict[str, str]]:
    return list(json.loads(plane.ctl("ls", "--json")))


def _port(preferred: int) -> int:
    for port in range(preferred, preferred + 40):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    return preferred
