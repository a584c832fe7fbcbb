import hmac
import json
from http.server import BaseHTTPRequestHandler

import pytest

from fleet.deploy.outcome import Outcome
from fleet.store import transitions
from jobs.actions import chats
from jobs.playguard import alerts
from jobs.playguard.duties import perform
from tests.support.records import DEPLOYED, USER, do, fresh, pending_chat, running_chat, sql
from tests.support.servers import serving, web_server

SECRET = "a made-up signing secret"


@pytest.fixture
def hook(configure):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.server.status == 200:
                self.server.got.append((self.path, self.headers, body))
            self.send_response(self.server.status)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with serving(Handler) as server:
        server.got, server.status = [], 200
        url = f"http://127.0.0.1:{server.port}/hook"
        configure(webhook_url=url, webhook_secret=SECRET, public_url="https://panel.test/")
        yield server


def told(hook):
    """What arrives over several rounds."""
    hook.got.clear()
    for _ in range(3):
        alerts.review()
        alerts.deliver()
    return [(each["kind"], each["state"]) for each in (json.loads(got[2]) for got in hook.got)]


TROUBLES = {
    "terminal-error": ("chats", "failed_generation = generation", "failed_generation = 0"),
    "crash-loop": ("chats", "crash_looping = true", "crash_looping = false"),
    "silent-host": (
        "marquees",
        "silent_since = now() - interval '3 minutes'",
        "silent_since = NULL",
    ),
    "quiesce": ("chats", "quiesced = true, status = 'stopped'", "quiesced = false"),
    "quarantine": ("marquees", "status = 'quarantined'", "status = 'active'"),
    "low-disk": ("marquees", "free_disk_mb = 10", "free_disk_mb = 9000"),
    "expired-credentials": ("agents", "expires_at = now()", "expires_at = NULL"),
    "certificate": ("marquees", "tls_warning = 'The order failed.'", "tls_warning = ''"),
}


@pytest.mark.parametrize("kind", TROUBLES)
def test_each_trouble_is_told_once_and_once_when_it_clears(hook, marquee, kind):
    table, begins, ends = TROUBLES[kind]
    running_chat(marquee)
    assert told(hook) == []

    sql(f"UPDATE {table} SET {begins}")
    assert told(hook) == [(kind, "opened")]

    sql(f"UPDATE {table} SET {ends}")
    assert told(hook) == [(kind, "cleared")]


def test_a_retry_that_fails_again_is_the_same_incident(hook, marquee):
    chat, failure = pending_chat(marquee), Outcome(result="terminal", reason="No such image.")
    do(transitions.mark_failed, chat, failure)
    assert told(hook) == [("terminal-error", "opened")]

    chats.restart(USER, chat.id)
    assert told(hook) == []
    do(transitions.mark_failed, fresh(chat), failure)
    assert told(hook) == []

    do(transitions.mark_running, chats.restart(USER, chat.id), DEPLOYED, "image")
    assert told(hook) == [("terminal-error", "cleared")]


def test_a_short_silence_alerts_nobody(hook, marquee):
    sql("UPDATE marquees SET silent_since = now() - interval '30 seconds'")
    assert told(hook) == []


def test_the_webhook_is_signed_and_apprise_gets_it_too(hook, marquee, configure):
    configure(notify_urls=f"json://127.0.0.1:{hook.port}/apprise")
    sql("UPDATE marquees SET free_disk_mb = 10")

    alerts.review()
    alerts.deliver()

    got = {path: (headers, body) for path, headers, body in hook.got}
    headers, body = got["/hook"]
    signed = hmac.new(SECRET.encode(), f"{headers['X-Genie-Timestamp']}.".encode() + body, "sha256")
    assert headers["X-Genie-Signature"] == f"sha256={signed.hexdigest()}"
    assert json.loads(body)["url"] == f"https://panel.test/marquees/{marquee.id}"
    assert json.loads(got["/apprise"][1])["title"] == "mq1: Low disk"


def test_what_a_channel_missed_arrives_later_and_in_order(hook, marquee):
    hook.status = 503
    for free in (10, 9000):
        sql("UPDATE marquees SET free_disk_mb = %s", free)
        assert told(hook) == []

    hook.status = 200
    sql("UPDATE deliveries SET next_try_at = now()")

    assert told(hook) == [("low-disk", "opened"), ("low-disk", "cleared")]


def test_the_heartbeat_is_sent_only_while_sweeps_run(configure):
    with web_server() as server:
        configure(heartbeat_url=f"{server.url}/beat")
        perform("upkeep")
        assert server.hits["/beat"] == 0

        perform("sweep")
        sql("UPDATE duties SET began_at = NULL")
        perform("upkeep")
        assert server.hits["/beat"] == 1
