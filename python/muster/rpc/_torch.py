"""What PyTorch must be told, in a program that imports it before init_rpc or after.

`torch.futures.wait_all` and `collect_all` pass their futures to C++, which takes only its own. To
give every call one of those would cost more than the call, so the function that both look up is
wrapped instead. Programs may have imported the two by name, which rules out wrapping them.

Whatever a version of PyTorch lacks is left alone.
"""
from __future__ import annotations

import sys

from .. import _future
from . import _absent, _session
from ._future import Collection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Adapter = Callable[[Any], None]


def is_scripted(function: object) -> bool:
    return type(function).__name__ in ("ScriptFunction", "ScriptMethod")


def _adapt_futures(torch: Any) -> None:
    collect_its_own: Any = getattr(getattr(torch, "_C", None), "_collect_all", None)
    if collect_its_own is None:
        return

    def collect(futures: Iterable[Any], /, *args: Any, **kwargs: Any) -> Any:
        members = list(futures)  # which may be a generator
        if any(isinstance(member, _future.Future) for member in members):
            return Collection(members)
        return collect_its_own(members, *args, **kwargs)

    torch._C._collect_all = collect


def _runs_its_own_rpc() -> bool:
    its_rpc = sys.modules.get("torch.distributed.rpc")
    return bool(getattr(its_rpc, "_is_current_rpc_agent_set", bool)())


def _refusing(kind: str, method: str, refusal: Callable[[], Exception]) -> Adapter:
    """For a class that would fail anyway, but by asking for an init_rpc that has been called."""
    def adapt(module: Any) -> None:
        import functools
        owner = getattr(module, kind, None)
        if owner is None or not hasattr(owner, method):
            return
        original = getattr(owner, method)

        @functools.wraps(original)
        def explain(*args: Any, **kwargs: Any) -> Any:
            if _session.active and not _runs_its_own_rpc():
                raise refusal()
            return original(*args, **kwargs)

        setattr(owner, method, explain)

    return adapt


# The modules that are yet to be adapted.
_adapters: dict[str, Adapter] = {
    "torch": _adapt_futures,
    "torch.distributed.autograd": _refusing("context", "__enter__", _absent.autograd),
    "torch.distributed.nn": _refusing("RemoteModule", "__init__", _absent.remote_module),
    "torch.distributed.optim": _refusing("DistributedOptimizer", "__init__", _absent.optimizer),
}


def _adapt(name: str, module: ModuleType) -> None:
    adapter = _adapters.pop(name, None)
    if adapter:
        adapter(module)


class _Loader:
    """Stands in for a loader, which may serve many modules, until it has loaded this one."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _adapt(self._spec.name, module)


class _Lookout:
    """Finds a module as the finders after it would, and has it adapted once it has been loaded."""

    def find_spec(self, name: str, path: Sequence[str] | None,
                  target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _adapters:
            return None
        specs = (finder.find_spec(name, path, target)
                 for finder in sys.meta_path[sys.meta_path.index(self) + 1:]
                 if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec)
        return spec  # type: ignore[no-any-return]


_lookout = _Lookout()


def adapt_when_imported() -> None:
    if _lookout not in sys.meta_path:
        sys.meta_path.insert(0, _lookout)
    for name in list(_adapters):
        if sys.modules.get(name):
            __import__(name)  # waits for a thread that is still importing it
            _adapt(name, sys.modules[name])
