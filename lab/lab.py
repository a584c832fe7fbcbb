"""One lab: a folder, a private network, Marquees and a scripted model. Several can run at once."""

import contextlib
import functools
import itertools
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from lab import debian, images
from lab.cache import cached
from lab.marquee import BARE, Kind, Marquee
from lab.services.gitea import Gitea
from lab.services.model import ScriptedModel
from lab.shell import LabError, background, progress, run
from lab.systemd_server import SystemdServer

# Short, since Unix sockets live below it, and on disk, since images do.
LABS = Path("/var/tmp/genie-lab")
MOST_LABS = 16
# On a host's disk: the folders of each image store, and the big and unchanging parts in them.
STORES: dict[Kind, tuple[list[str], list[str]]] = {
    "plain": (["docker/image", "docker/overlay2"], ["docker/overlay2/*/diff"]),
    "containerd": (["containerd"], ["containerd/*/snapshots/*/fs", "containerd/*/blobs/sha256/*"]),
}


class Lab(contextlib.ExitStack):
    """Whatever is entered into it is ended with it."""

    model: ScriptedModel

    def __init__(
        self,
        kinds: Mapping[str, Kind] = {"mq1": "plain", "mq2": "containerd"},
        with_images: bool = True,
        every_provider: bool = False,
    ) -> None:
        super().__init__()
        self._with_images = with_images
        self.archives = images.archives(every_provider)
        self._kinds = kinds
        self._host_numbers = itertools.count(11)
        self.marquees: dict[str, Marquee] = {}

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self) -> None:
        sweep()
        number = self._take_a_number()
        self.folder = LABS / str(number)
        self.folder.mkdir()
        self.callback(_remove, number)
        self.gateway = f"10.231.{number}.1"
        self.ssh_key = self.folder / "id_ed25519"
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", self.ssh_key)
        self.public_key = self.ssh_key.with_suffix(".pub").read_text().strip()
        for name, kind in self._kinds.items():
            self.marquees[name] = self.enter_context(self.one_more(name, kind))
        self.model = self.enter_context(ScriptedModel(self.gateway))

    @contextlib.contextmanager
    def one_more(self, name: str, kind: Kind = "plain") -> Iterator[Marquee]:
        """Boot one more host. Afterwards nothing is left of it."""
        marquee = self._marquee(name, next(self._host_numbers), kind)
        try:
            if self._with_images and kind not in BARE:
                self._give_images(marquee)
            with progress(f"Booting the Marquee {name}"):
                marquee.boot(self.public_key)
            with _forwarded(marquee):
                yield marquee
        finally:
            marquee.power_off()
            shutil.rmtree(marquee.folder, ignore_errors=True)

    @functools.cached_property
    def gitea(self) -> Gitea:
        """It starts when it is first needed."""
        return self.enter_context(Gitea(self.folder / "gitea", self.gateway))

    def reinstall(self, marquee: Marquee) -> None:
        """Give a host a new disk. Only its name and address stay."""
        marquee.power_off()
        shutil.rmtree(marquee.folder)
        self._give_images(marquee)
        marquee.boot(self.public_key)

    def _marquee(self, name: str, host_number: int, kind: Kind) -> Marquee:
        link, address = f"gl{self.folder.name}-{name}", f"10.231.{self.folder.name}.{host_number}"
        make = SystemdServer if kind == "systemd" else Marquee
        marquee = make(name, self.folder / name, link, address, self.gateway, kind)
        self.callback(marquee.power_off)
        return marquee

    def _give_images(self, marquee: Marquee) -> None:
        """Give it Docker's own store from the cache. Loading the archives takes half a minute."""
        kind: Kind = marquee.kind if marquee.kind in STORES else "plain"
        folders, layers = STORES[kind]

        def build(store: Path) -> None:
            loader = self._marquee("loader", 10, kind)
            loader.boot(self.public_key)
            for archive in self.archives:
                loader.load(archive)
            loader.power_off()
            for folder in folders:
                (store / folder).parent.mkdir(exist_ok=True)
                run("mv", loader.folder / folder, store / folder)
            shutil.rmtree(loader.folder)

        store = cached(
            f"loaded-{kind}-{self.archives[-1].parts[-3]}",
            map(str, [debian.marquee_root(), *self.archives]),
            build,
        )
        # The layers are not copied. boot.sh mounts the cache read-only, and links lead there.
        run("rsync", "-a", *(f"--exclude=/{each}" for each in layers), f"{store}/", marquee.folder)
        for layer in (found.relative_to(store) for each in layers for found in store.glob(each)):
            (marquee.folder / layer).symlink_to(f"/var/lib/lab-layers/{layer}")
        (marquee.folder / "layers").symlink_to(store)

    def _take_a_number(self) -> int:
        for number in range(MOST_LABS):
            with contextlib.suppress(Timeout):
                self.enter_context(_lock(number))
                return number
        raise LabError(f"{MOST_LABS} labs are running already.")


@contextlib.contextmanager
def _forwarded(marquee: Marquee) -> Iterator[None]:
    """Browsers and curl send *.localhost to loopback, so the port is offered there."""
    port = marquee.https_port
    with background(
        "socat",
        f"TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=128",
        f"TCP:{marquee.address}:{port},nodelay",
        stderr=subprocess.DEVNULL,
    ):
        yield


def sweep() -> None:
    """Remove what crashed labs left on disk. Their processes and links ended with them."""
    LABS.mkdir(exist_ok=True)
    for number in range(MOST_LABS):
        with contextlib.suppress(Timeout), _lock(number):
            _remove(number)


def _lock(number: int) -> FileLock:
    return FileLock(LABS / f"{number}.lock", timeout=0)


def _remove(number: int) -> None:
    shutil.rmtree(LABS / str(number), ignore_errors=True)
    cgroups = Path("/sys/fs/cgroup")
    for depth in ("", "*/"):  # cgroup v2, and v1 with a tree per controller
        for parent in cgroups.glob(f"{depth}genie-lab-gl{number}-*"):
            for cgroup in sorted(parent.glob("**/"), reverse=True):
                with contextlib.suppress(OSError):
                    cgroup.rmdir()
