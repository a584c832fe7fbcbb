"""Genies heal themselves, and healthy ones are left alone."""

import pytest

from fleet.genies.probes import Health, probe
from jobs.actions import marquees
from jobs.actions.edits import MountedFile
from jobs.playguard import look, reaper
from lab.shell import wait_for
from tests.support import calling
from tests.support.host import STATE
from tests.support.marks import long
from tests.support.records import USER, fresh, kinds, runs_of, sql


def container_ids(host):
    return sorted(host.sh("docker ps -aq --filter label=genie-fleet.chat").split())


def own_rules(host):
    return [rule for rule in host.sh("iptables --list-rules").splitlines() if "GENIE-FLEET" in rule]


def all_answer(fleet, chats):
    fleet.guard(lambda: all(map(fleet.answers, chats)), "every route to return")


@pytest.mark.parametrize("fault", ["rm --force", long("kill"), long("stop")])
def test_a_container_that_is_gone_comes_back_with_its_data(fleet, genie, fault):
    fleet.set_timers(running=True)  # the one story in which Playguard needs no call

    fleet.mq1.sh(f"docker {fault} {fleet.container(genie)}")

    fleet.when(genie, lambda now: now.applied_generation > genie.generation)
    assert kinds(genie) == ["recovery", "running"]
    assert fleet.inside(genie, "cat note") == "precious"
    assert fresh(genie).summary == ""


@pytest.mark.parametrize("fault", ["recreate", long("stop"), long("pause"), long("rm --force")])
def test_traefik_is_mended_and_no_genie_is_recreated(fleet, genie, fault):
    chats = [genie, fleet.start("second")]
    before = container_ids(fleet.mq1)

    if fault == "recreate":
        fleet.mq1.recreate_traefik()
    else:
        fleet.mq1.sh(f"docker {fault} genie-traefik")

    fleet.guard(lambda: "repaired" in kinds(fleet.marquee()), "the repair")
    all_answer(fleet, chats)
    fleet.sweeps(2)
    assert container_ids(fleet.mq1) == before
    assert [len(runs_of(chat)) for chat in chats] == [0, 1]


def test_a_paused_genie_is_unpaused(fleet, genie):
    before = container_ids(fleet.mq1)

    fleet.mq1.sh(f"docker pause {fleet.container(genie)}")

    all_answer(fleet, [genie])
    assert container_ids(fleet.mq1) == before
    assert kinds(genie) == []


def test_a_repair_that_does_not_help_is_not_recorded_as_one(fleet, genie, monkeypatch):
    monkeypatch.setattr("fleet.healing.recovery.SETTLING_SECONDS", 1)
    sql("UPDATE marquees SET probe_address = %s WHERE name = 'mq1'", fleet.mq2.machine.address)
    fleet.mq1.sh(f"docker pause {fleet.container(genie)}")

    look.look(str(genie.marquee_id), str(genie.id))

    assert kinds(fleet.marquee()) == []
    assert [(run.playbook, run.result) for run in runs_of(fleet.marquee())] == [
        ("repair", "temporary")
    ]
    assert fresh(genie).summary == "Its container was paused. Playguard's repair did not help."


def test_a_genie_that_only_times_out_gets_a_notice_and_no_more(fleet, genie):
    server = "pkill -{} -f '^/usr/bin/python3 -I /usr/local/bin/genie serve'"

    fleet.mq1.sh(server.format("STOP"))
    fleet.when(genie, lambda now: "slow to answer" in now.summary, guarded=True)
    fleet.mq1.sh(server.format("CONT"))

    fleet.when(genie, lambda now: now.summary == "", guarded=True)
    assert kinds(genie) == ["notice"]


def test_a_fault_on_the_control_side_gets_a_notice_and_no_more(fleet, genie):

    marquees.change(USER, genie.marquee_id, {"probe_address": fleet.mq2.machine.address})

    fleet.when(genie, lambda now: "but not from the control plane" in now.summary, guarded=True)
    assert kinds(genie) == ["notice"]
    marquees.change(USER, genie.marquee_id, {"probe_address": fleet.mq1.machine.address})
    fleet.when(genie, lambda now: now.summary == "", guarded=True)


def test_a_recovery_that_the_gate_refuses_leaves_the_status_alone(fleet, genie):
    sql("UPDATE agents SET expires_at = now()")

    fleet.mq1.sh(f"docker rm --force {fleet.container(genie)}")

    refused = fleet.when(genie, lambda now: "cannot be redeployed" in now.summary, guarded=True)
    assert (refused.status, refused.generation) == ("running", genie.generation)
    assert "running  not-answering" in fleet.ctl("ls")
    fleet.guard(lambda: sql("SELECT FROM agents WHERE status = 'expired'"), "the expiry's stamp")


def test_a_recovery_uses_the_last_good_copy_of_a_download(fleet, web):
    web.pages["/guide"] = b"first edition"
    chat = fleet.start(files=[MountedFile(name="guide", url=f"{web.url}/guide")])
    assert web.hits["/guide"] == 1
    web.pages["/guide"] = 503

    fleet.mq1.sh(f"docker rm --force {fleet.container(chat)}")

    recovered = fleet.when(chat, lambda now: now.applied_generation > chat.generation, guarded=True)
    assert "The last good copy is used" in recovered.summary
    assert fleet.inside(chat, "cat guide") == "first edition"


def test_nothing_happens_while_ssh_is_down_and_the_genies_answer(fleet, genie):
    before = sql("SELECT count(*) FROM events")

    with fleet.mq1.without_ssh():
        reaper.reap(str(genie.marquee_id))
        fleet.sweeps(3)
        assert fleet.marquee().silent_since is None
        assert fleet.marquee().condition == "unreachable"

    fleet.guard(lambda: fleet.marquee().condition == "ready", "the next look")
    assert fresh(genie) == genie
    assert sql("SELECT count(*) FROM events") == before


def test_a_marquee_that_is_cut_off_shows_since_when_and_no_status_changes(fleet, genie, configure):
    configure(silence_warning_seconds=1)

    with fleet.mq1.cut_off():
        fleet.guard(lambda: "Not answering since" in str(fleet.marquee().warnings), "the warning")
        assert (fresh(genie).status, fresh(genie).condition) == ("running", "not-answering")

    fleet.guard(lambda: not fleet.marquee().warnings, "the warning to go")
    assert kinds(genie) == []


@pytest.mark.long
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
        with fleet.with_settings(health_wait_seconds=12):
            chat = fleet.start()
            assert chat.summary == "The certificate is still issuing."
            assert probe(fleet.genie(chat).endpoint).health == Health.TLS_ERROR
            fleet.sweeps(4)
            assert fresh(chat) == chat

            fleet.guard(lambda: fleet.marquee().served_problem, "a look at the certificate")
            assert fleet.marquee().tls_warning == ""
            sql("UPDATE marquees SET served_problem_since = now() - interval '16 minutes'")
            warning = fleet.guard(lambda: fleet.marquee().tls_warning, "the Marquee's warning")
            assert "Traefik says" in warning
    finally:
        fleet.mq1.sh(f"cat /tmp/certificate >{dynamic}")

    fleet.when(chat, lambda now: now.summary == "", guarded=True)
    fleet.guard(lambda: not fleet.marquee().tls_warning, "the warning to go")
    assert len(runs_of(chat)) == 1


# Without Playguard


def test_the_runtime_restarts_a_dead_cli_and_says_so_when_it_cannot(fleet):
    chat = fleet.start()
    host, container = fleet.mq1, fleet.container(chat)
    cli = f"docker exec {container} pgrep -x cat || true"
    first = wait_for(lambda: host.sh(cli), "the CLI")

    host.sh(f"docker exec {container} pkill -KILL -x cat")
    wait_for(lambda: host.sh(cli) not in ("", first), "another CLI")
    assert host.inspect(container)["RestartCount"] == 0

    host.sh(f"docker exec -u root {container} sed -i 's/exec cat/exit 1/' /usr/local/sbin/claude")
    host.sh(f"docker exec {container} pkill -KILL -x cat")
    fleet.guard(lambda: sql("SELECT FROM incidents WHERE kind = 'crash-loop'"), "the incident")
    assert "The CLI keeps exiting" in fresh(chat).summary
    assert (fleet.answers(chat), host.inspect(container)["RestartCount"]) == (True, 0)

    host.sh(f"docker exec -u root {container} sed -i 's/exit 1/exec cat/' /usr/local/sbin/claude")
    wait_for(lambda: host.sh(cli), "the mended CLI")


@pytest.mark.parametrize("shutdown", ["power cut", long("clean")])
def test_a_rebooted_host_keeps_its_firewall_and_starts_what_was_not_stopped(
    fleet, genie, operator, shutdown
):
    host, machine = fleet.mq1, fleet.mq1.machine
    fleet.stop(fleet.start("stopped"))
    operator.succeed("deploy")
    endpoints, before = [operator.endpoint, fleet.genie(genie).endpoint], container_ids(host)
    source, rules = f"-s {host.sh(f'cat {STATE}/edge/subnets')} -j GENIE-FLEET", own_rules(host)
    assert {f"-A {chain} {source}" for chain in ("INPUT", "FORWARD", "DOCKER-USER")} < set(rules)
    assert "-A GENIE-FLEET -d 169.254.0.0/16 -j REJECT" in str(rules)

    fleet.set_timers(running=False)
    if shutdown == "clean":
        machine.stop_docker()
    machine.power_off()
    machine.boot(fleet.lab.public_key)

    assert own_rules(host) == rules
    assert host.sh("iptables --list-rules FORWARD").splitlines()[1] == "-A FORWARD -j DOCKER-USER"
    wait_for(lambda: all(probe(each).health == Health.HEALTHY for each in endpoints), "routes")
    fleet.sweeps()
    assert (container_ids(host), len(before), runs_of(genie)) == (before, 2, [])
    assert calling.status(fleet, genie) == 200
