"""The last step of a deploy: wait until the Genie answers at its public address."""

import dataclasses
import time
from collections.abc import Callable

from fleet.deploy.failures import Cause, StepError
from fleet.genies import client
from fleet.genies.probes import Endpoint, Health, probe

STILL_ISSUING = "The certificate is still issuing."
LOOK_EVERY_SECONDS = 3


def wait(
    endpoint: Endpoint,
    budget: float,
    has_crashed: Callable[[], bool],
    answers_inside: Callable[[], bool],
) -> list[str]:
    """Poll until it is healthy, and return notices. The two callables look on the host."""
    started = last_look = time.monotonic()
    while (answer := probe(endpoint)).health != Health.HEALTHY:
        waited = time.monotonic() - started
        if waited > budget:
            if answer.health == Health.TLS_ERROR and answers_inside():
                return [STILL_ISSUING]
            message = f"{endpoint.url} was not healthy in {budget:.0f} s ({answer.detail})."
            raise StepError(Cause.UNHEALTHY, message)
        if time.monotonic() - last_look > LOOK_EVERY_SECONDS:
            if has_crashed():
                raise StepError(Cause.CRASHED, "The container exited soon after it started.")
            last_look = time.monotonic()
        time.sleep(min(2, max(0.025, waited / 10)))
    return []


def image_notices(endpoint: Endpoint, password: str) -> list[str]:
    """Say so if the Genie's runtime has ignored the settings of its workspace."""
    activity = client.activity(endpoint, password)
    if activity.has_workspace or activity.state == "silent":
        return []
    return [f"A setup script, a branch, a directory or Git over SSH {client.NEEDS_NEW_IMAGE}"]


def answers_without_password(endpoint: Endpoint) -> bool:
    """Whether the Genie's API lets anyone in.

    TLS is not verified, since no secret is sent and the certificate may still be issuing.
    """
    try:
        status = dataclasses.replace(endpoint, verify=False).status_code("/api/agent/status")
    except OSError:
        return False
    return status // 100 == 2
