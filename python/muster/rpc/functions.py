"""Decorators for functions that are called remotely."""
from __future__ import annotations

from . import _absent, _torch
from ._future import adopt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from .._future import Future

    F = TypeVar("F", bound=Callable[..., Any])

# PyTorch's decorator sets it too, so either will do.
_MARK = "_wrapped_async_rpc_function"


def async_execution(fn: F) -> F:
    """Marks a function that returns a future, Muster's or PyTorch's. Its caller gets the future's
    value, and no thread waits meanwhile. Put `staticmethod` or `classmethod` outside this."""
    import functools
    if _torch.is_scripted(fn):
        raise _absent.torchscript()

    @functools.wraps(fn)
    def marked(*args: Any, **kwargs: Any) -> Any:
        return fn(*args, **kwargs)

    setattr(marked, _MARK, fn)
    return marked  # type: ignore[return-value]


class _Deferred:
    """What a remote caller runs in place of a marked function. Errors give it the same name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.__qualname__ = getattr(function, "__qualname__", type(function).__qualname__)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Deferred, (self.function,)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Future:
        future = self.function(*args, **kwargs)
        if not hasattr(future, "add_done_callback") or not hasattr(future, "wait"):
            raise RuntimeError(f"{self.__qualname__} is marked async_execution, and so must return "
                               f"a future, not {type(future).__name__}")
        return adopt(future)
