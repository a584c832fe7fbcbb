"""Mint a GitHub App's short-lived installation tokens. Its key stays on the control plane."""

import time
from collections.abc import Sequence
from datetime import datetime

import jwt
import urllib3

from fleet.errors import FleetError
from fleet.settings import settings
from fleet.support import texts, web

DEADLINE_SECONDS = 8


def repositories_of(installation: int, granted: Sequence[str]) -> list[str]:
    """Pick one installation's repository names out of entries like `[ID:][OWNER/]NAME`."""
    entries = [entry.rpartition(":") for entry in granted]
    own = [path for prefix, _, path in entries if prefix in ("", str(installation))]
    return sorted({path.rpartition("/")[2] for path in own})


def mint(installation: int, granted: Sequence[str]) -> tuple[str, float]:
    """Return a token for the granted repositories alone, and when it expires in Unix seconds."""
    if not (names := repositories_of(installation, granted)):
        raise FleetError(
            f"Installation {installation} gets no token until an admin names its repositories."
        )
    body = {} if "*" in names else {"repositories": names}
    url = f"{settings().github_api_url.rstrip('/')}/app/installations/{installation}/access_tokens"
    headers = {
        "Authorization": f"Bearer {_as_the_app()}",
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }

    def ask() -> tuple[str, float]:
        with web.request("POST", url, timeout=(4, 4), headers=headers, json=body) as response:
            if response.status_code != 201:
                raise OSError(f"HTTP {response.status_code}")
            answer = response.json()
        return answer["token"], datetime.fromisoformat(answer["expires_at"]).timestamp()

    try:
        return web.within(DEADLINE_SECONDS, ask)
    except (OSError, ValueError, KeyError, urllib3.exceptions.HTTPError) as error:
        why = str(web.causes(error)[-1]) or "no answer in time"
        raise FleetError(f"GitHub gave no token for installation {installation}: {why}.") from None


def _as_the_app() -> str:
    key_file = settings().github_app_key_file
    if not (settings().github_app_id and key_file):
        raise FleetError("No GitHub App is set up: see GENIE_GITHUB_APP_ID.")
    now = int(time.time())
    # Back-dated against clock drift, and within GitHub's ten minutes.
    claims = {"iss": settings().github_app_id, "iat": now - 60, "exp": now + 480}
    try:
        return jwt.encode(claims, texts.read_text(key_file), "RS256")
    except jwt.PyJWTError:
        raise FleetError(f"{key_file} is not an RSA private key.") from None
