"""References to objects that stay with their owners."""
from __future__ import annotations

from ._errors import NoFunctionError
from ._future import Future

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ._message import Message
    from ._native import Handle


def _itself(value: object) -> object:
    return value


def _nothing(value: object) -> None:
    pass


class Reference:
    """Stands for an object that stays with one worker, from `Agent.call_remote` or
    `Agent.reference`. It may be anywhere in arguments and results, ready or not.

    If the function that was to make the object raised an exception, so does every use.
    """

    __slots__ = ("_handle", "__weakref__")

    def __init__(self, _handle: Handle) -> None:
        self._handle = _handle

    @property
    def owner(self) -> str:
        """The name of the worker that has the object."""
        return self._handle.owner

    def wait(self, timeout: float | None = None) -> None:
        """Blocks until the object is ready."""
        try:
            self.call(_nothing, timeout=timeout)
        except NoFunctionError as error:
            if error.may_have_run:
                raise
            self._handle.wait(timeout)  # the owner is not a Python worker

    def local_value(self, timeout: float | None = None) -> Any:
        """For the owner: the object itself, once it is ready."""
        return self._handle.local(timeout)

    def fetch(self, timeout: float | None = None) -> Any:
        """A copy of a Python worker's object."""
        return self.call(_itself, timeout=timeout)

    def fetch_async(self, timeout: float | None = None) -> Future:
        return self.call_async(_itself, timeout=timeout)

    def fetch_message(self, timeout: float | None = None) -> Message:
        """A copy of an object that is a message, as a C worker's are."""
        message: Message = Future(self._handle.fetch_message(timeout)).wait()
        return message

    def call(self, function: str | Callable[..., Any], /, *args: Any, timeout: float | None = None,
             **kwargs: Any) -> Any:
        """`Agent.call` to the owner, with the object as the first argument."""
        return self._handle.core.call(self._handle, function, args, kwargs, timeout)

    def call_async(self, function: str | Callable[..., Any], /, *args: Any,
                   timeout: float | None = None, **kwargs: Any) -> Future:
        return Future(self._handle.core.call_async(self._handle, function, args, kwargs, timeout))

    def call_remote(self, function: str | Callable[..., Any], /, *args: Any,
                    timeout: float | None = None, **kwargs: Any) -> Reference:
        handle = self._handle
        return Reference(handle.core.call_remote(handle, function, args, kwargs, timeout))

    def export(self, timeout: float | None = None) -> bytes:
        """Bytes that stand for it in the body of a `Message`. Keep it until that has been sent."""
        return self._handle.export(timeout)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and self._handle.address == other._handle.address

    def __hash__(self) -> int:
        return hash(self._handle.address)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (self._handle,)

    def __repr__(self) -> str:
        return f'<muster.Reference to an object of "{self.owner}">'
