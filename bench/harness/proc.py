"""What the kernel says about processes, sockets and this machine. Sizes are bytes."""
import os
import resource
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, NamedTuple

from .children import Failure

KIB = 1 << 10
MIB = 1 << 20
RESERVED_PIDS = 300


def _number(path: str) -> int:
    return int(Path(path).read_text())


def _fields(path: str) -> dict[str, int]:
    """Reads lines such as "Pss: 12 kB"."""
    rows = [line.split() for line in Path(path).read_text().splitlines()]
    return {row[0].rstrip(":"): int(row[1]) * (KIB if row[-1] == "kB" else 1)
            for row in rows if len(row) > 1 and row[1].isdecimal()}


def _rows(table: str) -> list[list[str]]:
    path = Path("/proc/self/net", table)
    return [line.split() for line in path.read_text().splitlines()[1:]] if path.exists() else []


def pss(pid: int) -> int:
    return _fields(f"/proc/{pid}/smaps_rollup")["Pss"]


def private_memory(pid: int) -> int:
    return _fields(f"/proc/{pid}/smaps_rollup")["Anonymous"]


def threads(pid: int) -> list[str]:
    return os.listdir(f"/proc/{pid}/task")


def cpu_seconds(pids: Iterable[int]) -> float:
    """From the scheduler's nanoseconds, since clock ticks would round an idle process to zero."""
    return sum(int(Path(f"/proc/{pid}/task/{thread}/schedstat").read_text().split()[0])
               for pid in pids for thread in threads(pid)) / 1e9


def workers_of(launcher: int, expected: int) -> list[int]:
    found = []
    for entry in filter(str.isdecimal, os.listdir("/proc")):
        try:
            after_name = Path(f"/proc/{entry}/stat").read_bytes().rpartition(b")")[2]
        except OSError:
            continue
        if int(after_name.split()[1]) == launcher:
            found.append(int(entry))
    if len(found) != expected:
        raise Failure(f"the launcher has {len(found)} children, not {expected}")
    return found


def descriptors(pid: int) -> list[str]:
    """What each one refers to, such as "socket:[1234]"."""
    targets = []
    for entry in os.scandir(f"/proc/{pid}/fd"):
        try:
            targets.append(os.readlink(entry.path))
        except FileNotFoundError:
            pass
    return targets


class TcpSocket(NamedTuple):
    port: int
    state: str
    inode: str


ESTABLISHED, TIME_WAIT, LISTENING = "01", "06", "0A"


def tcp_sockets() -> list[TcpSocket]:
    """Those of the network that the harness is in."""
    return [TcpSocket(int(row[1].rpartition(":")[2], 16), row[3], row[9])
            for row in _rows("tcp") + _rows("tcp6")]


def connected_sockets() -> set[str]:
    """The ends of TCP connections and of same-host pipes, spelt as descriptors() spells them."""
    inodes = [socket.inode for socket in tcp_sockets() if socket.state == ESTABLISHED]
    inodes += [row[6] for row in _rows("unix") if row[4:6] == ["0005", "03"]]
    return {f"socket:[{inode}]" for inode in inodes}


def kernel_memory() -> int:
    """Slabs (sockets, files, epoll), stacks, page tables and TCP buffers, of the whole machine.

    The kernel keeps no such count for a process, so only a difference on a quiet machine tells.
    """
    memory = _fields("/proc/meminfo")
    tcp_pages = next(int(row[-1]) for row in _rows("sockstat") if row[0] == "TCP:")
    return (memory["Slab"] + memory["KernelStack"] + memory["PageTables"]
            + tcp_pages * resource.getpagesize())


@dataclass(frozen=True)
class Room:
    """What this machine has left."""
    memory: int
    threads: int
    files: int
    descriptors: int  # in one process


def room() -> Room:
    running = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
    most = min(_number("/proc/sys/kernel/pid_max") - RESERVED_PIDS,
               _number("/proc/sys/kernel/threads-max"))
    return Room(_fields("/proc/meminfo")["MemAvailable"], most - running,
                _number("/proc/sys/fs/file-max"), resource.getrlimit(resource.RLIMIT_NOFILE)[1])
