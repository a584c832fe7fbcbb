"""What an OpenID provider's claims mean here: who someone is, and which role they get."""

import re
from collections.abc import Mapping
from typing import Any

from fleet.access.policy import Role
from fleet.settings import settings

Claims = Mapping[str, Any]
MOST_NAME_CHARACTERS = 150


def role_of(claims: Claims) -> Role | None:
    """Return the highest role that a value of the claim is mapped to. There is no default."""
    values = role_values(claims)
    mapped: dict[Role, list[str]] = {
        "admin": settings().oidc_admins,
        "operator": settings().oidc_operators,
        "viewer": settings().oidc_viewers,
    }
    # With some providers anyone can enter any address.
    if settings().oidc_role_claim == "email" and claims.get("email_verified") is not True:
        return None
    return next((role for role, listed in mapped.items() if set(listed) & set(values)), None)


def role_values(claims: Claims) -> list[str]:
    """Read the claim that decides the role. Its name may be a path, as `realm_access.roles` is."""
    name = settings().oidc_role_claim
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    listed = found if isinstance(found, list) else [found]
    return [each for each in listed if isinstance(each, str)]


def name_of(claims: Claims) -> str:
    """Choose a name to show. It identifies nobody, since its bearer may have chosen it."""
    for key in ("preferred_username", "email", "name", "sub"):
        text = claims.get(key) if isinstance(claims.get(key), str) else ""
        if name := " ".join("".join(each for each in text or "" if each.isprintable()).split()):
            return re.sub(r"[:()]", "-", name[:MOST_NAME_CHARACTERS]).strip()
    return "user"
