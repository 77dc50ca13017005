"""The options of init_rpc."""
from __future__ import annotations

from .._errors import InvalidError
from . import _absent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any


class RpcBackendOptions:
    """`rpc_timeout` is in seconds, and 0 is for ever."""

    def __init__(self, rpc_timeout: float = 60.0, init_method: str = "env://") -> None:
        if not rpc_timeout >= 0:
            raise InvalidError(f"rpc_timeout is {rpc_timeout}; give seconds, or 0 for no timeout")
        self.rpc_timeout = rpc_timeout
        self.init_method = init_method


class TensorPipeRpcBackendOptions(RpcBackendOptions):
    """`num_worker_threads` functions run at once, not counting those that wait for a call.

    `_transports` and `_channels` name parts of TensorPipe, and are ignored.
    """

    def __init__(self, *, num_worker_threads: int = 16, rpc_timeout: float = 60.0,
                 init_method: str = "env://",
                 device_maps: Mapping[str, Mapping[Any, Any]] | None = None,
                 devices: Sequence[Any] | None = None, _transports: Sequence[str] | None = None,
                 _channels: Sequence[str] | None = None) -> None:
        super().__init__(rpc_timeout, init_method)
        if num_worker_threads < 1:
            raise InvalidError(f"num_worker_threads is {num_worker_threads}; give at least 1")
        self.num_worker_threads = num_worker_threads
        for to, device_map in (device_maps or {}).items():
            self.set_device_map(to, device_map)
        self.set_devices(devices or [])

    @property
    def device_maps(self) -> dict[str, dict[Any, Any]]:
        return {}

    @property
    def devices(self) -> Sequence[Any]:
        return []

    @devices.setter
    def devices(self, devices: Sequence[Any]) -> None:
        self.set_devices(devices)

    def set_device_map(self, to: str, device_map: Mapping[Any, Any]) -> None:
        """Refuses any map but an empty one."""
        if device_map:
            raise _absent.devices()

    def set_devices(self, devices: Sequence[Any]) -> None:
        """Refuses any device."""
        if devices:
            raise _absent.devices()
