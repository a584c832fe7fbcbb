"""Environment variables, as people type them."""

from fleet.errors import FleetError


def env_lines(text: str, origin: str = "The variables") -> dict[str, str]:
    """Read NAME=value lines. Values are taken as typed; empty lines and # comments are skipped."""
    env = {}
    for number, line in enumerate(text.replace("\r\n", "\n").split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise FleetError(f"{origin}, line {number}: write NAME=value.")
            env[name] = value
    return env
