"""Remote references."""
from __future__ import annotations

from .._errors import InvalidError, TimedOutError
from . import _absent
from ._future import Future
from ._session import FOREVER, UNSET_TIMEOUT, current
from .functions import _MARK, _Deferred

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Generic, TypeVar

    from .._native import Handle
    from ._session import WorkerInfo

    T = TypeVar("T")

    class _Of(Generic[T]):
        pass
else:
    T = object

    class _Of:
        __class_getitem__ = classmethod(type(list[int]))


def to_here(value: object) -> object:
    """Runs at the owner. Errors show its name."""
    return value


class _Method:
    """Runs at the owner, and has its method's name for the sake of errors."""

    def __init__(self, name: str) -> None:
        self.__qualname__ = name

    def __reduce__(self) -> tuple[Any, ...]:
        return _Method, (self.__qualname__,)

    def __call__(self, value: object, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(value, self.__qualname__)
        return (_Deferred(method) if hasattr(method, _MARK) else method)(*args, **kwargs)


class _Proxy:
    """Each of its attributes calls the method of that name. Its own are mangled, to hide none."""

    def __init__(self, handle: Handle, timeout: float,
                 send: Callable[[tuple[Any, ...]], object]) -> None:
        self.__parts = handle, current().seconds(timeout), send

    def __getattr__(self, name: str) -> Callable[..., Any]:
        handle, seconds, send = object.__getattribute__(self, "_Proxy__parts")
        return lambda *args, **kwargs: send((handle, _Method(name), args, kwargs, seconds))


class RRef(_Of[T]):
    """Stands for an object that stays with one worker, its owner, until no worker refers to it.

    `RRef(value)` makes this worker the owner of `value`. An RRef may be anywhere in arguments and
    results, whether or not its object is ready.
    """

    def __init__(self, value: T, type_hint: object = None) -> None:
        if type_hint is not None:
            raise _absent.torchscript()
        self._handle = current().core.reference(value)

    def is_owner(self) -> bool:
        return self._handle.owner == current().name

    def owner(self) -> WorkerInfo:
        return current().info(self._handle.owner)

    def owner_name(self) -> str:
        return self._handle.owner

    def confirmed_by_owner(self) -> bool:
        """Whether the owner has heard that this worker holds it."""
        try:
            self._handle.export(0)
        except TimedOutError:
            return False
        return True

    def to_here(self, timeout: float = UNSET_TIMEOUT) -> T:
        """Blocks for a copy of the object, or at its owner for the object itself."""
        handle, session = self._handle, current()
        value: T
        if handle.owner == session.name:
            value = handle.local(FOREVER if timeout == UNSET_TIMEOUT else session.seconds(timeout))
        else:
            value = handle.core.call(handle, to_here, (), None, session.seconds(timeout))
        return value

    def local_value(self) -> T:
        """For the owner: blocks for the object itself."""
        if not self.is_owner():
            raise InvalidError(f'local_value() is for the owner, "{self.owner_name()}"; use '
                               "to_here() for a copy")
        return self.to_here()

    def rpc_sync(self, timeout: float = UNSET_TIMEOUT) -> Any:
        """A proxy whose methods run the object's, at its owner, and return their results."""
        core = self._handle.core
        return _Proxy(self._handle, timeout, lambda call: core.call(*call))

    def rpc_async(self, timeout: float = UNSET_TIMEOUT) -> Any:
        """As rpc_sync, with methods that return futures."""
        core = self._handle.core
        return _Proxy(self._handle, timeout, lambda call: Future(core.call_async(*call)))

    def remote(self, timeout: float = UNSET_TIMEOUT) -> Any:
        """As rpc_sync, with methods that return references."""
        core = self._handle.core
        return _Proxy(self._handle, timeout, lambda call: wrap(core.call_remote(*call)))

    def backward(self, dist_autograd_ctx_id: int = -1, retain_graph: bool = False) -> None:
        """For the owner of a tensor: its own backward()."""
        if dist_autograd_ctx_id != -1 or not self.is_owner():
            raise _absent.autograd()
        tensor: Any = self.to_here()
        tensor.backward(retain_graph=retain_graph)

    def __reduce__(self) -> tuple[Any, ...]:
        return wrap, (self._handle,)

    def __repr__(self) -> str:
        return f'<muster.rpc.RRef to an object of "{self.owner_name()}">'


def wrap(handle: Handle) -> RRef[Any]:
    rref: RRef[Any] = RRef.__new__(RRef)
    rref._handle = handle
    return rref
