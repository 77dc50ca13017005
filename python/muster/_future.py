"""Results that are yet to come."""
from __future__ import annotations

import sys
from _thread import allocate_lock
from time import monotonic

from ._errors import CancelledError, InvalidError, TimedOutError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from types import TracebackType
    from typing import Any

    from ._native import Call

    Outcome = tuple[Any, BaseException | None, TracebackType | None]

# A lock does not notice a signal that came just before its wait, or to another thread.
_SLICE = 0.2


class Future:
    """The result of a call, or with `Future()` one that you set yourself.

    A function may return one, and its caller is answered when that completes.
    """

    # There is no lock, which a signal handler or a fork could find taken. Each step that must
    # happen once is one operation on a list: the first outcome appended counts, and whoever pops a
    # callback runs it.
    __slots__ = ("_call", "_outcomes", "_callbacks", "__weakref__")

    def __init__(self, _call: Call | None = None) -> None:
        self._call = _call
        self._outcomes: list[Outcome] = []
        self._callbacks: list[Callable[[Any], object]] = []

    def done(self) -> bool:
        """Whether it has completed, well or badly."""
        call = self._call
        return bool(self._outcomes) or (call is not None and call.done())

    def wait(self, timeout: float | None = None) -> Any:
        """Blocks for the result, or raises the exception. A call outlasts `timeout` and Ctrl-C."""
        outcomes = self._outcomes
        if not outcomes:
            self._await(timeout)
        value, error, traceback = outcomes[0]
        if error is None:
            return value
        raise error.with_traceback(traceback)

    def value(self) -> Any:
        """As `wait`, for a future that is done."""
        if not self.done():
            raise InvalidError("the future is not done; wait() for it")
        return self.wait()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Blocks as `wait` does, and returns what that would raise."""
        if not self._outcomes:
            self._await(timeout)
        return self._outcomes[0][1]

    def cancel(self) -> None:
        """Completes it with CancelledError unless it is done, and tells a call's handler."""
        call = self._call
        if call is not None:
            call.cancel()
        else:
            self._settle((None, CancelledError("the future was cancelled"), None))

    def set_result(self, value: object) -> None:
        """Completes a future that was made by `Future()`."""
        self._set((value, None, None))

    def set_exception(self, error: BaseException) -> None:
        """Fails a future that was made by `Future()`."""
        if not isinstance(error, BaseException):
            raise TypeError(f"expected an exception, not {type(error).__name__}")
        self._set((None, error, error.__traceback__))

    def add_done_callback(self, callback: Callable[[Any], object]) -> None:
        """Runs `callback(future)` once it is done: now, on a handler thread, or where it is set."""
        self._callbacks.append(callback)
        call = self._call
        if self._outcomes or (call is not None and not call.notify(self._run_callbacks)):
            self._run_callbacks()

    def then(self, callback: Callable[[Any], object]) -> Future:
        """A future for what `callback(future)` returns or raises, once this one is done."""
        following = type(self)()

        def run(future: Future) -> None:
            try:
                outcome: Outcome = callback(future), None, None
            except BaseException as error:
                outcome = None, error, error.__traceback__
            following._settle(outcome)

        self.add_done_callback(run)
        return following

    def __await__(self) -> Generator[Any, None, Any]:
        if not self.done():
            from ._coroutines import completion
            yield from completion(self).__await__()
        return self.wait()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Future cannot be pickled; send its result, or a Reference")

    def _await(self, timeout: float | None) -> None:
        call = self._call
        if call is None:
            self._await_setter(timeout)
            return
        call.wait(timeout)
        try:
            self._outcomes.append((call.result(), None, None))
        except Exception as error:
            self._outcomes.append((None, error, None))
        self._call = None

    def _await_setter(self, timeout: float | None) -> None:
        gate = allocate_lock()
        gate.acquire()

        def release(future: Future) -> None:
            gate.release()

        # It goes first, since a callback may be waiting for this thread.
        self._callbacks.insert(0, release)
        try:
            deadline = monotonic() + (float("inf") if timeout is None else timeout)
            while not self._outcomes:
                left = deadline - monotonic()
                if not left > 0:
                    raise TimedOutError(f"the future was not set within {timeout} s")
                gate.acquire(timeout=min(left, _SLICE))
        finally:
            try:
                self._callbacks.remove(release)
            except ValueError:
                pass

    def _set(self, outcome: Outcome) -> None:
        if self._call is not None or not self._settle(outcome):
            raise InvalidError("the future is a call's, or has been completed already")

    def _settle(self, outcome: Outcome) -> bool:
        self._outcomes.append(outcome)
        if self._outcomes[0] is not outcome:
            del self._outcomes[1:]
            return False
        self._run_callbacks()
        return True

    def _run_callbacks(self) -> None:
        while self._callbacks:
            try:
                callback = self._callbacks.pop(0)
            except IndexError:
                return
            try:
                callback(self)
            except Exception as error:
                print("muster: a future's callback failed:", file=sys.stderr)
                sys.excepthook(type(error), error, error.__traceback__)
