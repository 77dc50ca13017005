"""Remote calls between the named workers of a job.

`Agent` is the native interface, and `muster.rpc` stands in for `torch.distributed.rpc`.

A job may start a thousand interpreters at once, so this package imports what is slow to import,
`typing` included, only where it is used.
"""
from ._agent import Agent
from ._errors import (
    CancelledError, ConflictError, DeadlockError, DeniedError, DiedError, DisconnectedError, Error,
    ExhaustedError, ExpelledError, HandlerError, InvalidError, LeftError, NoFunctionError,
    NoKeyError, NoMemoryError, NoWorkerError, ProtocolError, ShutDownError, StoreLostError,
    SystemCallError, TimedOutError, TooLargeError, UnreachableError)
from ._failure import RemoteError, RemoteTraceback
from ._future import Future
from ._group import Group
from ._message import Message
from ._native import Request, Tensor, Worker
from ._native import version as _version
from ._reference import Reference
from ._serving import current_request
from ._store import Store, Watch

__version__ = _version

__all__ = [
    "Agent", "Future", "Group", "Message", "Reference", "Request", "Store", "Tensor", "Watch",
    "Worker", "current_request",
    "CancelledError", "ConflictError", "DeadlockError", "DeniedError", "DiedError",
    "DisconnectedError", "Error", "ExhaustedError", "ExpelledError", "HandlerError", "InvalidError",
    "LeftError", "NoFunctionError", "NoKeyError", "NoMemoryError", "NoWorkerError", "ProtocolError",
    "RemoteError", "RemoteTraceback", "ShutDownError", "StoreLostError", "SystemCallError",
    "TimedOutError", "TooLargeError", "UnreachableError",
]

# Tracebacks and pickles name an exception's module, and the private ones may move.
for _kind in Error, *Error.__subclasses__(), RemoteError, RemoteTraceback:
    _kind.__module__ = __name__
