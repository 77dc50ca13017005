"""Exceptions on their way from a handler to its caller."""
from __future__ import annotations

from ._errors import Error, HandlerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# However deep a chain of calls, a traceback has the worker where it began and the latest few.
_KEPT_HOPS = 4
_HOP_SIZE = 8192


class RemoteError(RuntimeError):
    """Stands for a remote exception whose own type cannot or should not be raised here."""


class RemoteTraceback(Exception):
    """The `__cause__` of an exception that was raised on another worker, which is `worker`."""

    def __init__(self, _worker: str, hops: list[str], omitted: int) -> None:
        super().__init__(_worker, hops, omitted)
        self.worker = _worker
        self._hops = hops
        self._omitted = omitted

    def __str__(self) -> str:
        gap = [f"... and through {self._omitted} more calls ..."] if self._omitted else []
        return "\n".join(["", self._hops[0], *gap, *self._hops[1:]])


def _shorten(text: str) -> str:
    if len(text) <= _HOP_SIZE:
        return text.rstrip()
    return f"{text[:_HOP_SIZE // 2]}\n  ...\n{text[-_HOP_SIZE // 2:].rstrip()}"


def _summarise(error: BaseException) -> str:
    import traceback
    return _shorten("".join(traceback.format_exception_only(type(error), error)))


def _trace(error: BaseException, worker: str) -> RemoteTraceback:
    import traceback
    earlier = error.__cause__
    if not isinstance(earlier, RemoteTraceback):
        text = _shorten("".join(traceback.format_exception(error)))
        return RemoteTraceback(worker, [f'On worker "{worker}":\n{text}'], 0)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)
              if not frame.filename.startswith(__file__.removesuffix("_failure.py"))]
    text = _shorten("".join(traceback.format_list(frames)))
    first, *later = *earlier._hops, f'Passed on by worker "{worker}":\n{text}'.rstrip()
    omitted = earlier._omitted + len(later[:-_KEPT_HOPS])
    return RemoteTraceback(earlier.worker, [first, *later[-_KEPT_HOPS:]], omitted)


def _assemble(kind: type[Exception], args: tuple[Any, ...], state: dict[str, Any]) -> Exception:
    error = kind.__new__(kind)
    error.args = args
    error.__dict__.update(state)
    return error


class _Parts:
    """Pickles an exception without the help of its constructor."""

    def __init__(self, kind: type[Exception], args: tuple[Any, ...], state: dict[str, Any]) -> None:
        self.parts = kind, args, state

    def __reduce__(self) -> tuple[Any, ...]:
        return _assemble, self.parts


def _freeze(error: Exception) -> bytes | None:
    """The most faithful pickle that loads. Many exceptions cannot be made again from their `args`,
    or say something else if they are, and some hold what cannot be pickled."""
    import pickle
    try:
        text = str(error)
    except Exception:
        return None
    kind = type(error)
    for form in error, _Parts(kind, error.args, vars(error)), _Parts(kind, (text,), {}):
        try:
            frozen = pickle.dumps(form, 5)
            copy = pickle.loads(frozen)
            if type(copy) is kind and str(copy) == text:
                return frozen
        except Exception:
            continue
    return None


class Failure:
    """Takes the place of a result, in a reply or as the object of a reference."""

    def __init__(self, error: BaseException, worker: str) -> None:
        # A SystemExit or a KeyboardInterrupt is not meant for the caller.
        self.frozen = _freeze(error) if isinstance(error, Exception) else None
        self.summary = _summarise(error)
        self.trace = _trace(error, worker).args

    def thaw(self) -> BaseException:
        import pickle
        error: BaseException = RemoteError(self.summary)
        if self.frozen:
            try:
                error = pickle.loads(self.frozen)
            except Exception:
                pass  # its class is unknown here
        if isinstance(error, Error):
            error.may_have_run = True  # whatever became of the call that the handler made
        error.__cause__ = RemoteTraceback(*self.trace)
        return error


def describe(error: BaseException, worker: str, from_outside: bool) -> tuple[int, bytes]:
    """A code and a text, for callers that get no pickle. Outsiders get no traceback either."""
    if isinstance(error, HandlerError):
        code, text = error.code, error.detail
    elif from_outside:
        code, text = 0, _summarise(error)
    else:
        code, text = 0, f"{_summarise(error)[:1024]}{_trace(error, worker)}"
    return code, text.replace("\0", " ").encode(errors="replace")
