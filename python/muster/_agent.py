"""One worker's end of a job."""
from __future__ import annotations

import atexit
import os

from . import _native
from ._errors import DeadlockError, InvalidError
from ._future import Future
from ._group import Group
from ._reference import Reference
from ._serving import Deferrer
from ._store import Store

TYPE_CHECKING = False
if not TYPE_CHECKING:
    def overload(function):
        return function
else:
    from collections.abc import Callable, Sequence
    from typing import Any, TypeVar, overload

    from ._native import Worker

    F = TypeVar("F", bound=Callable[..., Any])

# How long closing waits for handlers that are still running, in seconds.
_PATIENCE = 2.0

_COROUTINE = 0x80  # inspect.CO_COROUTINE

# As the library's variables spell it.
_SWITCH = {"on": True, "yes": True, "true": True, "1": True,
           "off": False, "no": False, "false": False, "0": False}

# An agent serves until it is closed, whether or not the program still has it.
_open: set[Agent] = set()


def _pickle_switch() -> bool | None:
    text = os.environ.get("MUSTER_ALLOW_PICKLE", "").strip()
    if text and text.lower() not in _SWITCH:
        raise InvalidError(f'MUSTER_ALLOW_PICKLE is "{text}"; give on or off')
    return _SWITCH.get(text.lower())


class Agent:
    """A worker. Register its functions, and then enter it to join the job:

        agent = muster.Agent()

        @agent.function
        def add(a, b):
            return a + b

        with agent:
            print(agent.call("worker0", "add", 1, 2))

    The options are the fields of the C library's `muster_options`, and what is left out comes from
    the environment. Pickles are allowed by default only while authentication is on.

    Timeouts are in seconds. None is the agent's default, and `math.inf` is for ever.
    """

    def __init__(self, name: str | None = None, *, rank: int | None = None,
                 world_size: int | None = None, store: str | None = None,
                 allow_pickle: bool | None = None, **options: object) -> None:
        options.update(name=name, rank=rank, world_size=world_size, store=store)
        if allow_pickle is None:
            allow_pickle = _pickle_switch()
        self._deferrer = Deferrer()
        self._core = _native.Core(options, allow_pickle, self._deferrer)
        self._joined = self._closed = False
        self.store = Store(self._core)
        _open.add(self)

    # Life.

    def join(self) -> None:
        """Claims a name and a rank, and blocks until the whole job has arrived."""
        if self._joined:
            raise InvalidError("an agent joins once; make another to join again")
        self._joined = True
        try:
            self._core.join()
        except BaseException:
            self.close()
            raise

    def shutdown(self) -> None:
        """Keeps serving until every worker has called this and no call is in progress anywhere.
        Then closes the agent."""
        self._depart(self._core.shutdown)

    def leave(self) -> None:
        """Finishes this worker's calls and requests, and closes the agent. The job goes on."""
        self._depart(self._core.leave)

    def close(self) -> None:
        """Stops at once: calls in progress fail, and the job sees this worker as having left."""
        self._closed = True
        self._core.stop()
        self._deferrer.stop(_PATIENCE)
        if self._core.close(_PATIENCE):
            _open.discard(self)

    def _depart(self, depart: Callable[[], None]) -> None:
        try:
            depart()
        except (DeadlockError, InvalidError):
            raise  # it was refused, as it is in a handler, and the agent runs on
        except BaseException:
            self.close()
            raise
        self.close()

    def __enter__(self) -> Agent:
        if not self._joined:
            self.join()
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind or self._closed:
            self.close()
        elif self.world_size:
            self.shutdown()
        else:
            self.leave()

    async def __aenter__(self) -> Agent:
        import asyncio
        self._deferrer.loop = self._deferrer.loop or asyncio.get_running_loop()
        await self._in_thread(self.__enter__)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        await self._in_thread(lambda: self.__exit__(kind))

    async def _in_thread(self, function: Callable[[], object]) -> None:
        import asyncio
        try:
            await asyncio.to_thread(function)
        except asyncio.CancelledError:
            self._core.stop()
            raise

    # Identity, as in <muster/job.h>.

    @property
    def name(self) -> str:
        return str(self._core.facts()["name"])

    @property
    def rank(self) -> int:
        return int(self._core.facts()["rank"])

    @property
    def world_size(self) -> int:
        """0 in an elastic job."""
        return int(self._core.facts()["world_size"])

    @property
    def job(self) -> str:
        return str(self._core.facts()["job"])

    @property
    def role(self) -> str:
        return str(self._core.facts()["role"])

    @property
    def role_index(self) -> int:
        return int(self._core.facts()["role_index"])

    @property
    def local_rank(self) -> int:
        return int(self._core.facts()["local_rank"])

    @property
    def replica(self) -> int:
        return int(self._core.facts()["replica"])

    @property
    def door_port(self) -> int:
        """The front door's port, or 0."""
        return int(self._core.facts()["door_port"])

    def counters(self) -> dict[str, int]:
        """The fields of `muster_counters`."""
        return self._core.counters()

    # Serving.

    @overload
    def function(self, function: F, /, *, name: str | None = None, serial: bool = False) -> F: ...

    @overload
    def function(self, /, *, name: str | None = None, serial: bool = False) -> Callable[[F], F]: ...

    def function(self, function: Any = None, /, *, name: str | None = None,
                 serial: bool = False) -> Any:
        """A decorator: serves a function of Python objects to the job's Python workers.

        It may be `async def`, or return a Future. A serial one runs one call at a time.
        """
        return self._register(function, name, False, serial)

    @overload
    def handler(self, function: F, /, *, name: str | None = None, serial: bool = False) -> F: ...

    @overload
    def handler(self, /, *, name: str | None = None, serial: bool = False) -> Callable[[F], F]: ...

    def handler(self, function: Any = None, /, *, name: str | None = None,
                serial: bool = False) -> Any:
        """As `function`, for one that takes a Request and returns a Message, bytes or None. Nothing
        is pickled, so C workers and the front door can call it too."""
        return self._register(function, name, True, serial)

    def _register(self, function: Any, name: str | None, raw: bool, serial: bool) -> Any:
        if function is None:
            return lambda function: self._register(function, name, raw, serial)
        if not callable(function):
            raise TypeError(f"expected a function, not {function!r}; a name is given by name=")
        if serial and getattr(getattr(function, "__code__", None), "co_flags", 0) & _COROUTINE:
            raise InvalidError("an `async def` function cannot be serial; use an asyncio.Lock")
        self._core.register(function.__name__ if name is None else name, function, raw, serial)
        return function

    # Calling.

    def call(self, worker: str, function: str | Callable[..., Any], /, *args: Any,
             timeout: float | None = None, **kwargs: Any) -> Any:
        """Calls a function there, and blocks for its result.

        `function` is a registered name, or any callable that pickles. A name with one Message for
        its arguments is a C function or a `handler`, and the result is then a Message too.
        """
        return self._core.call(worker, function, args, kwargs, timeout)

    def call_async(self, worker: str, function: str | Callable[..., Any], /, *args: Any,
                   timeout: float | None = None, **kwargs: Any) -> Future:
        """Starts a call. Leave the arrays among its arguments unchanged until it is done."""
        return Future(self._core.call_async(worker, function, args, kwargs, timeout))

    def call_one_way(self, worker: str, function: str | Callable[..., Any], /, *args: Any,
                     timeout: float | None = None, **kwargs: Any) -> None:
        """Starts a call whose result nobody wants. A later failure is logged."""
        self._core.call_one_way(worker, function, args, kwargs, timeout)

    def call_remote(self, worker: str, function: str | Callable[..., Any], /, *args: Any,
                    timeout: float | None = None, **kwargs: Any) -> Reference:
        """Starts a call whose result stays there."""
        return Reference(self._core.call_remote(worker, function, args, kwargs, timeout))

    def reference(self, value: object) -> Reference:
        """A reference to an object of this worker's."""
        return Reference(self._core.reference(value))

    def import_reference(self, exported: bytes, timeout: float | None = None) -> Reference:
        """The reference for bytes from `Reference.export` or `muster_reference_export()`."""
        return Reference(self._core.import_reference(exported, timeout))

    # The job.

    def worker(self, name_or_rank: str | int) -> Worker:
        """Looks a live worker up."""
        return self._core.worker(name_or_rank)

    def wait_for_worker(self, name: str, timeout: float | None = None) -> Worker:
        """Blocks until a live worker has this name."""
        return self._core.wait_for_worker(name, timeout)

    def workers(self) -> list[Worker]:
        """The live workers, in order of rank."""
        return self._core.workers()

    def watch_workers(self, callback: Callable[[str, Worker], object]) -> None:
        """Runs `callback(event, worker)`, in order, on a handler thread: with "joined" for every
        other live worker, and from then on with "joined", "left" or "died". Call it once."""
        self._core.watch_workers(callback)

    def barrier(self, name: str = "barrier", workers: Sequence[str] | None = None, *,
                timeout: float | None = None) -> None:
        """Blocks until these workers, by default all, have reached the barrier of this name."""
        self._core.barrier(name, workers, timeout)

    def group(self, name: str = "group", workers: Sequence[str] | None = None, *,
              timeout: float | None = None) -> Group:
        """Forms a group for collectives, of these workers or of all. Each of them calls this."""
        return Group(self._core.group(name, workers, timeout))


@atexit.register
def _close_all() -> None:
    for agent in list(_open):
        agent._core.stop()
    _native.refuse_callbacks()
    for agent in list(_open):
        agent.close()
