"""The event loop that has all of the agent's gRPC, however many sockets the kubelet needs."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Apart from the loop's own threads, so that the kubelet never waits behind the registrations of many pools.
_answering = ThreadPoolExecutor(16, "kubelet call")
_starting = threading.Lock()


def event_loop() -> asyncio.AbstractEventLoop:
    """It runs on a thread of its own from the first call on."""
    with _starting:
        return _started_loop()


@cache
def _started_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="kubelet", daemon=True).start()
    return loop


async def answer_on_thread(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """For the part of an answer that may block."""
    return await asyncio.wrap_future(_answering.submit(function, *args, **kwargs))


class Wakeup:
    """Ends the sleep of one task on the loop, from any thread. One that comes early ends its next sleep."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def set(self) -> None:
        event_loop().call_soon_threadsafe(self._event.set)

    async def sleep(self, seconds: float | None) -> None:
        timer = None if seconds is None else event_loop().call_later(seconds, self._event.set)
        try:
            await self._event.wait()
        finally:
            self._event.clear()
            if timer:
                timer.cancel()
