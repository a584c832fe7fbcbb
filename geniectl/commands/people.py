"""Users, passwords, API tokens and platform keys."""

import click

from fleet.access.policy import Right
from geniectl import options, output
from geniectl.client import call

ROLE = "viewer|operator|admin"


@click.group()
def user() -> None:
    """Manage the panel's users."""


@user.command("add")
@options.name
@click.option("--role", metavar=ROLE, help="By default, operator.")
@options.as_json
def add_user(name: str, role: str | None) -> None:
    """Add a user. The password is read from standard input."""
    added = call("add_user", name=name, role=role, password=options.secret_from_stdin("password"))
    output.result(added, "{name}: {role}".format(**added))


@user.command("set")
@options.name
@click.option("--role", metavar=ROLE, required=True)
@options.as_json
def set_role(name: str, role: str) -> None:
    """Change a user's role. A Genie that they lose access to is restarted."""
    done = call("set_role", user=name, role=role)
    output.result(done, done["notice"])


@user.command()
@options.name
@click.argument("subject", type=options.TEXT)
@options.as_json
def link(name: str, subject: str) -> None:
    """Move a user to single sign-on. SUBJECT is their `sub` there. Their password is removed."""
    output.result(call("set_subject", user=name, subject=subject))


@user.command("rm")
@options.name
@options.as_json
def remove_user(name: str) -> None:
    """Remove a user and their tokens. Their Agents stay, with no owner."""
    done = call("remove_user", user=name)
    output.result(done, done["notice"])


@user.command("ls")
@options.as_json
def list_users() -> None:
    """List the users."""
    output.listing(call("list_users"), "name", "role", "subject")


@click.command()
@options.name
@click.option("--ask-current", is_flag=True, help="Needed for your own, through a panel.")
@options.as_json
def passwd(name: str, ask_current: bool) -> None:
    """Set a user's password from standard input."""
    current = click.prompt("The current password", hide_input=True, err=True) if ask_current else ""
    password = options.secret_from_stdin("password")
    output.result(call("set_password", user=name, password=password, current=current))


@click.command()
@options.as_json
def whoami() -> None:
    """Show who you act as, and with which role."""
    me = call("get_me")
    output.result(me, "{name}: {role}".format(**me))


@click.group()
def token() -> None:
    """Manage API tokens."""


@token.command("add")
@options.name
@click.option("--role", metavar=ROLE, help="By default, its user's.")
@click.option("--user", "user_name", metavar="NAME", help="By default, you.")
@click.option("--days", type=float, help="Until it expires. By default it does not.")
@click.option("--agent", "agents", multiple=True, metavar="NAME", help="Limit it to these Agents.")
@click.option(
    "--allow", multiple=True, metavar="OPERATION,…", help=f"Limit it to these: {', '.join(Right)}."
)
@options.as_json
def add_token(
    name: str,
    role: str | None,
    user_name: str | None,
    days: float | None,
    agents: tuple[str, ...],
    allow: tuple[str, ...],
) -> None:
    """Print a new token. It is not shown again."""
    operations = " ".join(allow).replace(",", " ").split() if allow else None
    limits = {"days": days, "agents": list(agents) or None, "operations": operations}
    made = call("add_token", name=name, role=role, user=user_name, **limits)
    output.result(made, made["text"])


@token.command("ls")
@options.as_json
def list_tokens() -> None:
    """List the tokens."""
    output.listing(call("list_tokens"), "id", "name", "user", "role", "used_at", "limits")


@token.command()
@click.argument("token_id", metavar="ID")
@options.as_json
def revoke(token_id: str) -> None:
    """Revoke a token, and every token that it made."""
    output.result(call("revoke_token", token=token_id))


@click.command("platform-key")
@click.argument("user_name", metavar="[USER]", type=options.TEXT, required=False)
@click.option("--remove", is_flag=True)
@options.as_json
def platform_key(user_name: str | None, remove: bool) -> None:
    """Store a user's platform API key from standard input."""
    key = "" if remove else options.secret_from_stdin("platform API key")
    output.result(call("set_platform_key", user=user_name, key=key))


COMMANDS = (user, passwd, whoami, token, platform_key)
