"""This process's part in a job, from init_rpc to shutdown. Any thread may use it."""
from __future__ import annotations

import os

from .._errors import DiedError, InvalidError, LeftError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._agent import Agent

UNSET_TIMEOUT = -1.0
FOREVER = float("inf")


class WorkerInfo:
    """A worker's name and its `id`, which is its rank."""

    __slots__ = ("_name", "_id")

    def __init__(self, name: str, id: int) -> None:
        self._name = name
        self._id = id

    @property
    def name(self) -> str:
        return self._name

    @property
    def id(self) -> int:
        return self._id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WorkerInfo) and (self._name, self._id) == (other._name, other._id)

    def __hash__(self) -> int:
        return hash((self._name, self._id))

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerInfo, (self._name, self._id)

    def __repr__(self) -> str:
        return f"WorkerInfo(id={self._id}, name={self._name})"


class Session:
    def __init__(self, agent: Agent, name: str, rpc_timeout: float) -> None:
        self.agent = agent
        self.core = agent._core
        self.core.copies_arrays = True  # PyTorch pickles them, so programs reuse them at once
        self.name = name
        self.rpc_timeout = rpc_timeout
        self.names = {name}  # that have been seen in the job
        self._infos: dict[str | int, WorkerInfo] = {}

    def seconds(self, timeout: float) -> float:
        """One of PyTorch's timeouts, as the agent takes it."""
        return (self.rpc_timeout if timeout == UNSET_TIMEOUT else timeout) or FOREVER

    def info(self, name_or_rank: str | int) -> WorkerInfo:
        info = self._infos.get(name_or_rank)
        if info is None:
            agent = self.agent
            if name_or_rank == self.name:
                info = WorkerInfo(self.name, agent.rank)
            else:
                worker = agent.worker(name_or_rank)
                info = WorkerInfo(worker.name, worker.rank)
            self.names.add(info.name)
            if agent.world_size or info.name == self.name:  # else the rank may pass to another
                self._infos[info.name] = self._infos[info.id] = info
        return info

    def destination(self, to: object) -> str:
        """A call to a worker that never was fails here, and one to a worker that has gone later."""
        if isinstance(to, WorkerInfo):
            return to.name
        if not isinstance(to, (str, int)):
            raise ValueError(f"a destination is a worker's name, rank or WorkerInfo, not {to!r}")
        try:
            return self.info(to).name
        except (DiedError, LeftError):
            if isinstance(to, str):
                return to
            raise


active: Session | None = None


def current() -> Session:
    if active is None:
        raise InvalidError("RPC has not been initialized; call muster.rpc.init_rpc() first")
    return active


def forget() -> None:
    global active
    active = None


os.register_at_fork(after_in_child=forget)


def get_worker_info(worker_name: str | int | None = None) -> WorkerInfo:
    """This worker, or the one with this name or rank."""
    session = current()
    return session.info(session.name if worker_name is None else worker_name)


def get_rpc_timeout() -> float:
    """The seconds that a call has unless it says otherwise; 0 is for ever."""
    return float(current().rpc_timeout)


def _set_rpc_timeout(seconds: float, /) -> None:
    current().rpc_timeout = seconds


def get_agent() -> Agent:
    """The agent behind this module, for its store, barriers and collectives. Not in PyTorch."""
    return current().agent
