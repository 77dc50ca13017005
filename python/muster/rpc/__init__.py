"""torch.distributed.rpc, served by Muster. docs/pytorch.md lists the differences."""
from __future__ import annotations

from . import functions
from ._calls import remote, rpc_async, rpc_sync
from ._future import Future
from ._life import init_rpc, shutdown
from ._options import RpcBackendOptions, TensorPipeRpcBackendOptions
from ._rref import RRef
from ._session import WorkerInfo, _set_rpc_timeout, get_agent, get_rpc_timeout, get_worker_info

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .backend_registry import BackendType
else:
    def __getattr__(name):
        if name not in ("BackendType", "backend_registry"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import muster.rpc.backend_registry as registry
        return getattr(registry, name, registry)

PyRRef = RRef


def is_available() -> bool:
    return True


__all__ = [
    "BackendType", "Future", "PyRRef", "RRef", "RpcBackendOptions", "TensorPipeRpcBackendOptions",
    "WorkerInfo", "_set_rpc_timeout", "functions", "get_agent", "get_rpc_timeout",
    "get_worker_info", "init_rpc", "is_available", "remote", "rpc_async", "rpc_sync", "shutdown",
]
