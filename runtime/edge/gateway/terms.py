"""What a Genie and its gateway agree on. Importing this costs a Genie nothing."""

from typing import NamedTuple, Self

CALLS_SOCKET, PROXY_SOCKET = "gateway.sock", "proxy.sock"
MCP_HEADER = "X-Genie-Mcp"
# A task that finds this in its CLI's error waits, and does not fail.
OVER_BUDGET = "No more model calls are allowed for now"


class Token(NamedTuple):
    """A Genie's token. A task puts its id and its own budget in front, to be counted apart."""

    secret: str
    task: str = ""
    task_budget: float = 0

    def __str__(self) -> str:
        return f"{self.task}_{self.task_budget:.9f}_{self.secret}" if self.task else self.secret

    @classmethod
    def read(cls, text: str) -> Self:
        if text.count("_") != 2:
            return cls(text)
        task, budget, secret = text.split("_")
        return cls(secret, task, float(budget))


def refusal(status: int, message: str) -> dict[str, object]:
    """Write an error so that the clients of all four model APIs show its message."""
    return {"type": "error", "error": {"type": "genie_fleet", "code": status, "message": message}}
