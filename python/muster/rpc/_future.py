"""Futures, as PyTorch's behave."""
from __future__ import annotations

from .. import _future
from .._errors import TimedOutError
from .._failure import RemoteTraceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

_SLOW = 0.02  # seconds


class Future(_future.Future):
    """What rpc_async returns. `Future()` is one to set yourself, as `torch.futures.Future()` is."""

    __slots__ = ()
    __class_getitem__: Any = classmethod(type(list[int]))

    def then(self, callback: Callable[[Any], object]) -> _future.Future:
        """A future for what `callback(future)` returns. If that raises an exception other than a
        remote one, the future has a RuntimeError."""
        def run(future: Future) -> object:
            try:
                return callback(future)
            except Exception as error:
                if isinstance(error, RuntimeError) or isinstance(error.__cause__, RemoteTraceback):
                    raise
                raise RuntimeError(f"a future's callback raised {error!r}") from error

        return super().then(run)


def adopt(foreign: Any) -> _future.Future:
    """A future that the agent can answer with, for one that may be PyTorch's."""
    if isinstance(foreign, _future.Future):
        return foreign
    future = Future()

    def pass_on(done: Any) -> None:
        try:
            value = done.wait()
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(value)

    foreign.add_done_callback(pass_on)
    return future


class Collection(Future):
    """Has a list of futures once all are done, or the error of the first to fail.

    A callback on a call takes a turn on a handler thread, which costs more than a quick call does.
    So a wait takes the members in turn, and they get callbacks only if one of them is slow.
    """

    __slots__ = ("_members", "_unwatched", "_finished")

    def __init__(self, members: Sequence[Any]) -> None:
        super().__init__()
        self._members = list(members)
        self._unwatched = iter(self._members)
        self._finished: list[None] = []  # a count that threads can share

    def done(self) -> bool:
        self._watch()
        return super().done()

    def add_done_callback(self, callback: Callable[[Any], object]) -> None:
        self._watch()
        super().add_done_callback(callback)

    def then(self, callback: Callable[[Any], object]) -> _future.Future:
        turn = Future()
        self.add_done_callback(turn.set_result)
        return turn.then(lambda _: callback(self))

    def _watch(self) -> None:
        for member in self._unwatched:
            adopt(member).add_done_callback(self._note)

    def _note(self, member: _future.Future) -> None:
        error = member.exception()
        if error is not None:
            self._settle((None, error, None))
            return
        self._finished.append(None)
        if len(self._finished) == len(self._members):
            self._settle((self._members, None, None))

    def _all_succeed_soon(self) -> bool:
        try:
            return all(adopt(member).exception(_SLOW) is None for member in self._members)
        except TimedOutError:
            return False

    def _await(self, timeout: float | None) -> None:
        if timeout is None and self._all_succeed_soon():
            self._settle((self._members, None, None))
        else:
            self._watch()
            super()._await(timeout)
