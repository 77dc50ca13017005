"""Starts whole jobs of Muster or Gloo workers, and takes stock of them while they hold."""
import tempfile
from contextlib import contextmanager
from itertools import chain
from typing import ContextManager, Iterator

from . import proc
from .children import LIMIT, Child, Figures

HOLD = 600  # seconds; the harness ends every hold sooner


def calls_in(shape: str, workers: int, degree: int = 0) -> int:
    """In one round."""
    others = workers - 1
    return {"none": 0, "ring": workers if others else 0, "star": others, "tree": others,
            "random": workers * min(degree, others), "dense": workers * others}[shape]


def muster(workers: int, flags: str, limit: float = LIMIT, **variables: object) -> Child:
    return Child(f"muster run -n {workers} -- muster-bench topology {flags}", limit=limit,
                 **variables)


@contextmanager
def gloo_work(workers: int, work: str, *words: object, limit: float = LIMIT) -> Iterator[Child]:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        with Child(f"muster run -n {workers} -- peer-gloo", work, f"{folder}/rendezvous", *words,
                   limit=limit) as job:
            yield job


def gloo(workers: int, shape: str, rounds: int = 1, hold: int = 0,
         limit: float = LIMIT) -> ContextManager[Child]:
    return gloo_work(workers, shape, rounds, hold, limit=limit)


@contextmanager
def store(host: str, limit: float = LIMIT) -> Iterator[tuple[Child, str]]:
    """A store run apart, and its URL."""
    with Child(f"muster store serve --listen tcp://{host}:0", limit=limit) as server:
        yield server, server.line()


def stock(job: Child, workers: int, kernel_before: int) -> Figures:
    """Connections include those to the store. The other figures leave the launcher out."""
    # First, since looking at a process through /proc itself takes memory in the kernel.
    kernel = proc.kernel_memory() - kernel_before
    pids = proc.workers_of(job.pid, workers)
    connected = proc.connected_sockets()
    held = [proc.descriptors(pid) for pid in pids]
    ends = sum(target in connected for target in chain(*held, proc.descriptors(job.pid)))
    return {
        "connections": ends / 2,
        "descriptors": sum(map(len, held)),
        "descriptors_most": max(map(len, held)),
        "threads_most": max(len(proc.threads(pid)) for pid in pids),
        "pss_MiB": sum(map(proc.pss, pids)) / proc.MIB,
        "kernel_MiB": kernel / proc.MIB,
    }
