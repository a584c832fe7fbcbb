"""`geniectl mcp`."""

import click

from geniectl import client


@click.command()
def mcp() -> None:
    """Be an MCP server on standard input and output, with the rights of GENIE_TOKEN."""
    from geniectl.mcp import server  # here, since the library takes a second to import

    client.call_under_the_token("get_me")  # a wrong address or token is said once, and plainly
    server.serve(client.call_under_the_token)


COMMANDS = (mcp,)
