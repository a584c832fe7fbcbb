"""Which gateways are alive. During an update there are two, and the newest takes the new calls."""

import fcntl
import time
from pathlib import Path


class Instances:
    """Each holds the lock of a file that is named after its number."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        # The clock may have been set back since an older one began.
        earlier = [int(path.stem) for path in folder.glob("[0-9]*")]
        self.own = str(max([time.time_ns(), *earlier]) + 1)
        draft = folder / f"draft-{self.own}"
        self._lock = draft.open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._file = draft.rename(folder / f"{self.own}.serving")

    def others(self) -> dict[str, bool]:
        """Return the others that are alive, and whether each still takes calls."""
        found = {}
        for path in self._folder.glob("[0-9]*"):
            if path != self._file and _is_held(path):
                found[path.stem] = path.suffix == ".serving"
        return found

    def is_newest(self) -> bool:
        return all(int(name) < int(self.own) for name, serves in self.others().items() if serves)

    def retire(self) -> None:
        self._file = self._file.rename(self._file.with_suffix(".ending"))

    def close(self) -> None:
        self._lock.close()


def _is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError):  # the second: it has just retired
        return True
    path.unlink(missing_ok=True)
    return False
