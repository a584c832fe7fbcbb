"""An ask: one headless turn of the CLI itself, in the terminal's latest conversation.

A provider's `launch` may have these beside its `headless` command:

- `textAsArgument`: the prompt is the last argument, and not on standard input.
- `fork`: a `command` to run instead, `when` a pattern is found in a failure's output.
- `report`: further `arguments`, and how to tell that tools were refused. That is either a pattern
  for their names on standard error (`refused`), or `replyKey` and `refusedKey` of a JSON result.
"""

import json
import re

from runtime.genie.config import Config
from runtime.genie.outbound import gateway
from runtime.genie.tasks import processes
from runtime.genie.tasks.records import TaskError
from runtime.genie.tasks.transcript import Transcript
from runtime.genie.workspace import directory

MOST_OUTPUT_BYTES = 16_000_000


async def ask(settings: Config, text: str, token: str, into: Transcript) -> None:
    environment = gateway.cli_environment(settings, token)
    done = await _run(settings, settings.headless_command, text, environment)
    # Some CLIs lock the conversation that the terminal has open. A copy of it will do.
    fork = settings.fork
    if done.status and fork and (held := re.search(fork["when"], done.output + done.errors)):
        command = [held[1] if word == "{conversation}" else word for word in fork["command"]]
        done = await _run(settings, command, text, environment)
    if done.is_cut:
        raise TaskError(f"The reply is larger than {MOST_OUTPUT_BYTES // 10**6} MB.")
    reply, refused = _read(settings, done)
    if done.status:
        last_lines = "\n".join(done.errors.splitlines()[-20:])
        raise TaskError(f"The CLI failed: {reply}\n{last_lines}".strip())
    into.say("text", reply)
    if refused:
        raise TaskError(
            f"These tools were refused, since nobody can approve them in an ask: {refused}. "
            "Hand it a task instead, or make the Agent unattended."
        )


async def _run(
    settings: Config, command: list[str], text: str, environment: dict[str, str]
) -> processes.Finished:
    command = [*command, *settings.report.get("arguments", ())]
    if settings.text_as_argument:
        command, text = [*command, text], ""
    return await processes.run(
        command,
        directory.current(settings),
        environment,
        text,
        MOST_OUTPUT_BYTES,
        MOST_OUTPUT_BYTES,
    )


def _read(settings: Config, done: processes.Finished) -> tuple[str, str]:
    """Return the reply, and the names of the tools that were refused."""
    report, reply = settings.report, done.output.removesuffix("\n")
    found = re.finditer(report.get("refused", "(?!)"), done.errors)
    refused = ["".join(each.groups("")) for each in found]
    if "replyKey" in report:
        try:
            result = json.loads(reply)
            refused += [each["tool_name"] for each in result.get(report["refusedKey"], ())]
            reply = str(result[report["replyKey"]])
        except (ValueError, KeyError, AttributeError):
            pass  # it did not get as far as a result, and what it did print says why
    return reply, ", ".join(dict.fromkeys(refused))
