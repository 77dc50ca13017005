"""Calling a function on a worker. Every line here is on the hot path."""
from __future__ import annotations

from . import _absent, _torch
from ._future import Future
from ._rref import wrap
from ._session import UNSET_TIMEOUT, current
from .functions import _MARK, _Deferred

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from ._rref import RRef
    from ._session import Session, WorkerInfo

    Destination = str | int | WorkerInfo
    Function = Callable[..., Any]
    Arguments = Iterable[Any] | None
    Keywords = dict[str, Any] | None

_PLAIN = {type(current), type(len), type}


def _translate(session: Session, to: Destination, func: Function, args: Arguments, kwargs: Keywords,
               timeout: float) -> tuple[str, Function, tuple[Any, ...], Keywords, float]:
    if type(func) not in _PLAIN:
        if not callable(func):
            raise TypeError(f"func should be callable, and {func!r} is not")
        if _torch.is_scripted(func):
            raise _absent.torchscript()
    if type(to) is not str or to not in session.names:
        to = session.destination(to)
    if type(args) is not tuple:
        args = () if args is None else tuple(args)
    if hasattr(func, _MARK):
        func = _Deferred(func)
    return to, func, args, dict(kwargs) if kwargs else None, session.seconds(timeout)


def rpc_sync(to: Destination, func: Function, args: Arguments = None, kwargs: Keywords = None,
             timeout: float = UNSET_TIMEOUT) -> Any:
    """Runs `func(*args, **kwargs)` on a worker, and blocks for its result.

    `timeout` is in seconds; 0 is for ever, and the default is the options' `rpc_timeout`.
    """
    session = current()
    return session.core.call(*_translate(session, to, func, args, kwargs, timeout))


def rpc_async(to: Destination, func: Function, args: Arguments = None, kwargs: Keywords = None,
              timeout: float = UNSET_TIMEOUT) -> Future:
    """As rpc_sync, but returns a future. Until that is done, change no tensor that it sends."""
    session = current()
    return Future(session.core.call_async(*_translate(session, to, func, args, kwargs, timeout)))


def remote(to: Destination, func: Function, args: Arguments = None, kwargs: Keywords = None,
           timeout: float = UNSET_TIMEOUT) -> RRef[Any]:
    """As rpc_async, but the result stays on that worker, and this returns a reference to it."""
    session = current()
    return wrap(session.core.call_remote(*_translate(session, to, func, args, kwargs, timeout)))
