"""Tell people of an incident or a task, by a signed webhook and through Apprise."""

import hashlib
import hmac
import json
import time
from dataclasses import asdict, dataclass

import urllib3

from fleet.errors import FleetError
from fleet.settings import settings
from fleet.support import web

SECONDS = 20


@dataclass(frozen=True)
class Message:
    id: str  # the same for every try, so that a receiver can drop a repeat
    state: str  # opened, cleared, test, budget-low, or a task's state
    kind: str
    subject: str
    title: str
    detail: str
    at: str
    url: str = ""


@dataclass(frozen=True)
class Channel:
    url: str
    is_webhook: bool

    @property
    def id(self) -> str:
        return hashlib.sha256(self.url.encode()).hexdigest()[:16]

    @property
    def name(self) -> str:
        """A name for the channel that leaves out its URL, which is a secret."""
        return "webhook" if self.is_webhook else self.url.partition(":")[0][:20]

    def send(self, message: Message) -> None:
        send = _post if self.is_webhook else _apprise
        try:
            web.within(SECONDS, lambda: send(self.url, message))
        except (OSError, urllib3.exceptions.HTTPError) as error:
            cause = type(web.causes(error)[-1]).__name__
            raise FleetError(f"The {self.name} channel did not answer ({cause}).") from None


def channels() -> list[Channel]:
    webhook = [Channel(settings().webhook_url, True)] if settings().webhook_url else []
    return [*webhook, *(Channel(url, False) for url in settings().notify_urls.split())]


def _post(url: str, message: Message) -> None:
    body, now = json.dumps(asdict(message)).encode(), str(int(time.time()))
    digest = hmac.new(settings().webhook_secret.encode(), f"{now}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "X-Genie-Timestamp": now,
        "X-Genie-Signature": f"sha256={digest.hexdigest()}",
    }
    with web.request("POST", url, timeout=(5, 10), headers=headers, data=body) as response:
        if response.status_code // 100 != 2:
            raise FleetError(f"The webhook answered HTTP {response.status_code}.")


def _apprise(url: str, message: Message) -> None:
    import apprise  # here, since it is large and most processes never notify

    client, scheme = apprise.Apprise(), Channel(url, False).name
    if not client.add(url):
        raise FleetError(f"Apprise does not understand the {scheme} URL in GENIE_NOTIFY_URLS.")
    kinds = dict.fromkeys(("opened", "failed"), apprise.NotifyType.FAILURE)
    kinds |= dict.fromkeys(("waiting", "interrupted", "budget-low"), apprise.NotifyType.WARNING)
    if not client.notify(
        title=message.title,
        body=f"{message.detail}\n{message.url}".strip(),
        body_format=apprise.NotifyFormat.TEXT,  # so that it is escaped for services that take HTML
        notify_type=kinds.get(message.state, apprise.NotifyType.SUCCESS),
    ):
        raise FleetError(f"The {scheme} channel did not take the message.")
