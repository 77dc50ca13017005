"""Python objects as messages: a pickle in the body, and the memory of arrays in tensors.

The extension pickles plain values by itself, and unpickles everything.
"""
from __future__ import annotations

import io
import sys

from ._message import as_tensor, check_device
from ._native import MAX_TENSORS, Handle, Tensor, decoding_core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pickle import PickleBuffer, Pickler
    from typing import Any
else:
    from _pickle import PickleBuffer, Pickler  # `pickle` itself imports `re`

PROTOCOL = 5

# Stands in the pickle for each array's memory. The real one might be read-only, which pickle would
# make it at the other end too.
_PLACEHOLDER = PickleBuffer(bytearray())

# What torch.jit.script() and trace() make of a module. They refuse to be pickled.
_SCRIPTED_MODULES = {"RecursiveScriptModule", "TopLevelTracedModule"}

# A pickler's memo never shrinks, and takes time to clear.
_REUSED_UP_TO = 1 << 14


def _load_array(memory: Any, shape: tuple[int, ...], dtype: Any, order: Any) -> Any:
    return __import__("numpy").ndarray(shape, dtype, memory, order=order)


def _load_tensor(memory: Any, shape: tuple[int, ...], dtype: str, requires_grad: bool) -> Any:
    torch = __import__("torch")
    if 0 in shape:
        tensor = torch.empty(shape, dtype=getattr(torch, dtype))
    else:
        tensor = torch.frombuffer(memory, dtype=getattr(torch, dtype)).view(shape).detach()
    return tensor.requires_grad_() if requires_grad else tensor


def _load_scripted_module(saved: bytes) -> Any:
    return __import__("torch").jit.load(io.BytesIO(saved))


def _load_reference(exported: bytes) -> Handle:
    return decoding_core().import_reference(exported, None)


def _load_segment(memory: Any, dtype: str, shape: tuple[int, ...]) -> Tensor:
    return Tensor(memory, dtype, shape)


class _Chunks(list[bytes]):
    write = list.append


class _Pickler(Pickler):
    def __init__(self) -> None:
        self.chunks = _Chunks()
        self.tensors: list[Tensor] = []
        self.torch_tensors = 0  # how many of those are PyTorch's
        self.handles: list[Handle] = []
        self.memory: Tensor | None = None  # what the next placeholder stands for
        super().__init__(self.chunks, PROTOCOL, buffer_callback=self.take_buffer)

    def take_buffer(self, buffer: PickleBuffer) -> bool:
        """Returns whether the buffer must go in the body after all."""
        if buffer is _PLACEHOLDER:
            assert self.memory is not None
            self.tensors.append(self.memory)
            self.memory = None
        elif len(self.tensors) < MAX_TENSORS:
            self.tensors.append(Tensor(buffer.raw()))
        else:
            return True
        return False

    def segment(self, memory: Any) -> object:
        """What to pickle, before anything else, for these contiguous bytes."""
        if len(self.tensors) == MAX_TENSORS:
            return bytearray(memory)
        self.memory = memory
        return _PLACEHOLDER

    def reduce_array(self, array: Any) -> Any:
        dtype = array.dtype
        if dtype.hasobject or not dtype.itemsize:
            return NotImplemented
        order = "F" if array.flags.fnc else "C"
        memory = self.segment(Tensor(array.ravel(order).view("B")))
        return _load_array, (memory, array.shape, dtype.char if dtype.isbuiltin == 1 else dtype,
                             order)

    def reduce_tensor(self, tensor: Any, torch: Any) -> Any:
        if tensor.is_meta:
            return NotImplemented
        check_device(tensor)
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            return NotImplemented
        dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
        memory = self.segment(as_tensor(dense.as_strided((dense.numel(),), (1,)).view(torch.uint8)))
        self.torch_tensors += memory is _PLACEHOLDER
        dtype = str(tensor.dtype).removeprefix("torch.")
        arguments = memory, tuple(tensor.shape), dtype, tensor.requires_grad
        return _load_tensor, arguments, vars(tensor) or None, None, None, _set_attributes

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is Handle:
            self.handles.append(value)
            return _load_reference, (value.export(None),)
        name = kind.__name__
        if name == "ndarray" and kind is getattr(sys.modules.get("numpy"), name, None):
            return self.reduce_array(value)
        if name == "Tensor" and kind is getattr(sys.modules.get("torch"), name, None):
            return self.reduce_tensor(value, sys.modules["torch"])
        if name in _SCRIPTED_MODULES and kind.__module__.startswith("torch.jit."):
            return _load_scripted_module, (value.save_to_buffer(),)
        if kind is Tensor:
            return _load_segment, (self.segment(value), value.dtype, value.shape)
        return NotImplemented


def _set_attributes(value: object, attributes: dict[str, Any]) -> None:
    vars(value).update(attributes)


_idle: list[_Pickler] = []


def dump(value: object) -> tuple[bytes, list[Tensor], bool, list[Handle]]:
    """A body, its tensors, whether any of those is not PyTorch's, and the references that must be
    held until it has been sent."""
    try:
        pickler = _idle.pop()
    except IndexError:
        pickler = _Pickler()
    try:
        pickler.dump(value)
        has_arrays = len(pickler.tensors) > pickler.torch_tensors
        packed = b"".join(pickler.chunks), pickler.tensors, has_arrays, pickler.handles
    finally:
        pickler.clear_memo()
        pickler.chunks.clear()
        pickler.tensors, pickler.handles, pickler.memory = [], [], None
        pickler.torch_tensors = 0
    if len(packed[0]) <= _REUSED_UP_TO:
        _idle.append(pickler)
    return packed
