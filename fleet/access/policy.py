"""Who may do what: the rights, and the standing that each takes.

Routes, actions and settings name a right. Only this module compares roles, owners and token limits.
"""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Literal, Protocol
from uuid import UUID

from fleet.errors import ForbiddenError

Role = Literal["viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = ("viewer", "operator", "admin")


class Standing(IntEnum):
    """A role, with two more steps for an operator's tie to one Agent."""

    VIEWER = 0
    OPERATOR = 1
    TEAMMATE = 2
    OWNER = 3
    ADMIN = 4

    @property
    def role(self) -> Role:
        return "viewer" if self == self.VIEWER else "admin" if self == self.ADMIN else "operator"


class Right(StrEnum):
    """The operations that a token can be limited to."""

    SEE = "see"
    MONITOR = "monitor"
    ACCOUNT = "account"
    ADD = "add"
    VAULT = "vault"
    INSPECT = "inspect"
    START = "start"
    STOP = "stop"
    ASK = "ask"
    TASK = "task"
    APPROVE = "approve"
    ROUTINE = "routine"
    OPEN = "open"
    EDIT = "edit"
    BACKUP = "backup"
    RESTORE = "restore"
    RETAIN = "retain"
    SPEND = "spend"
    SHARE = "share"
    REVOKE = "revoke"
    PURGE = "purge"
    GRANT = "grant"
    MARQUEES = "marquees"
    USERS = "users"
    INSTALLATION = "installation"

    @property
    def standing(self) -> Standing:
        return _RULES[self][0]

    @property
    def meaning(self) -> str:
        return _RULES[self][1]

    @property
    def concerns_one_agent(self) -> bool:
        return self == Right.SEE or self.standing in (Standing.TEAMMATE, Standing.OWNER)


_RULES = {
    Right.SEE: (Standing.VIEWER, "see the status of Agents and Genies"),
    Right.MONITOR: (Standing.VIEWER, "see Marquees, runs, incidents and metrics"),
    Right.ACCOUNT: (Standing.VIEWER, "manage their own password and tokens"),
    Right.ADD: (Standing.OPERATOR, "add Agents"),
    Right.VAULT: (Standing.OPERATOR, "store and link secrets"),
    Right.INSPECT: (Standing.TEAMMATE, "read an Agent's settings and logs"),
    Right.START: (Standing.TEAMMATE, "start and restart a Genie"),
    Right.STOP: (Standing.TEAMMATE, "stop a Genie"),
    Right.ASK: (Standing.TEAMMATE, "run a headless turn"),
    Right.TASK: (Standing.TEAMMATE, "hand over, read and answer tasks"),
    Right.APPROVE: (Standing.TEAMMATE, "allow or deny what a task wants to do"),
    Right.ROUTINE: (Standing.TEAMMATE, "add, change and remove routines"),
    Right.OPEN: (Standing.TEAMMATE, "open a Genie, work in it or read its password"),
    Right.EDIT: (Standing.TEAMMATE, "edit an Agent"),
    Right.BACKUP: (Standing.TEAMMATE, "back a Genie up"),
    Right.RESTORE: (Standing.TEAMMATE, "restore and move a Genie"),
    Right.RETAIN: (Standing.OWNER, "change the backup schedule or keep fewer backups"),
    Right.SPEND: (Standing.OWNER, "raise a budget or turn the gateway off"),
    Right.SHARE: (Standing.OWNER, "choose the teammates"),
    Right.REVOKE: (Standing.OWNER, "wipe an Agent's credentials"),
    Right.PURGE: (Standing.OWNER, "delete or give up data"),
    Right.GRANT: (Standing.ADMIN, "give an Agent GitHub access, an owner or another's backup"),
    Right.MARQUEES: (Standing.ADMIN, "manage Marquees"),
    Right.USERS: (Standing.ADMIN, "manage users and their tokens"),
    Right.INSTALLATION: (Standing.ADMIN, "manage keys, prices, notifications and the audit log"),
}


class Owned(Protocol):
    """An Agent or a vault entry."""

    @property
    def id(self) -> UUID: ...
    @property
    def name(self) -> str: ...
    @property
    def owner_id(self) -> UUID | None: ...


@dataclass(frozen=True)
class Scope:
    """What a token is limited to. None means no limit."""

    agents: frozenset[UUID] | None = None
    rights: frozenset[Right] | None = None

    def has_agent(self, agent_id: UUID) -> bool:
        return self.agents is None or agent_id in self.agents

    def has_right(self, right: Right) -> bool:
        if self.agents is not None and not right.concerns_one_agent:
            return False
        # Every command looks its Genie up, and follows its job.
        return self.rights is None or right in self.rights or right == Right.SEE

    def narrowed(self, asked: "Scope") -> "Scope":
        """Return the scope of a token that is made under this one, which it cannot exceed."""
        if not all(map(self.has_agent, asked.agents or ())):
            raise ForbiddenError("A token cannot make one for other Agents than its own.")
        if not all(map(self.has_right, asked.rights or ())):
            raise ForbiddenError("A token cannot make one for other operations than its own.")
        return Scope(
            self.agents if asked.agents is None else asked.agents,
            self.rights if asked.rights is None else asked.rights,
        )


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    user_id: UUID | None = None
    scope: Scope = Scope()
    token_id: UUID | None = None
    session_id: UUID | None = None

    def is_at_least(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def standing(self, owner_id: UUID | None, is_teammate: bool = False) -> Standing:
        if self.role != "operator":
            return Standing.ADMIN if self.role == "admin" else Standing.VIEWER
        if owner_id is not None and owner_id == self.user_id:
            return Standing.OWNER
        return Standing.TEAMMATE if is_teammate else Standing.OPERATOR

    def may(self, right: Right, agent: Owned | None = None, is_teammate: bool = False) -> bool:
        return not self._objection(right, agent, is_teammate)

    def require(self, right: Right, agent: Owned | None = None, is_teammate: bool = False) -> None:
        """Refuse unless the actor has the right: for this Agent or, with none, for some Agent."""
        if objection := self._objection(right, agent, is_teammate):
            raise ForbiddenError(objection)

    def require_any(self, *rights: Right) -> None:
        if not any(map(self.may, rights)):
            self.require(rights[0])

    def may_change_secret(self, entry: Owned) -> bool:
        return self.may(Right.VAULT) and self.standing(entry.owner_id) >= Standing.OWNER

    def may_link_secret(self, entry: Owned, shared: bool) -> bool:
        """Whether the actor may link the entry, and so read it from inside a Genie."""
        return self.may(Right.VAULT) if shared else self.may_change_secret(entry)

    def _objection(self, right: Right, agent: Owned | None, is_teammate: bool) -> str:
        if not self.is_at_least(role := right.standing.role):
            return f"That takes the role {role}, and yours is {self.role}."
        if not self.scope.has_right(right):
            return f"This token is limited, and may not {right.meaning} (`{right}`)."
        if agent is None:
            return ""
        if not self.scope.has_agent(agent.id):
            return "This token is limited to other Agents."
        if self.standing(agent.owner_id, is_teammate) < right.standing:
            others = ", its teammates" if right.standing == Standing.TEAMMATE else ""
            return f"Only the owner of {agent.name}{others} and admins can {right.meaning}."
        return ""


def lesser(one: Role, other: Role) -> Role:
    return min(one, other, key=ROLES.index)
