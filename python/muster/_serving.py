"""Requests whose handlers returned a future or a coroutine, and are answered later."""
from __future__ import annotations

import sys
from _thread import allocate_lock

from . import _native
from ._future import Future

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Coroutine
    from typing import Any

    from ._coroutines import LoopThread


def current_request() -> _native.Request | None:
    """The request that this thread or task is serving."""
    request = _native.current_request()
    coroutines = sys.modules.get("muster._coroutines")
    if request is None and hasattr(coroutines, "request_of_task"):
        from ._coroutines import request_of_task
        return request_of_task.get()
    return request


def _pass_on(future: Future, request: _native.Request) -> None:
    try:
        request._answer(future.wait())
    except BaseException as error:
        request._fail(error)


class Deferrer:
    """Sees to one agent's. Coroutines run on `loop`, or on a thread that starts with the first."""

    def __init__(self) -> None:
        self.loop: AbstractEventLoop | None = None
        self._thread: LoopThread | None = None
        self._lock = allocate_lock()

    def __call__(self, request: _native.Request, later: Future | Coroutine[Any, Any, Any]) -> None:
        if isinstance(later, Future):
            later.add_done_callback(lambda future: _pass_on(future, request))
            return
        from . import _coroutines
        with self._lock:
            if self.loop is None:
                self._thread = _coroutines.LoopThread()
                self.loop = self._thread.loop
        _coroutines.answer(self.loop, request, later)

    def stop(self, patience: float) -> None:
        thread, self._thread = self._thread, None
        if thread:
            thread.stop(patience)
