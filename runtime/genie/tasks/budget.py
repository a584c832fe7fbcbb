"""Let a turn wait while a budget is used up, and go on when that is raised."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from runtime.edge.gateway import terms
from runtime.genie.outbound import gateway
from runtime.genie.tasks.records import TaskError
from runtime.genie.tasks.transcript import Transcript

POLL_SECONDS = 1
# The same words could come from a model's own server, and must not keep a turn going for ever.
MOST_FALSE_ALARMS = 2
GO_ON = """<budget-raised>
A budget stopped you in the middle of the message below, and has been raised.
Go on from where you were, and do nothing twice.

{}
</budget-raised>"""


class Budget:
    def __init__(self, token: str, transcript: Transcript) -> None:
        self._token, self._transcript = token, transcript
        self.used_up = ""  # which one, while the turn waits for it

    async def wait(self) -> bool:
        """Wait until no budget is used up. Return whether one was."""
        has_waited = False
        while self._token:
            said = await gateway.used_up_budget(self._token)
            why = self.used_up if said is None else said
            if why != self.used_up:
                self.used_up = why
                self._transcript.add("note", text=why or "There is budget again, so it goes on.")
            if not why:
                break
            has_waited = True
            await asyncio.sleep(POLL_SECONDS)
        return has_waited

    async def converse(
        self, prompt: Callable[[Sequence[str]], Awaitable[None]], texts: Sequence[str]
    ) -> None:
        """Prompt the CLI, and again each time that a budget has stopped it and was raised."""
        false_alarms, message = 0, texts[-1]
        while True:
            try:
                return await prompt(texts)
            except TaskError as error:
                if terms.OVER_BUDGET not in str(error) or false_alarms == MOST_FALSE_ALARMS:
                    raise
            self._transcript.end_message()
            false_alarms = 0 if await self.wait() else false_alarms + 1
            # With nothing done yet it is simply asked again: some CLIs forget a failed prompt.
            texts = [GO_ON.format(message)] if self._transcript.has_tool_calls else texts
