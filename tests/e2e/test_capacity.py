import pytest

from jobs.actions.edits import MountedFile
from tests.support.host import STATE


def test_a_full_disk_is_named_before_the_deploy_and_an_endless_log_is_capped(fleet, genie):
    host, talker = fleet.mq1, genie
    fleet.inside(talker, "yes $(seq -s . 2000) | head -c 60M >/proc/1/fd/1")
    log = host.inspect(fleet.container(talker))["LogPath"]
    assert 20 < int(host.sh(f"cat {log}* | wc -c")) / 2**20 < 31

    volumes = host.volumes()
    host.sh(f"mount -t tmpfs -o size=2m,uid=1500 small {STATE}/projects")
    try:
        chat = fleet.request_start("big", files=[MountedFile(name="big", content=bytes(3 * 2**20))])
        run = fleet.first_result(chat)
        assert (run.result, run.step) == ("temporary", "gate")
        assert "disk is nearly full" in run.reason
        assert (host.volumes(), host.stored(talker.agent_id)) == (volumes, "precious")
    finally:
        host.sh(f"umount --lazy {STATE}/projects")
    fleet.until(chat, "running")


@pytest.mark.long
def test_forty_genies_run_on_one_marquee_and_its_memory_is_called_overcommitted(fleet, page):
    image = fleet.mq1.tiny_image()
    started = [fleet.request_start(f"g{number}", image=image) for number in range(40)]

    for chat in started:
        fleet.until(chat, "running", 600)

    assert len(fleet.mq1.containers("status=running")) == 40 + 2  # Traefik and the Docker proxy
    assert len(fleet.mq1.networks()) == 40
    assert all(map(fleet.answers, started))
    page.goto(f"{fleet.plane.url}/marquees/{chat.marquee_id}")
    assert "its Genies may use 163,840 MB" in page.locator("#state").inner_text()
