"""What the Compose template is given, and what neither it nor an override may change."""

from collections.abc import Mapping
from typing import Any

import yaml

from fleet.deploy.genie_file import VOLUMES, GenieFile
from fleet.errors import FleetError
from fleet.genies import slots
from fleet.genies.target import Target

ISOLATION = {"user": "1000:1000", "cap_drop": ["ALL"], "security_opt": ["no-new-privileges:true"]}
# Any other key of a service could undo the isolation, or the names by which it is found.
OVERRIDABLE = {
    *("cpu_shares", "cpus", "cpuset", "deploy", "devices", "dns", "dns_opt", "dns_search"),
    *("environment", "extra_hosts", "gpus", "healthcheck", "labels", "logging", "mem_limit"),
    *("mem_reservation", "memswap_limit", "oom_score_adj", "pids_limit", "restart", "runtime"),
    *("shm_size", "stop_grace_period", "storage_opt", "sysctls", "tmpfs", "ulimits", "volumes"),
}
TEMPLATE_ONLY = {"image", "container_name", "hostname", "pull_policy", "group_add", *ISOLATION}
OWN_MOUNTS = {"/genie", "/data", "/data/home", "/data/workspace", "/run/docker", "/run/gateway"}
OWN_LABELS = ("genie-fleet.", "com.docker.compose.")


def template_values(genie: GenieFile, target: Target) -> dict[str, Any]:
    """Collect what the template may use. Free text is left out, since Compose would expand it."""
    return {
        **{name: getattr(target, name) for name in ("chat", "container", "network", "host_name")},
        "image": genie.run_image,
        "slot_name": slots.NAMES[target.slot],
        "labels": target.labels,
        "has_allow_list": bool(genie.allowed_hosts),
        "slot": target.slot,
        "volumes": dict(zip(VOLUMES, target.volumes, strict=True)),
        "settings": {k: v for k, v in genie.plain().items() if isinstance(v, int | float)},
    }


def check_isolation(text: str, target: Target, has_allow_list: bool = False) -> None:
    """Refuse a Compose file that lets the Genie out, or lets Compose delete its volumes."""
    document = yaml.load(text, yaml.CSafeLoader)
    service = document["services"]["genie"]
    wrong = [key for key, value in ISOLATION.items() if service.get(key) != value]
    wrong += sorted(service.keys() - OVERRIDABLE - TEMPLATE_ONLY)
    if not service.get("labels", {}).items() >= target.labels.items():
        wrong.append("labels")
    network = document.get("networks", {}).get("default", {})
    if network.get("name") != target.network or (has_allow_list and not network.get("internal")):
        wrong.append("networks")
    external = [each.get("name") for each in document["volumes"].values() if each.get("external")]
    if not set(external) >= set(target.volumes):
        wrong.append("volumes")
    if wrong:
        raise FleetError(f"The Compose file must keep the Genie isolated: see {', '.join(wrong)}.")


def override_file(overrides: Mapping[str, Any]) -> str:
    """Write the keys as a second Compose file, in which no `$` is expanded."""
    if refused := sorted(overrides.keys() - OVERRIDABLE):
        raise FleetError(
            f"A Genie's {', '.join(refused)} cannot be overridden. "
            f"These can: {', '.join(sorted(OVERRIDABLE))}."
        )
    for label in overrides.get("labels") or ():
        if str(label).startswith(OWN_LABELS):
            raise FleetError(f"The label {label} cannot be overridden.")
    tmpfs = overrides.get("tmpfs") or []
    places = [each.partition(":")[0] for each in ([tmpfs] if isinstance(tmpfs, str) else tmpfs)]
    for place in [*places, *map(_mount_point, overrides.get("volumes") or ())]:
        if place.rstrip("/") in OWN_MOUNTS:
            raise FleetError(f"A mount at {place} would hide the Genie's own.")
    return yaml.safe_dump({"services": {"genie": dict(overrides)}}).replace("$", "$$")


def _mount_point(mount: str | Mapping[str, Any]) -> str:
    """Read the target of `TARGET`, `SOURCE:TARGET[:MODE]` or Compose's long form."""
    target = mount.get("target", "") if isinstance(mount, Mapping) else mount.split(":")[:2][-1]
    return str(target)
