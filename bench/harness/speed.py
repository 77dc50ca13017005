"""Single measurements of time: calls between two processes, and jobs from launch to exit."""
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import jobs, proc
from .children import Child, Failure, Figures, expect, note, run

SECONDS = 0.4  # for each figure
UCX_PORT = 13337
COUNT_SYSTEM_CALLS = "perf stat -x, -e raw_syscalls:sys_enter"


def calls(transport: str, flags: str = "", **variables: object) -> Figures:
    return run(f"muster run -n 2 -- muster-bench calls --seconds {SECONDS} {flags}",
               MUSTER_TRANSPORT=transport, **variables)


def peer(program: str, measure: str) -> Figures:
    return run(program, measure, SECONDS)


def callers(transport: str, count: int) -> Figures:
    return expect(run(f"muster run -n {count + 1} -- muster-bench callers --seconds 1",
                      MUSTER_TRANSPORT=transport), callers=count)


def calls_while_busy(transport: str, **variables: object) -> Figures:
    with ExitStack() as stack:
        for core in os.sched_getaffinity(0):
            stack.enter_context(Child(f"taskset -c {core} timeout 60 sha256sum /dev/zero"))
        figures = calls(transport, "--measure latency", **variables)
    return figures


def ucx(test: str) -> Figures:
    """Active messages of 64 B over shared memory, with each end on a core of its own."""
    cores = sorted(os.sched_getaffinity(0))
    command = f"ucx_perftest -p {UCX_PORT} -t {test} -s 64 -n 200000 -f -v"
    with Child(command, "-c", cores[0], UCX_TLS="sm") as server:
        while not any(socket[:2] == (UCX_PORT, proc.LISTENING) for socket in proc.tcp_sockets()):
            if server.has_ended(0.01):
                raise Failure(f"ucx_perftest ended before it listened: {server.wait()}")
        with Child(command, "-c", cores[-1], "127.0.0.1", UCX_TLS="sm") as client:
            median_one_way = float(client.wait().splitlines()[-1].split(",")[1])
        server.wait()
    return {"rtt_us": 2 * median_one_way}


def system_calls(transport: str, flags: str = "") -> Figures:
    """Of both ends and every thread, as the kernel counts them, for each round trip.

    The difference between a long run and a short one leaves out start and end.
    """
    def counted(seconds: float) -> tuple[float, float]:
        with tempfile.NamedTemporaryFile() as summary:
            job = f"muster run -n 2 -- muster-bench calls --measure latency {flags} --seconds"
            figures = run(f"{COUNT_SYSTEM_CALLS} -o", summary.name, *job.split(), seconds,
                          MUSTER_TRANSPORT=transport)
            return int(Path(summary.name).read_text().split()[-1].split(",")[0]), figures["calls"]

    try:
        with Child(f"{COUNT_SYSTEM_CALLS} true") as trial:
            trial.wait()
    except Failure as refusal:
        note(f"System calls are not counted, as that takes perf and the right to trace: {refusal}")
        return {}
    short, long = counted(0.05), counted(0.5)
    return {"per_call": (long[0] - short[0]) / max(1, long[1] - short[1])}


def launch(shape: str, workers: int) -> Figures:
    with jobs.muster(workers, f"--shape {shape}") as job:
        return expect(job.figures(), calls=jobs.calls_in(shape, workers))


def launch_gloo(shape: str, workers: int) -> Figures:
    with jobs.gloo(workers, shape) as job:
        return expect(job.figures(), calls=jobs.calls_in(shape, workers))


def launch_floor(workers: int) -> Figures:
    return expect(run("floor-processes", workers), workers=workers)
