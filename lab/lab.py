"""One lab: a folder, a private network, Marquees and a scripted model. Several can run at once."""

import contextlib
import functools
import itertools
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from lab import debian, images
from lab.cache import cached
from lab.marquee import Marquee
from lab.services.gitea import Gitea
from lab.services.model import ScriptedModel
from lab.shell import LabError, background, progress, run

# Short, since Unix sockets live below it, and on disk, since images do.
LABS = Path("/var/tmp/genie-lab")
MOST_LABS = 16


class Lab(contextlib.ExitStack):
    """Whatever is entered into it is ended with it."""

    model: ScriptedModel

    def __init__(
        self,
        names: tuple[str, ...] = ("mq1", "mq2"),
        with_images: bool = True,
        every_provider: bool = False,
    ) -> None:
        super().__init__()
        self._with_images = with_images
        self.archives = images.archives(every_provider)
        self._names = names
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
        for name in self._names:
            self.marquees[name] = self.enter_context(self.one_more(name))
        self.model = self.enter_context(ScriptedModel(self.gateway))

    @contextlib.contextmanager
    def one_more(self, name: str, bare: bool = False) -> Iterator[Marquee]:
        """A bare one has only sshd, sudo and Python. Afterwards nothing is left of it."""
        marquee = self._marquee(name, next(self._host_numbers), bare)
        try:
            if self._with_images and not bare:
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

    def _marquee(self, name: str, host_number: int, bare: bool = False) -> Marquee:
        link, address = f"gl{self.folder.name}-{name}", f"10.231.{self.folder.name}.{host_number}"
        marquee = Marquee(name, self.folder / name, link, address, self.gateway, bare)
        self.callback(marquee.power_off)
        return marquee

    def _give_images(self, marquee: Marquee) -> None:
        """Give it Docker's own store from the cache. Loading the archives takes half a minute."""

        def build(store: Path) -> None:
            loader = self._marquee("loader", 10)
            loader.boot(self.public_key)
            for archive in self.archives:
                loader.load(archive)
            loader.power_off()
            run("mv", loader.folder / "docker/image", loader.folder / "docker/overlay2", store)

        store = cached(
            f"loaded-{self.archives[-1].parts[-3]}",
            map(str, [debian.marquee_root(), *self.archives]),
            build,
        )
        disk = marquee.folder / "docker"
        disk.mkdir(parents=True)
        run("cp", "-a", store / "image", disk)
        # The layers' files are not copied. boot.sh mounts them read-only, and these lead there.
        run("rsync", "-a", "--exclude=/overlay2/*/diff", store / "overlay2", disk)
        for layer in (each.parent.name for each in store.glob("overlay2/*/diff")):
            (disk / "overlay2" / layer / "diff").symlink_to(f"/var/lib/lab-layers/{layer}/diff")
        (marquee.folder / "layers").symlink_to(store / "overlay2")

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
