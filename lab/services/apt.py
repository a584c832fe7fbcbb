"""An apt mirror for the bare servers, which have no route out."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from lab.cache import cached
from lab.marquee import Marquee
from lab.services.http import service
from lab.shell import run


def index_entry(package: Path) -> str:
    content = package.read_bytes()
    return (
        f"{run('dpkg-deb', '--field', package)}Filename: ./{package.name}\n"
        f"Size: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
    )


@contextlib.contextmanager
def mirror_for(server: Marquee, without: Iterable[str] = ()) -> Iterator[None]:
    """Make it the server's only source of packages."""
    packages = sorted(server.root.with_name("packages").glob("*.deb"))
    offered = [each for each in packages if each.name.partition("_")[0] not in without]

    def build(folder: Path) -> None:
        (folder / "Packages").write_text("\n".join(map(index_entry, offered)))

    index = cached("apt-index", map(str, offered), build) / "Packages"
    with _serving(server.gateway, {each.name: each for each in [*offered, index]}) as url:
        server.sh("rm -f /etc/apt/apt.conf.d/*mmdebstrap")
        server.sh("cat >/etc/apt/sources.list", f"deb [trusted=yes] {url}/ ./\n")
        if server.kind == "bare":
            # Docker's init script raises limits, which a lab's namespaces may not.
            hook = "DPkg::Post-Invoke {\"echo 'ulimit() { :; }' >>/etc/default/docker\";};"
            server.sh("cat >/etc/apt/apt.conf.d/lab", hook)
        yield


def _serving(address: str, files: Mapping[str, Path]) -> contextlib.AbstractContextManager[str]:
    return service(
        address,
        lambda request, _: (
            (200, {}, file.read_bytes())
            if (file := files.get(unquote(request.path.rpartition("/")[2])))
            else (404, {}, b"")
        ),
    )
