"""Run the halves of a connection side by side, for as long as all of them go on."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any


async def until_one_ends(*courses: Coroutine[Any, Any, Any]) -> None:
    running = [asyncio.create_task(each) for each in courses]
    try:
        ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for each in running:
            each.cancel()
        await asyncio.wait(running)
    for each in ended:
        with contextlib.suppress(ConnectionError):  # one side has left
            each.result()


async def as_long_as(holds: Callable[[], object]) -> None:
    while holds():
        await asyncio.sleep(0.5)
