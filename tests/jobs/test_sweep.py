"""The sweep against real TLS servers, with no worker to carry out what it enqueues."""

import contextlib
import dataclasses

import pytest

from fleet.store import duties, incidents, installation
from fleet.tls import certificates
from jobs.actions import availability, backups
from jobs.playguard import alerts
from jobs.playguard.duties import perform
from jobs.playguard.sweep import sweep
from jobs.playguard.upkeep import upkeep
from jobs.queue import queues, schedule, worker_health
from tests.support.records import USER, at_once, do, fresh, fresh_marquee, running_chat, sql
from tests.support.servers import answering, hanging, raw_server

ROW_VERSIONS = """SELECT xmin::text FROM chats UNION ALL SELECT xmin::text FROM marquees
                  UNION ALL SELECT xmin::text FROM events"""


@pytest.fixture
def chat(marquee):
    started = running_chat(marquee)
    sql("UPDATE chats SET started_at = now() - interval '1 hour'")
    queues.redis().flushall()
    return fresh(started)


@pytest.fixture
def behaving(chat, configure):
    """Yields a function that sets how the Genie behaves from now on."""
    behaviour = [answering(200)]

    def behave(how):
        behaviour.append(how)
        configure(probe_seconds=0.2 if how is hanging else 10)

    certificate = certificates.wildcard(do(installation.get).ca, "mq1.test")
    with raw_server(lambda connection: behaviour[-1](connection), certificate) as port:
        sql("UPDATE marquees SET https_port = %s", port)
        yield behave


@contextlib.contextmanager
def no_write_and_no_job():
    before = sql(ROW_VERSIONS)
    yield
    assert sql(ROW_VERSIONS) == before
    assert [queues.queue(name).count for name in queues.QUEUES] == [0] * len(queues.QUEUES)


def but_for_its_silence(chat):
    assert fresh(chat).condition == "not-answering"
    return dataclasses.replace(fresh(chat), silent_since=None, condition="running")


def looks():
    return [job.args[1:] for job in queues.queue(queues.HOSTS).jobs]


def test_a_healthy_fleet_costs_no_write_and_no_job(behaving):
    with no_write_and_no_job():
        sweep()


def test_one_or_two_slow_probes_cost_no_write_and_no_job_and_three_earn_a_look(behaving, chat):
    with no_write_and_no_job():
        for behaviour in (hanging, hanging, answering(200), hanging, hanging):
            behaving(behaviour)
            sweep()

    sweep()

    assert (list(map(list, looks())), but_for_its_silence(chat)) == ([[str(chat.id)]], chat)


def test_a_certificate_still_issuing_is_noted_once_and_earns_no_job(chat):
    with raw_server(answering(200), certificates.new_ca("TRAEFIK DEFAULT CERT")) as port:
        sql("UPDATE marquees SET https_port = %s", port)
        sweep()
        assert fresh(chat).summary == "The certificate is still issuing."

        with no_write_and_no_job():
            for _ in range(4):
                sweep()


def test_a_chat_with_work_in_flight_is_left_alone(behaving):
    behaving(answering(404))
    sql("UPDATE chats SET generation = generation + 1")

    with no_write_and_no_job():
        sweep()


def test_a_chat_in_its_grace_window_is_shown_as_silent_once_and_earns_no_job(behaving, chat):
    behaving(answering(404))
    sql("UPDATE chats SET started_at = now()")
    before = fresh(chat)

    sweep()

    with no_write_and_no_job():
        sweep()
    assert but_for_its_silence(chat) == before


def incidents_after(minutes):
    ago = f"now() - interval '{minutes} minutes'"
    sql(f"UPDATE chats SET silent_since = {ago} WHERE silent_since IS NOT NULL")
    sql(f"UPDATE marquees SET https_silent_since = {ago} WHERE https_silent_since IS NOT NULL")
    alerts.review()
    return [each.kind for each in do(incidents.open_ones)]


def test_a_silence_is_shown_at_once_opens_an_incident_if_it_lasts_and_ends_by_itself(
    behaving, chat, marquee
):
    behaving(answering(502))
    sweep()

    assert (fresh(chat).status, fresh(chat).summary[:19]) == ("running", "Not answering since")
    assert fresh_marquee(marquee).condition == "ready"
    assert (incidents_after(1), incidents_after(3)) == ([], ["silent-genie"])
    behaving(answering(200))
    sweep()
    assert (fresh(chat), incidents_after(0)) == (chat, [])


def test_a_blocked_https_port_is_one_incident_of_the_marquee(behaving, chat, marquee):
    second = running_chat(marquee, "second")
    port = fresh_marquee(marquee).https_port
    sql("UPDATE marquees SET https_port = 9")

    sweep()

    assert {fresh(each).condition for each in (chat, second)} == {"not-answering"}
    assert fresh_marquee(marquee).condition == "unreachable"
    assert "Its port 9 has not answered" in fresh_marquee(marquee).warnings[0]
    assert incidents_after(3) == ["silent-host"]
    sql("UPDATE marquees SET https_port = %s", port)
    sweep()
    assert (fresh_marquee(marquee).condition, incidents_after(0)) == ("ready", [])


def test_a_genie_that_its_backup_has_frozen_is_not_called_silent(behaving, chat):
    backups.back_up(USER, chat.id)
    behaving(hanging)

    for _ in range(3):
        sweep()

    assert fresh(chat).condition == "running"


def test_many_failed_chats_earn_their_marquee_one_look(behaving, marquee):
    running_chat(marquee, "second")
    sql("UPDATE chats SET started_at = NULL")
    behaving(answering(404))

    sweep()
    sweep()

    assert list(map(len, looks())) == [2]


def test_ten_healthy_minutes_reset_the_backoff(behaving, chat):
    for minutes, attempts in ((9, 4), (11, 0)):
        sql("UPDATE chats SET attempts = 4, started_at = now() - %s * interval '1 min'", minutes)
        sweep()
        assert fresh(chat).attempts == attempts


def test_an_unfunded_marquees_chats_stop_only_when_none_has_answered_for_three_sweeps(
    behaving, chat
):
    availability.set_funded(USER, chat.marquee_id, False)
    for status in (502, 502, 200, 502, 502):
        behaving(answering(status))
        sweep()
    assert but_for_its_silence(chat) == chat

    sweep()

    assert (fresh(chat).status, fresh(chat).wanted) == ("stopped", "run")
    availability.set_funded(USER, chat.marquee_id, True)
    assert (fresh(chat).status, fresh(chat).playbook) == ("pending", "deploy")


def test_ticks_never_pile_up_and_two_schedules_do_not_double_the_work():
    at_once(lambda _: [schedule.tick() for _ in range(3)], range(2))
    assert sorted(job.args[0] for job in queues.queue(queues.SWEEPS).jobs) == [
        "alerts",
        "maintenance",
        "reaper",
        "sweep",
        "upkeep",
    ]

    perform("sweep")
    once = sql("SELECT * FROM duties ORDER BY name")
    perform("sweep")

    assert sql("SELECT * FROM duties ORDER BY name") == once


def test_silence_of_playguard_and_of_the_workers_is_noticed():
    assert ["Playguard" in each for each in worker_health.warnings(do(duties.every))] == [
        True,
        False,
    ]

    perform("sweep")
    for name in set(queues.QUEUES) - {"hosts"}:
        queues.redis().set(f"genie:pulse:{name}", 1)

    assert worker_health.warnings(do(duties.every)) == [
        "The workers are silent: none serves the queue hosts."
    ]


def test_a_certificate_near_its_end_is_renewed_and_sent(marquee):
    sql("UPDATE marquees SET certificate_expires_at = now() + interval '29 days'")

    upkeep()

    renewed = fresh_marquee(marquee)
    assert (renewed.certificate != marquee.certificate, renewed.setup) == (True, "pending")
