"""Everything that needs asyncio, which is slow to import."""
from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Coroutine
from typing import Any

from ._future import Future
from ._native import Request

request_of_task: contextvars.ContextVar[Request | None] = contextvars.ContextVar(
    "muster.request", default=None)

# A loop holds its tasks only weakly.
_tasks: set[asyncio.Task[Any]] = set()


def _call_soon(loop: asyncio.AbstractEventLoop, *call: Any) -> None:
    try:
        loop.call_soon_threadsafe(*call)
    except RuntimeError:
        pass  # the loop has closed, and its tasks have gone with it


async def completion(future: Future) -> None:
    """Ends when the future is done. To cancel this cancels a call, but not a future that is set by
    hand, for which other tasks may be waiting."""
    loop = asyncio.get_running_loop()
    done = asyncio.Event()
    future.add_done_callback(lambda _: _call_soon(loop, done.set))
    try:
        await done.wait()
    except asyncio.CancelledError:
        if future._call is not None:
            future.cancel()
        raise


def answer(loop: asyncio.AbstractEventLoop, request: Request,
           coroutine: Coroutine[Any, Any, Any]) -> None:
    """Runs the coroutine as a task, which is cancelled if the request is."""
    async def serve() -> None:
        request_of_task.set(request)
        try:
            request._answer(await coroutine)
        except BaseException as error:
            request._fail(error)

    def start() -> None:
        task = loop.create_task(serve())
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)
        request._on_cancel(lambda: _call_soon(loop, task.cancel))

    loop.call_soon_threadsafe(start)


class LoopThread:
    """An event loop on a thread of its own."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="muster-asyncio", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop):
            self.loop.run_forever()

    def stop(self, patience: float) -> None:
        """Cancels the tasks that remain, and gives them a while to end."""
        if self._thread.is_alive():  # which it is not in a forked child
            _call_soon(self.loop, self.loop.stop)
            if self._thread is not threading.current_thread():
                self._thread.join(patience)
