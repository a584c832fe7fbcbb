"""Have a worker ask a host something, and wait for its answer. The panel reaches no host itself."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

from redis import RedisError
from rq.utils import import_attribute

from fleet.errors import FleetError
from jobs.queue import lock, queues, redis_keys

T = TypeVar("T")
WORKER_SECONDS = 5


def ask(function: Callable[..., T], *arguments: str, seconds: float) -> T:
    """Return what the function gives in a worker. Those who ask the same at once share one job.

    Arguments and answers pass through Redis, so a secret in them must be sealed or redacted.
    """
    call = (f"{function.__module__}.{function.__name__}", *arguments)
    name = f"errand:{hashlib.sha256(json.dumps(call).encode()).hexdigest()[:16]}"
    began, redis = time.monotonic(), queues.redis()
    try:
        earlier = redis.get(redis_keys.answer(name))
        while (answer := redis.get(redis_keys.answer(name))) in (earlier, None):
            waited = time.monotonic() - began
            if waited > WORKER_SECONDS and not redis.exists(redis_keys.worker_alive(queues.HOSTS)):
                raise FleetError("No worker is there to ask the host. Run `geniectl up`.")
            if waited > seconds:
                raise FleetError("The host was asked, and no answer has come yet. Try again.")
            queues.enqueue_once(queues.HOSTS, name, f"{__name__}.perform", name, *call)
            time.sleep(0.05)
    except RedisError:
        raise FleetError("Redis does not answer, so no worker can ask the host.") from None
    reply: dict[str, Any] = json.loads(answer or "")
    if "error" in reply:
        raise FleetError(reply["error"], *reply["where"])
    result: T = reply["result"]
    return result


def perform(name: str, function: str, *arguments: str) -> None:
    with lock.held(name) as held:
        if not held:
            return
        reply: dict[str, Any] = {"error": "That failed. See the worker's log.", "where": []}
        try:
            reply = {"result": import_attribute(function)(*arguments)}
        except FleetError as error:
            reply = {"error": str(error), "where": error.where}
        finally:
            answer = json.dumps(reply | {"id": uuid.uuid4().hex})
            queues.redis().set(redis_keys.answer(name), answer, ex=10)
