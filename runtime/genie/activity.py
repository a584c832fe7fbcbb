"""Whether the CLI in the terminal is busy, waiting or idle, by the signal that it gives itself.

Each of a provider's `signals` has a `state` and a `pattern`. That is looked for in a `file` in the
home, in the page at a `url`, or else in the terminal's title.
"""

import re

import aiohttp

from runtime.genie import reading
from runtime.genie.config import HOME
from runtime.genie.tmux import Tmux


async def of_the_terminal(signals: list[dict[str, str]], tmux: Tmux) -> str:
    """Return the state of the first signal whose pattern is found in its source."""
    pane = await tmux.run("display", "-p", "-t", "cli", "#{pane_pid} #{pane_title}")
    pid, _, title = pane.partition(" ")
    for signal in signals:
        if "file" in signal:
            said = _file(signal["file"].replace("{pid}", pid))
        else:
            said = await _page(signal["url"]) if "url" in signal else title
        if re.search(signal["pattern"], said):
            return signal["state"]
    return "idle"


def _file(name: str) -> str:
    try:
        return reading.read_text(HOME / name)
    except (OSError, ValueError):
        return ""


async def _page(url: str) -> str:
    try:
        async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(total=0.7)) as reply:
            return await reply.text()
    except (aiohttp.ClientError, TimeoutError):
        return ""
