import pytest

from fleet.agents.config import Registry
from fleet.agents.providers import PROVIDERS
from fleet.marquees import images as recipes
from fleet.store import images
from jobs.actions import marquees
from lab.images import LAB_BASE
from lab.shell import wait_for
from tests.support.host import REGISTRY, REGISTRY_LOGIN
from tests.support.records import USER, do, fresh, kinds, runs_of

LATEST = PROVIDERS["claude-code"].image


@pytest.fixture
def host(fleet):
    """A Marquee of its own, and a control plane with no archive."""
    folder = fleet.plane.home / "images"
    kept = folder.rename(folder.with_name("kept"))
    folder.mkdir()
    try:
        with fleet.spare() as host:
            yield host
    finally:
        for archive in folder.iterdir():
            archive.unlink()
        kept.replace(folder)


def id_of(host, tag):
    return host.inspect(tag)["Id"]


def image(fleet):
    return do(images.on_marquee, fleet.marquee("spare").id)[0]


def offer(fleet, host, source):
    """As an archive on the control plane, which the host does not have."""
    now, new = id_of(host, LATEST), id_of(host, source)
    host.sh(f"""docker tag {new} {LATEST}; docker save -o /var/lib/docker/new.tar {LATEST}
                docker tag {now} {LATEST}; docker rmi {source}""")
    (host.machine.folder / "docker/new.tar").replace(fleet.plane.home / "images/new.tar")
    fleet.ctl("marquee", "setup", "spare", "--wait")
    return new


@pytest.mark.long
@pytest.mark.parametrize(("fault", "redeploys"), [("LIFE=0", 2), ("BROKEN_CLI=1", 3)])
def test_an_update_rolls_through_idle_genies_and_a_bad_one_stops_at_the_first(
    fleet, host, fault, redeploys
):
    host.sh(f"docker tag {host.tiny_image()} {LATEST}")
    old, good, bad = (
        id_of(host, LATEST),
        host.tiny_image("good", "A=1"),
        host.tiny_image("bad", fault),
    )
    with fleet.with_settings(rollout_soak_seconds=1, upkeep_seconds=1):
        fleet.add_spare()
        started = [fleet.request_start(name, on="spare", image="") for name in ("a", "b", "busy")]
        *_, busy = (fleet.until(chat, "running") for chat in started)
        pid = host.inspect(fleet.container(busy))["State"]["Pid"]
        host.sh(f"touch /proc/{pid}/root/dev/shm/busy")

        new = offer(fleet, host, good)
        wait_for(lambda: "idle" in image(fleet).detail, "the idle Genies")
        assert [fresh(chat).image_id for chat in started] == [new, new, old]
        host.sh(f"rm /proc/{pid}/root/dev/shm/busy")
        wait_for(lambda: image(fleet).state == "current", "the last Genie")
        assert id_of(host, "genie-runtime:claude-code-previous") == old

        offer(fleet, host, bad)
        wait_for(lambda: image(fleet).state == "failed", "the roll-out to stop")
        wait_for(lambda: fleet.marquee("spare").setup == "ready", "the previous image")
        assert [fleet.until(chat, "running").image_id for chat in started] == [new] * 3

    assert sorted(kinds(chat).count("drift") for chat in started) == [1, 1, redeploys]
    assert id_of(host, LATEST) == new
    assert "so the previous one stays" in image(fleet).detail


@pytest.mark.long
def test_images_are_pulled_with_the_marquees_login_and_a_missing_one_costs_no_other(fleet, host):
    host.serve_private_image()
    source, wanted = f"{REGISTRY}/runtime:gemini-latest", id_of(host, host.tiny_image())
    host.sh(f"""docker tag {wanted} {source}; docker --config /tmp/pusher push {source}
                docker rmi {source}""")
    with fleet.with_settings(image_repository=f"{REGISTRY}/runtime"):
        fleet.add_spare()
        marquees.change(USER, fleet.marquee("spare").id, {}, Registry(**REGISTRY_LOGIN))
        said = fleet.refused("marquee", "images", "spare", "cursor", "gemini", "--wait")

    assert "The cursor image could not be pulled" in said
    marquee = fleet.marquee("spare")
    assert (marquee.condition, list(marquee.image_problems)) == ("ready", ["cursor"])
    assert runs_of(marquee)[-1].result == "terminal"
    assert "cursor" not in " ".join(marquee.warnings)
    fleet.ctl("marquee", "give-up-image", "spare", "cursor")
    assert (fleet.marquee("spare").providers, fleet.marquee("spare").image_problems) == (
        ["gemini"],
        {},
    )
    assert id_of(host, PROVIDERS["gemini"].image) == wanted
    assert host.sh("grep -rl puller /home/deploy /tmp/tmp.* 2>/dev/null || true") == ""


@pytest.mark.long
def test_an_image_is_built_on_the_marquee_only_when_its_recipe_differs(fleet, host):
    """The layers that need a network are found in the image that is there."""
    stale = f"--change 'LABEL {recipes.RECIPE_LABEL}=stale'"
    host.sh(f"docker create --name old {LATEST}; docker commit {stale} old {LATEST}; docker rm old")
    with fleet.with_settings(base_image=LAB_BASE):
        fleet.add_spare()
        fleet.ctl("marquee", "images", "spare", "claude-code", "--wait")
        label = host.inspect(LATEST)["Config"]["Labels"][recipes.RECIPE_LABEL]
        assert label == recipes.recipe(PROVIDERS["claude-code"])
        assert fleet.answers(fleet.start(on="spare", image=""))

        fleet.ctl("marquee", "images", "spare", "claude-code", "--wait")
    assert "changed=0" in runs_of(fleet.marquee("spare"))[-1].log
