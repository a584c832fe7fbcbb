import json
import tarfile

import pytest

from fleet.agents.config import Registry
from fleet.agents.providers import PROVIDERS
from fleet.marquees import images as recipes
from fleet.store import images
from jobs.actions import marquees
from lab import debian
from lab.builder import builder
from lab.images import LAB_BASE, TRAEFIK_IMAGE
from lab.shell import LabError, wait_for
from tests.support.geniectl import run_process
from tests.support.host import REGISTRY, REGISTRY_LOGIN
from tests.support.records import USER, do, fresh, kinds, runs_of

LATEST = PROVIDERS["claude-code"].image


both_stores = pytest.mark.parametrize("host", ["plain", "containerd"], indirect=True)


@pytest.fixture
def host(fleet, request):
    """A Marquee of its own, and a control plane with no archive."""
    folder = fleet.plane.home / "images"
    kept = folder.rename(folder.with_name("kept"))
    folder.mkdir()
    try:
        with fleet.spare(getattr(request, "param", "plain")) as host:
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
@pytest.mark.parametrize(
    ("host", "fault", "redeploys"),
    [("plain", "LIFE=0", 2), ("containerd", "LIFE=0", 2), ("plain", "BROKEN_CLI=1", 3)],
    indirect=["host"],
)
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
@both_stores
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


def base_that_runs_nothing(host, tag, *lines):
    """The runtime image as a base. Its shell skips each RUN, since the host has no route out."""
    dockerfile = "\n".join([f"FROM {LATEST}", 'SHELL ["/bin/true"]', *lines])
    host.sh(f"docker build -q -t {tag} -", stdin=dockerfile)
    return tag


@pytest.mark.long
@pytest.mark.parametrize("builder_kind", ["classic", "BuildKit"])
@pytest.mark.parametrize("host", ["containerd"], indirect=True)
def test_a_build_on_the_containerd_store_can_be_rolled_back(fleet, host, builder_kind):
    """That store keeps no record of an image whose name a build takes."""
    base = base_that_runs_nothing(host, "broken:1", "USER root", 'RUN ["rm", "/usr/bin/python3"]')
    stale = f"FROM {LATEST}\nLABEL {recipes.RECIPE_LABEL}=stale"
    host.sh(f"docker build -q -t {LATEST} -", stale)
    if builder_kind == "BuildKit":
        [buildx] = debian.bare_root().with_name("packages").glob("docker-buildx_*")
        (host.machine.folder / "docker/buildx.deb").write_bytes(buildx.read_bytes())
        host.sh("dpkg --install /var/lib/docker/buildx.deb")
    good = id_of(host, LATEST)
    with fleet.with_settings(base_image=base, upkeep_seconds=1):
        fleet.add_spare()
        chat = fleet.start(on="spare", image="")

        fleet.ctl("marquee", "images", "spare", "claude-code", "--wait")

        assert id_of(host, LATEST.replace("latest", "previous")) == good
        wait_for(lambda: image(fleet).state == "failed", "the roll-out to stop")
        wait_for(lambda: fleet.marquee("spare").setup == "ready", "the previous image")
        assert fleet.until(chat, "running").image_id == id_of(host, LATEST) == good
    assert "outgoing" not in host.sh("docker images")


@pytest.mark.long
def test_an_archive_for_another_architecture_is_not_sent_and_the_image_is_built(fleet, host):
    parts = {
        "manifest.json": [{"Config": "0.json", "RepoTags": [LATEST], "Layers": []}],
        "0.json": {"architecture": "riscv64", "rootfs": {"diff_ids": []}},
    }
    with tarfile.open(fleet.plane.home / "images/other.tar", "w") as tar:
        for name, document in parts.items():
            (file := host.machine.folder / name).write_text(json.dumps(document))
            tar.add(file, name)
    base = base_that_runs_nothing(host, "base:1")
    host.sh(f"docker rmi {LATEST}")

    with fleet.with_settings(base_image=base):
        fleet.add_spare()

    assert "other.tar was not sent: it is for riscv64" in runs_of(fleet.marquee("spare"))[-1].log
    assert fleet.answers(fleet.start(on="spare", image=""))


@pytest.mark.long
def test_traefik_and_a_builds_base_are_pulled_with_the_marquees_login(fleet, host):
    host.serve_private_image()
    names = {"traefik_image": f"{REGISTRY}/traefik:1", "base_image": f"{REGISTRY}/base:1"}
    host.sh(f"docker tag {TRAEFIK_IMAGE} {names['traefik_image']}")
    base_that_runs_nothing(host, names["base_image"])
    for name in names.values():
        host.sh(f"docker --config /tmp/pusher push {name}; docker rmi {name}")
    with fleet.with_settings(**names):
        with pytest.raises(LabError, match="The registry denied the image"):
            fleet.add_spare()

        marquees.change(USER, fleet.marquee("spare").id, {}, Registry(**REGISTRY_LOGIN))
        fleet.ctl("marquee", "images", "spare", "gemini", "--wait")

    assert host.inspect("genie-traefik")["Config"]["Image"] == names["traefik_image"]
    assert id_of(host, PROVIDERS["gemini"].image)


@pytest.mark.long
def test_build_image_makes_an_archive_that_a_setup_sends(fleet, host):
    host.sh(f"docker rmi {LATEST}")
    with builder() as engine:
        ours = {name: value for name, value in engine.items() if name.startswith("DOCKER_")}
        environment = fleet.plane.environment | ours | {"GENIE_BASE_IMAGE": LAB_BASE}
        done = run_process(environment, "build-image", "Claude-Code")
    assert done.stdout.endswith("/images/claude-code.tar\n"), done.stderr

    fleet.add_spare()

    assert fleet.answers(fleet.start(on="spare", image=""))
