"""Ask a billing URL whether a Marquee is paid for."""

import urllib3

from fleet.support import web

DEADLINE_SECONDS = 4


def is_funded(url: str, last_known: bool) -> bool:
    """Ask the billing URL.

    Only HTTP 402 means unfunded and only a 2xx means funded, so an outage changes nothing.
    """
    if not url:
        return last_known

    def ask() -> int:
        with web.request("GET", url, timeout=(2, 2)) as response:
            return response.status_code

    try:
        status = web.within(DEADLINE_SECONDS, ask)
    except (OSError, urllib3.exceptions.HTTPError):
        return last_known
    return status != 402 and (status // 100 == 2 or last_known)
