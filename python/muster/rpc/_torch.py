"""What PyTorch must be told, in a program that imports it before init_rpc or after.

`torch.futures.wait_all` and `collect_all` pass their futures to C++, which takes only its own. To
give every call one of those would cost more than the call, so the function that both look up is
wrapped instead. Programs may have imported the two by name, which rules out wrapping them.
"""
from __future__ import annotations

import sys

from .. import _future
from . import _absent, _session
from ._future import Collection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_prepared = False


def is_scripted(function: object) -> bool:
    return type(function).__name__ in ("ScriptFunction", "ScriptMethod")


def _adapt_futures(native: Any) -> None:
    collect_its_own = native._collect_all

    def collect(futures: Sequence[Any]) -> Any:
        if any(isinstance(future, _future.Future) for future in futures):
            return Collection(futures)
        return collect_its_own(futures)

    native._collect_all = collect


def _adapt_autograd(autograd: Any) -> None:
    """It would fail anyway, but by asking for an initialisation that cannot be had."""
    new_context = autograd._new_context

    def explain() -> Any:
        try:
            return new_context()
        except RuntimeError:
            if _session.active is None:
                raise
        raise _absent.autograd()

    autograd._new_context = explain


def _adapt() -> None:
    native, autograd = sys.modules.get("torch._C"), sys.modules.get("torch.distributed.autograd")
    if hasattr(native, "_collect_all"):
        _adapt_futures(native)
    if hasattr(autograd, "_new_context"):
        _adapt_autograd(autograd)


class _Lookout:
    """Finds torch as the other finders would, and adapts it once it has been loaded."""

    def find_spec(self, name: str, path: Sequence[str] | None,
                  target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path
                 if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_adapt(module: ModuleType) -> None:
                load(module)
                if module.__name__ == name:  # one loader may serve many modules
                    _adapt()

            setattr(spec.loader, "exec_module", load_and_adapt)
        return spec


def adapt_when_imported() -> None:
    global _prepared
    if _prepared:
        return
    _prepared = True
    if sys.modules.get("torch"):
        __import__("torch")  # waits for a thread that is still importing it
        _adapt()
    else:
        sys.meta_path.insert(0, _Lookout())
