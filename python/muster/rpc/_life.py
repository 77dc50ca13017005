"""Joining a job and ending it. Where the workers meet is the C library's business."""
from __future__ import annotations

import os

from .._agent import Agent
from .._errors import InvalidError, ShutDownError, TimedOutError
from . import _session, _torch
from ._options import RpcBackendOptions, TensorPipeRpcBackendOptions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .backend_registry import BackendType


def _place(init_method: str) -> dict[str, Any]:
    """The agent's options. They leave the port or the file itself to a process group."""
    scheme, _, rest = init_method.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    if scheme == "env":
        return {}
    if scheme == "tcp":
        return {"master": host}
    if scheme != "file":
        raise InvalidError(f'init_method is "{init_method}"; give env://, tcp://HOST:PORT or '
                           "file:///PATH, or set MUSTER_STORE")
    if not path:
        raise InvalidError(f'init_method "{init_method}" has no path; give file:///PATH')
    return {} if os.environ.get("MUSTER_STORE") else {"store": f"file://{slash}{path}.muster"}


def _size(world_size: int | None) -> dict[str, Any]:
    if world_size:
        return {"world_size": _integer(world_size, "world_size")}
    return {} if os.environ.get("MUSTER_ELASTIC") else {"elastic": "auto"}


def _integer(value: Any, title: str) -> int:
    if not hasattr(value, "__index__"):
        raise InvalidError(f"{title} must be an integer, not {value!r}")
    return int(value)


def _check(backend: object, options: object) -> None:
    if backend is not None:
        from .backend_registry import BackendType
        if not isinstance(backend, BackendType):
            raise TypeError(f"backend must be None or a muster.rpc.BackendType, not {backend!r}")
    if not isinstance(options, RpcBackendOptions):
        raise TypeError("rpc_backend_options must be a muster.rpc.TensorPipeRpcBackendOptions, "
                        f"not {options!r}")


def init_rpc(name: str, backend: BackendType | None = None, rank: int = -1,
             world_size: int | None = None,
             rpc_backend_options: RpcBackendOptions | None = None) -> None:
    """Joins the job, and blocks until all of its workers have.

    A rank or a size that is left out is the launcher's. If nobody gives a size, workers may come
    and go, and this waits for none of them.
    """
    options = TensorPipeRpcBackendOptions() if rpc_backend_options is None else rpc_backend_options
    _check(backend, options)
    if not isinstance(name, str):
        raise InvalidError(f"name must be a string, not {name!r}")
    if _session.active:
        raise InvalidError("RPC is already initialized; call muster.rpc.shutdown() first")
    _torch.adapt_when_imported()
    agent = Agent(name, rank=None if rank == -1 else _integer(rank, "rank"),
                  handler_threads=getattr(options, "num_worker_threads", None),
                  **_size(world_size), **_place(options.init_method))
    # Calls may come before the join returns, and their functions may use this module.
    _session.active = _session.Session(agent, name, options.rpc_timeout)
    try:
        agent.join()
    except BaseException:
        _session.forget()
        raise


def _depart(agent: Agent) -> None:
    if agent.world_size:
        agent.shutdown()
    else:
        agent.leave()


def _depart_within(agent: Agent, timeout: float) -> None:
    import threading
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        agent._core.stop()

    timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), expire)
    timer.start()
    try:
        _depart(agent)
    except ShutDownError as error:
        if not expired.is_set():
            raise
        raise TimedOutError(f"shutdown timed out after {timeout} s") from error
    finally:
        timer.cancel()


def shutdown(graceful: bool = True, timeout: float = 0) -> None:
    """Keeps serving until every worker has called this and all calls are done, or with no world
    size until this worker's are. A `timeout` of 0 is none. If not `graceful`, stops at once."""
    agent = _session.current().agent
    try:
        if not graceful:
            agent.close()
        elif timeout > 0:
            _depart_within(agent, timeout)
        else:
            _depart(agent)
    finally:
        if agent._closed:  # which it is not if a function that it serves made this call
            _session.forget()
