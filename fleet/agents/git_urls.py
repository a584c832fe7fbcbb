"""A repository's URL, in the forms that a forge offers."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from fleet.support.validation import http_url, storable

# Strict, since the host goes into ssh's config, and none of the parts may look like an option.
_USER_AND_HOST = r"(?:\w[\w.+-]*@)?(?P<host>[a-z0-9][a-z0-9.-]*)"
_PATH = r"[\w~/.][\w~/.+%@-]*"
_SSH = (
    re.compile(rf"ssh://{_USER_AND_HOST}(?::\d{{1,5}})?/{_PATH}", re.ASCII | re.IGNORECASE),
    re.compile(rf"(?=.*@){_USER_AND_HOST}:(?!//){_PATH}", re.ASCII | re.IGNORECASE),
)


def ssh_host(url: str) -> str:
    """Return the host of an SSH URL, and nothing for any other."""
    found = (pattern.fullmatch(url) for pattern in _SSH)
    return next((each["host"] for each in found if each), "")


def site(url: str) -> str:
    """Guess where the repository's forge is on the web."""
    if host := ssh_host(url):
        return f"https://{host}"
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}" if parts.netloc else ""


def as_a_url(url: str) -> str:
    """Write `git@host:path` as a URL that can be parsed. Any other stays as it is."""
    return f"ssh://{ssh_host(url)}/{path(url)}" if url and "://" not in url else url


def path(url: str) -> str:
    return urlsplit(url).path if "://" in url else url.partition(":")[2]


def _checked(text: str) -> str:
    url = re.sub("^ssh://", "ssh://", storable(text.strip()), flags=re.IGNORECASE)
    if ssh_host(url):
        return url
    if url and not url.lower().startswith(("http://", "https://")):
        raise ValueError(
            "Give a URL such as https://example.com/team/app.git or git@example.com:team/app.git"
        )
    return http_url(url)


GitUrl = Annotated[str, AfterValidator(_checked)]
