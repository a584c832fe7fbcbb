"""Genies heal themselves, and healthy ones are left alone."""

import pytest

from fleet.genies.probes import Health, probe
from jobs.actions import marquees
from jobs.actions.agents import MountedFile
from lab.shell import wait_for
from tests.support.records import USER, fresh, kinds, runs_of, sql


def container_ids(host):
    return sorted(host.sh("docker ps -aq --filter label=genie-fleet.chat").split())


def three_genies(fleet):
    return [fleet.until(chat, "running") for chat in [fleet.request_start(name) for name in "abc"]]


def all_answer(fleet, chats):
    wait_for(lambda: all(map(fleet.answers, chats)), "every route to return")


@pytest.mark.parametrize("fault", ["rm --force", "kill", "stop"])
def test_a_container_that_is_gone_comes_back_with_its_data(fleet, fault):
    chat = fleet.start_with_note()

    fleet.mq1.sh(f"docker {fault} {fleet.container(chat)}")

    fleet.when(chat, lambda now: now.applied_generation > chat.generation)
    assert kinds(chat) == ["start", "running", "recovery", "running"]
    assert fleet.inside(chat, "cat note") == "precious"
    assert fresh(chat).summary == ""


@pytest.mark.parametrize("fault", ["recreate", "stop", "pause", "rm --force"])
def test_traefik_is_mended_and_no_genie_is_recreated(fleet, fault):
    chats = three_genies(fleet)
    before = container_ids(fleet.mq1)

    if fault == "recreate":
        fleet.mq1.recreate_traefik()
    else:
        fleet.mq1.sh(f"docker {fault} genie-traefik")

    wait_for(lambda: "repaired" in kinds(fleet.marquee()), "the repair")
    all_answer(fleet, chats)
    fleet.sweeps(2)
    assert container_ids(fleet.mq1) == before
    assert [len(runs_of(chat)) for chat in chats] == [1, 1, 1]


def test_a_paused_genie_is_unpaused(fleet):
    chat = fleet.start()
    before = container_ids(fleet.mq1)

    fleet.mq1.sh(f"docker pause {fleet.container(chat)}")

    all_answer(fleet, [chat])
    assert container_ids(fleet.mq1) == before
    assert kinds(chat) == ["start", "running"]


def test_a_genie_that_only_times_out_gets_a_notice_and_no_more(fleet):
    chat = fleet.start()
    server = "pkill -{} -f '^/usr/bin/python3 -I /usr/local/bin/genie serve'"

    fleet.mq1.sh(server.format("STOP"))
    fleet.when(chat, lambda now: "slow to answer" in now.summary)
    fleet.mq1.sh(server.format("CONT"))

    fleet.when(chat, lambda now: now.summary == "")
    assert kinds(chat) == ["start", "running", "notice"]


def test_a_fault_on_the_control_side_gets_a_notice_and_no_more(fleet):
    chat = fleet.start()

    marquees.change(USER, chat.marquee_id, {"probe_address": fleet.mq2.machine.address})

    fleet.when(chat, lambda now: "but not from the control plane" in now.summary)
    assert kinds(chat) == ["start", "running", "notice"]


def test_a_recovery_that_the_gate_refuses_leaves_the_status_alone(fleet):
    chat = fleet.start()
    sql("UPDATE agents SET expires_at = now()")

    fleet.mq1.sh(f"docker rm --force {fleet.container(chat)}")

    refused = fleet.when(chat, lambda now: "cannot be redeployed" in now.summary)
    assert (refused.status, refused.generation) == ("running", chat.generation)
    wait_for(lambda: sql("SELECT FROM agents WHERE status = 'expired'"), "the expiry's stamp")


def test_a_recovery_uses_the_last_good_copy_of_a_download(fleet, web):
    web.pages["/guide"] = b"first edition"
    chat = fleet.start(files=[MountedFile(name="guide", url=f"{web.url}/guide")])
    assert web.hits["/guide"] == 1
    web.pages["/guide"] = 503

    fleet.mq1.sh(f"docker rm --force {fleet.container(chat)}")

    recovered = fleet.when(chat, lambda now: now.applied_generation > chat.generation)
    assert "The last good copy is used" in recovered.summary
    assert fleet.inside(chat, "cat guide") == "first edition"


def test_nothing_happens_while_ssh_is_down_and_the_genies_answer(fleet):
    chat = fleet.start()
    before = sql("SELECT count(*) FROM events")

    with fleet.mq1.without_ssh():
        sql("UPDATE duties SET began_at = NULL WHERE name = 'reaper'")
        fleet.sweeps(6)
        assert fleet.marquee().warnings == []
        assert fleet.marquee().silent_since is None

    assert fresh(chat) == chat
    assert sql("SELECT count(*) FROM events") == before


def test_a_marquee_that_is_cut_off_shows_since_when_and_no_status_changes(fleet, configure):
    chat = fleet.start()
    configure(silence_warning_seconds=1)

    with fleet.mq1.cut_off():
        wait_for(lambda: "Not answering since" in str(fleet.marquee().warnings), "the warning")

    wait_for(lambda: not fleet.marquee().warnings, "the warning to go")
    assert kinds(chat) == ["start", "running"]


def test_a_crash_loop_backs_off_alerts_once_and_shows_its_last_lines(fleet):
    image = fleet.mq1.tiny_image("short-lived", "LIFE=5")
    chat = fleet.request_start(image=image, env={"SECRET": "ran out"})

    def hasten(now):
        # Docker's own ten restarts would take minutes for each round.
        fleet.mq1.sh(f"docker update --restart no {fleet.container(chat)} || true")
        return now.attempts >= 4 and now.status == "pending"

    looping = fleet.when(chat, hasten, seconds=240)

    assert kinds(chat).count("crash-loop") == 1
    wait_for(lambda: sql("TABLE incidents"), "the alert")
    assert sql("SELECT kind, cleared_at FROM incidents") == [("crash-loop", None)]
    assert "the lamp [redacted] of oil" in looping.log_tail
    assert "keeps crashing" in looping.summary
    [(stamped_at,)] = sql("SELECT max(at) FROM events WHERE subject_id = %s", chat.id)
    assert (looping.next_try_at - stamped_at).total_seconds() > 4


def test_a_certificate_that_is_still_issuing_is_never_recovered(fleet):
    dynamic = "/home/deploy/.genie-fleet/edge/dynamic/mq1.localhost.yml"
    broken = "tls: {certificates: [{certFile: /absent.pem, keyFile: /absent.key}]}"
    fleet.mq1.sh(f"cp -p {dynamic} /tmp/certificate; echo '{broken}' >{dynamic}")
    try:
        with fleet.with_settings(health_wait_seconds=5):
            chat = fleet.start()
            assert chat.summary == "The certificate is still issuing."
            assert probe(fleet.genie(chat).endpoint).health == Health.TLS_ERROR
            fleet.sweeps(4)
            assert fresh(chat) == chat

            wait_for(lambda: fleet.marquee().served_problem, "a look at the certificate")
            assert fleet.marquee().tls_warning == ""
            sql("UPDATE marquees SET served_problem_since = now() - interval '16 minutes'")
            warning = wait_for(lambda: fleet.marquee().tls_warning, "the Marquee's warning")
            assert "Traefik says" in warning
    finally:
        fleet.mq1.sh(f"cat /tmp/certificate >{dynamic}")

    fleet.when(chat, lambda now: now.summary == "")
    wait_for(lambda: not fleet.marquee().tls_warning, "the warning to go")
    assert len(runs_of(chat)) == 1


# With no control plane


def test_the_runtime_restarts_a_dead_cli_and_exits_when_it_cannot(fleet, operator):
    operator.succeed("deploy")
    host, container = fleet.mq1, operator.target.container
    cli = f"docker exec {container} pgrep -x cat || true"
    first = wait_for(lambda: host.sh(cli), "the CLI")

    host.sh(f"docker exec {container} pkill -KILL -x cat")
    wait_for(lambda: host.sh(cli) not in ("", first), "another CLI")
    assert host.inspect(container)["RestartCount"] == 0

    host.sh(f"docker exec -u root {container} sed -i 's/exec cat/exit 1/' /usr/local/sbin/claude")
    host.sh(f"docker exec {container} pkill -KILL -x cat")
    wait_for(lambda: host.inspect(container)["RestartCount"], "Docker to restart it")
    assert "The CLI keeps exiting" in host.sh(f"docker logs {container} 2>&1")


@pytest.mark.parametrize("shutdown", ["clean", "power cut"])
def test_a_rebooted_host_starts_every_genie_that_was_not_stopped(fleet, operator, shutdown):
    first, second, stopped = three_genies(fleet)
    fleet.stop(stopped)
    operator.succeed("deploy")
    endpoints = [operator.endpoint, fleet.genie(first).endpoint, fleet.genie(second).endpoint]
    before, machine = container_ids(fleet.mq1), fleet.mq1.machine
    fleet.plane.stop()
    try:
        if shutdown == "clean":
            machine.stop_docker()
        machine.power_off()
        machine.boot(fleet.lab.public_key)

        wait_for(lambda: all(probe(each).health == Health.HEALTHY for each in endpoints), "routes")
    finally:
        fleet.plane.start()

    fleet.sweeps(1)
    assert container_ids(fleet.mq1) == before
    assert len(before) == 3
