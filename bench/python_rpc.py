"""One program for PyTorch RPC and for Muster, which differ only in the import.

Workers are forked from a parent that has imported torch and the library, so no figure includes an
import. It ends with a line of JSON.
"""
import argparse
import json
import multiprocessing
import multiprocessing.connection
import os
import statistics
import sys
import time
from functools import partial
from importlib import import_module
from typing import Any, Callable

Figures = dict[str, float]

LIBRARIES = {"muster": "muster.rpc", "torch": "torch.distributed.rpc"}
IN_FLIGHT = 64
PUSHED = 64 << 20
TIMEOUT = 1800.0  # PyTorch's default, a minute, can be too short for its larger jobs


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("work", choices=("calls", "ring", "floor"),
                        help="time rank 0's calls to rank 1, a job in which each calls the next, "
                             "or the same processes with no RPC")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--transport", choices=("auto", "tcp"), default="auto")
    parser.add_argument("--rpc-only", action="store_true",
                        help="import nothing but the library, as a ring needs no tensor")
    arguments = parser.parse_args()
    if arguments.rpc_only and arguments.work == "calls":
        parser.error("calls needs torch, so it cannot be --rpc-only")
    if arguments.workers < 2:
        parser.error("--workers must be at least 2")
    return arguments


ARGUMENTS = parse()
os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(20000 + os.getpid() % 10000),
                  GLOO_SOCKET_IFNAME="lo", TP_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1",
                  MUSTER_TRANSPORT=ARGUMENTS.transport)
torch: Any = None if ARGUMENTS.rpc_only else import_module("torch")
rpc = import_module(LIBRARIES[ARGUMENTS.library])


def echo(value: object) -> object:
    return value


def count(tensor: Any) -> int:
    return int(tensor.numel())


def median_seconds(work: Callable[[], object], answer: object, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        given = work()
        times.append(time.perf_counter() - start)
        if given != answer:
            raise RuntimeError(f"expected {answer!r}, not {given!r}")
    return statistics.median(times)


def calls(rank: int) -> Figures:
    if rank:
        return {}
    small, large = b"x" * 64, torch.ones(PUSHED // 4)

    def round_trip() -> object:
        return rpc.rpc_sync("w1", echo, (small,))

    def batch() -> object:
        return torch.futures.wait_all(
            [rpc.rpc_async("w1", echo, (small,)) for _ in range(IN_FLIGHT)])

    def push() -> object:
        return rpc.rpc_sync("w1", count, (large,))

    median_seconds(round_trip, small, 300)
    return {"rtt_us": 1e6 * median_seconds(round_trip, small, 3000),
            "calls_per_s": IN_FLIGHT / median_seconds(batch, [small] * IN_FLIGHT, 60),
            "push_GBps": PUSHED / median_seconds(push, large.numel(), 21) / 1e9}


def ring(rank: int) -> Figures:
    successor = f"w{(rank + 1) % ARGUMENTS.workers}"
    return {"call_s": median_seconds(lambda: rpc.rpc_sync(successor, echo, (rank,)), rank, 1)}


def worker(rank: int, report: multiprocessing.connection.Connection) -> None:
    tcp = {"_transports": ["uv"], "_channels": ["mpt_uv", "basic"]}
    options = rpc.TensorPipeRpcBackendOptions(rpc_timeout=TIMEOUT,
                                              **(tcp if ARGUMENTS.transport == "tcp" else {}))
    start = time.perf_counter()
    rpc.init_rpc(f"w{rank}", rank=rank, world_size=ARGUMENTS.workers, rpc_backend_options=options)
    joined = time.perf_counter()
    figures = {"calls": calls, "ring": ring}[ARGUMENTS.work](rank)
    worked = time.perf_counter()
    rpc.shutdown()
    if rank == 0:
        report.send(figures | {"join_s": joined - start,
                               "shutdown_s": time.perf_counter() - worked})


def main() -> None:
    fork = multiprocessing.get_context("fork")
    inbox, report = fork.Pipe(duplex=False)
    gate = fork.Semaphore(0)  # holds the floor's processes until all exist, as a join would
    floor = ARGUMENTS.work == "floor"
    workers = [fork.Process(target=gate.acquire if floor else partial(worker, rank, report),
                            daemon=True) for rank in range(ARGUMENTS.workers)]
    start = time.perf_counter()
    for process in workers:
        process.start()
    for _ in workers:
        gate.release()
    running: dict[Any, Any] = {process.sentinel: process for process in workers}
    while running:
        for sentinel in multiprocessing.connection.wait(list(running)):
            process = running.pop(sentinel)
            process.join()
            if process.exitcode:
                sys.exit(f"worker {workers.index(process)} ended with status {process.exitcode}")
    seconds = time.perf_counter() - start
    figures = {} if floor else inbox.recv()
    print(json.dumps(figures | {"workers": len(workers), "job_s": seconds}))


main()
