"""Collectives."""
from __future__ import annotations

from ._errors import InvalidError
from ._future import Future
from ._message import as_tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from . import _native

_REDUCTIONS = {"sum": 1, "mean": 2, "min": 3, "max": 4}


def _finish(future: Future) -> None:
    try:
        future.wait()
    finally:
        future.cancel()  # after Ctrl-C, the memory is the caller's again


class Group:
    """Workers that run collectives together, each in the same order. From `Agent.group`.

    Results are written into the arrays or tensors given, which must be contiguous. A reduction is
    "sum", "mean", "min" or "max", and a root is a rank in the group. With the `_async` forms, leave
    the memory alone until the future is done.
    """

    def __init__(self, _group: _native.Group) -> None:
        self._group = _group
        self.rank = _group.rank
        self.size = _group.size

    def broadcast(self, tensor: Any, root: int = 0, *, timeout: float | None = None) -> None:
        """Copies the root's tensor into everyone else's."""
        _finish(self.broadcast_async(tensor, root, timeout=timeout))

    def reduce(self, tensor: Any, reduction: str = "sum", root: int = 0, *,
               timeout: float | None = None) -> None:
        """Combines the members' tensors, element by element, into the root's."""
        _finish(self.reduce_async(tensor, reduction, root, timeout=timeout))

    def all_reduce(self, tensor: Any, reduction: str = "sum", *,
                   timeout: float | None = None) -> None:
        """Combines the members' tensors, element by element, into everyone's."""
        _finish(self.all_reduce_async(tensor, reduction, timeout=timeout))

    def gather(self, tensor: Any, output: Any = None, root: int = 0, *,
               timeout: float | None = None) -> None:
        """Lays the members' tensors end to end in the root's output. The others need none."""
        _finish(self.gather_async(tensor, output, root, timeout=timeout))

    def all_gather(self, tensor: Any, output: Any, *, timeout: float | None = None) -> None:
        """Lays the members' tensors end to end in everyone's output."""
        _finish(self.all_gather_async(tensor, output, timeout=timeout))

    def broadcast_async(self, tensor: Any, root: int = 0, *,
                        timeout: float | None = None) -> Future:
        output = None if root == self.rank else tensor
        return self._start("broadcast", tensor, output, "sum", root, timeout)

    def reduce_async(self, tensor: Any, reduction: str = "sum", root: int = 0, *,
                     timeout: float | None = None) -> Future:
        output = tensor if root == self.rank else None
        return self._start("reduce", tensor, output, reduction, root, timeout)

    def all_reduce_async(self, tensor: Any, reduction: str = "sum", *,
                         timeout: float | None = None) -> Future:
        return self._start("all_reduce", tensor, tensor, reduction, 0, timeout)

    def gather_async(self, tensor: Any, output: Any = None, root: int = 0, *,
                     timeout: float | None = None) -> Future:
        return self._start("gather", tensor, output, "sum", root, timeout)

    def all_gather_async(self, tensor: Any, output: Any, *, timeout: float | None = None) -> Future:
        return self._start("all_gather", tensor, output, "sum", 0, timeout)

    def close(self) -> None:
        """Cancels this worker's unfinished collectives, and frees the group's name."""
        self._group.close()

    def __enter__(self) -> Group:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start(self, operation: str, tensor: Any, output: Any, reduction: str, root: int,
               timeout: float | None) -> Future:
        if reduction not in _REDUCTIONS:
            raise InvalidError(f"{reduction!r} is not a reduction; use {', '.join(_REDUCTIONS)}")
        source = as_tensor(tensor)
        target = None if output is None else source if output is tensor else as_tensor(output)
        return Future(
            self._group.start(operation, source, target, _REDUCTIONS[reduction], root, timeout))
