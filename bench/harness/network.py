"""Network namespaces. They have no names, so each vanishes with the last process that uses it."""
import ctypes
import os
from pathlib import Path

from .children import LIBC, Child

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000

_isolated = False


def _check(result: int, step: str) -> None:
    if result:
        raise OSError(f"cannot {step} a network namespace: {os.strerror(ctypes.get_errno())}")


def ip(words: str) -> None:
    with Child(f"ip {words}") as child:
        child.wait()


def isolate() -> bool:
    """Leaves the host's network for good, if that is allowed."""
    global _isolated
    user, group = os.geteuid(), os.getegid()
    if LIBC.unshare(CLONE_NEWNET):
        if LIBC.unshare(CLONE_NEWUSER | CLONE_NEWNET):
            return False
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    _isolated = True
    return True


def is_isolated() -> bool:
    return _isolated


def renew() -> None:
    """Moves to a new network with only a loopback, where no earlier run still holds a port."""
    if _isolated:
        _check(LIBC.unshare(CLONE_NEWNET), "make")
        ip("link set lo up")


class Namespace:
    """A new network. Making it enters it, and programs start in whichever was entered last."""

    def __init__(self) -> None:
        assert _isolated
        renew()
        self._handle = os.open("/proc/self/ns/net", os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self._handle}"

    def enter(self) -> None:
        _check(LIBC.setns(self._handle, CLONE_NEWNET), "enter")

    def close(self) -> None:
        os.close(self._handle)
