"""An exception class for each status of the library."""
from __future__ import annotations

from ._native import APPLY, FUNCTION_PREFIX


class Error(RuntimeError):
    """A failed operation.

    `status` is the C library's name for the failure, and `detail` its cause alone. A call for which
    `may_have_run` is false has not run and never will, so it is safe to repeat.
    """

    status = ""
    detail = ""
    may_have_run = False
    code = 0


class InvalidError(Error, ValueError):
    """A bad argument, option or use."""
    status = "INVALID"


class NoMemoryError(Error):
    """The library ran out of memory."""
    status = "NO_MEMORY"


class SystemCallError(Error):
    """The operating system refused."""
    status = "SYSTEM"


class TimedOutError(Error, TimeoutError):
    """A deadline passed."""
    status = "TIMED_OUT"


class CancelledError(Error):
    """The operation was cancelled."""
    status = "CANCELLED"


class NoWorkerError(Error):
    """The job has no such worker."""
    status = "NO_WORKER"


class NoFunctionError(Error):
    """The worker has no such function."""
    status = "NO_FUNCTION"


class NoKeyError(Error, KeyError):
    """The store has no such key, or the owner no such object."""
    status = "NO_KEY"

    def __str__(self) -> str:
        return RuntimeError.__str__(self)  # KeyError would quote it


class ConflictError(Error):
    """At odds with another claim or value."""
    status = "CONFLICT"


class HandlerError(Error):
    """A handler of messages failed, with its own `code`. Raise it in one to choose that code."""
    status = "HANDLER_FAILED"

    def __init__(self, message: str = "", code: int = 0) -> None:
        super().__init__(message)
        self.detail = message
        self.code = code


class DiedError(Error):
    """A worker died."""
    status = "DIED"


class LeftError(Error):
    """A worker left the job."""
    status = "LEFT"


class UnreachableError(Error):
    """No connection could be made."""
    status = "UNREACHABLE"


class DisconnectedError(Error):
    """The connection broke."""
    status = "DISCONNECTED"


class StoreLostError(Error):
    """The store is gone."""
    status = "STORE_LOST"


class ExpelledError(Error):
    """This worker was declared dead."""
    status = "EXPELLED"


class DeniedError(Error):
    """Authentication failed, or pickles are not allowed."""
    status = "DENIED"


class ProtocolError(Error):
    """The other end broke the protocol."""
    status = "PROTOCOL"


class TooLargeError(Error):
    """Past a size limit."""
    status = "TOO_LARGE"


class ExhaustedError(Error):
    """Out of threads, credit, ports or descriptors."""
    status = "EXHAUSTED"


class DeadlockError(Error):
    """The operation would wait for itself."""
    status = "DEADLOCK"


class ShutDownError(Error):
    """The agent or its job has shut down."""
    status = "SHUT_DOWN"


_CLASSES = {kind.status: kind for kind in Error.__subclasses__()}


def make(status: str, whole: bytes, cause: bytes, may_have_run: bool, code: int,
         function: object) -> Error:
    """The exception for a muster_error. It calls Python functions by their users' names."""
    message, detail = whole.decode(errors="replace"), cause.decode(errors="replace")
    if function is not None:
        name = getattr(function, "__qualname__", type(function).__qualname__)
        message = message.replace(f'"{APPLY}"', f'"{name}"', 1)
    prefix = f'"{FUNCTION_PREFIX}'
    if status == NoFunctionError.status and f"function {prefix}" in message:
        message += "; to reach a C function or an Agent.handler, pass one muster.Message"
    elif status == NoFunctionError.status and function is None:
        message += "; a muster.Message alone does not reach an Agent.function"
    elif status == InvalidError.status:
        for in_c, in_python in ("muster_join()", "join()"), ("MUSTER_FOREVER", "math.inf"):
            message, detail = message.replace(in_c, in_python), detail.replace(in_c, in_python)
    error = _CLASSES.get(status, Error)(message.replace(prefix, '"'))
    error.detail = detail.replace(prefix, '"')
    error.may_have_run = may_have_run
    error.code = code
    return error
