"""The job's keys and values."""
from __future__ import annotations

from ._errors import ConflictError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import builtins
    from collections.abc import Callable, Sequence

    from ._native import Core


class Watch:
    """A subscription, from `Store.watch`. It lasts until it is closed, or the agent is."""

    def __init__(self, _core: Core, prefix: str,
                 callback: Callable[[str, bytes | None], object]) -> None:
        self._core = _core
        self._callback: Callable[[str, bytes | None], object] | None = callback
        self._watch = _core.store_watch(prefix, self._report)

    def _report(self, key: str, value: bytes | None) -> None:
        if callback := self._callback:
            callback(key, value)

    def close(self) -> None:
        """Ends it, and waits for a callback that is running on another thread."""
        watch, self._watch = self._watch, 0
        self._callback = None  # the agent keeps this object to its end
        if watch:
            self._core.store_unwatch(watch)

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Store:
    """Keys and byte values that the workers share. A value given as text is stored as UTF-8."""

    def __init__(self, _core: Core) -> None:
        self._core = _core

    def set(self, key: str, value: bytes | str, *, ephemeral: bool = False) -> None:
        """An ephemeral key vanishes when this worker leaves or dies."""
        self._core.store_set(key, value, ephemeral)

    def get(self, key: str) -> bytes:
        """Raises NoKeyError if there is none."""
        return self._core.store_get(key)

    def get_many(self, keys: Sequence[str]) -> builtins.list[bytes | None]:
        """The values as of one moment, with None for a missing key."""
        return [value for _, value in self._core.store_get_many(keys)]

    def add(self, key: str, amount: int = 1) -> int:
        """Adds to a decimal value, which starts from 0, and returns the total."""
        return self._core.store_add(key, amount)

    def compare_set(self, key: str, expected: bytes | str | None, value: bytes | str) -> bool:
        """Sets the key if it holds `expected`, or is missing and that is None. Says if it did."""
        try:
            self._core.store_compare_set(key, expected, value)
        except ConflictError:
            return False
        return True

    def delete(self, key: str) -> None:
        """Raises NoKeyError if there is none."""
        self._core.store_delete(key)

    def list(self, prefix: str = "") -> dict[str, bytes]:
        """The keys that start with `prefix`, in order, and their values."""
        return dict(self._core.store_list(prefix))

    def wait(self, key: str, timeout: float | None = None) -> bytes:
        """Blocks until the key exists, by default for the join timeout, and returns its value."""
        return self._core.store_wait(key, timeout)

    def watch(self, prefix: str, callback: Callable[[str, bytes | None], object]) -> Watch:
        """Runs `callback(key, value)` for each later change under `prefix`, in order, on a handler
        thread. The value of a deleted key is None."""
        return Watch(self._core, prefix, callback)
