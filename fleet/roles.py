"""Who acts, and what each role may do."""

from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from fleet.errors import ForbiddenError

Role = Literal["viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = ("viewer", "operator", "admin")


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    user_id: UUID | None = None

    def is_at_least(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: Role) -> None:
        if not self.is_at_least(role):
            raise ForbiddenError(f"That takes the role {role}, and yours is {self.role}.")

    def owns(self, owner_id: UUID | None) -> bool:
        """An admin counts as the owner of everything."""
        is_theirs = owner_id is not None and owner_id == self.user_id
        return self.role == "admin" or (self.role == "operator" and is_theirs)


def lesser(one: Role, other: Role) -> Role:
    return min(one, other, key=ROLES.index)
