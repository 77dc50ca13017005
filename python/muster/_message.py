"""Messages as C workers know them: bytes and tensors, with no pickle."""
from __future__ import annotations

import sys

from ._errors import InvalidError
from ._native import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


class Message:
    """A body and tensors. Those that you give may be anything with the buffer protocol or DLPack,
    and those that you receive are `Tensor`s."""

    __slots__ = ("body", "tensors")

    def __init__(self, body: bytes | bytearray | memoryview = b"",
                 tensors: Iterable[Any] = ()) -> None:
        if hasattr(tensors, "__dlpack__"):  # whose rows would each pass for a tensor
            raise TypeError("expected a list of tensors, not one alone")
        self.body = body if isinstance(body, bytes) else bytes(memoryview(body))
        self.tensors = list(tensors)

    def __repr__(self) -> str:
        return f"<muster.Message of {len(self.body)} bytes and {len(self.tensors)} tensors>"


def check_device(tensor: Any) -> None:
    if not tensor.is_cpu:
        raise InvalidError(f"a tensor on device {tensor.device} cannot be sent; move it by .cpu()")


def as_tensor(source: Any) -> Tensor:
    """Shares the source's memory, or is a read-only copy if that does not hold its values in
    order."""
    if type(source) is Tensor:
        return source
    torch = sys.modules.get("torch")
    if torch and isinstance(source, torch.Tensor):
        check_device(source)
        source = source.detach()
        if source.is_conj() or source.is_neg():
            copy: Any = Tensor(source.resolve_conj().resolve_neg())
            return Tensor(bytes(copy), copy.dtype, copy.shape)
    return Tensor(source)


def pack(value: object) -> tuple[bytes, list[Tensor]]:
    """What the extension sends for a message, or for a handler's result."""
    if isinstance(value, Message):
        return value.body, [as_tensor(tensor) for tensor in value.tensors]
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value), []
    if value is None:
        return b"", []
    raise TypeError(f"expected a muster.Message, bytes or None, not {type(value).__name__}")
