"""A bare server that boots with systemd, as a rented one does."""

import subprocess
from pathlib import Path
from typing import IO

import psutil

from lab.marquee import CLEAN_ENV, Marquee
from lab.shell import LabError, wait_for

BOOT_SCRIPT = Path(__file__).with_name("boot-systemd.sh")


class SystemdServer(Marquee):
    def reboot(self, public_key: str) -> None:
        """Shut it down as `reboot` does, and boot it again."""
        assert self._machine
        self.sh("systemctl reboot --no-block")
        self._machine.wait(300)
        self.init_pid = 0
        self.power_off()
        self.boot(public_key)

    def _launch(self, public_key: str, log: IO[str]) -> int:
        self._machine = machine = subprocess.Popen(
            [
                *("setpriv", "--pdeathsig=KILL", "unshare", "--mount"),
                *("sh", str(BOOT_SCRIPT), *self._boot_arguments(public_key)),
            ],
            cwd=self.folder,
            env=CLEAN_ENV,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

        def init() -> int | None:
            if machine.poll() is not None:
                raise LabError(f"{self.name} did not boot:\n{Path(log.name).read_text()}")
            children = psutil.Process(machine.pid).children()
            try:
                return next((each.pid for each in children if each.name() == "systemd"), None)
            except psutil.NoSuchProcess:
                return None

        return wait_for(init, f"systemd on {self.name}")

    def _start_services(self) -> None:
        """Only wait: systemd starts them."""
        state = "systemctl is-system-running 2>&1 || true"
        wait_for(lambda: self.sh(state) in ("running", "degraded"), f"{self.name} to boot", 300)
