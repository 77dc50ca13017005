"""Single measurements of size: idle workers, idle pipes, and the sessions of one store."""
import time
from contextlib import ExitStack

from . import jobs, proc
from .children import Child, Failure, Figures, expect

HEARTBEAT_SECONDS = 7.5  # a shorter look could miss everything that an idle worker does
COOLING_SECONDS = 4.5  # after which rings and cached buffers have been given back
KERNEL_SETTLING_SECONDS = 0.5  # it frees a finished job's memory in the background

AGENTS_IN_A_PROCESS = 500
THREADS_FOR_A_SESSION = 2  # the agent's own, and the one that waits in join
SPARE_THREADS = 150


def idle_workers(workers: int) -> Figures:
    with jobs.muster(workers, f"--shape ring --hold {jobs.HOLD}") as job:
        job.await_hold()
        pids = proc.workers_of(job.pid, workers)
        time.sleep(1)  # rank 0 speaks before the others have all gone to sleep
        start, before, store_before = (time.monotonic(), proc.cpu_seconds(pids),
                                       proc.cpu_seconds([job.pid]))
        time.sleep(max(0, start + HEARTBEAT_SECONDS - time.monotonic()))
        seconds = time.monotonic() - start
        figures = {
            "cpu_percent": 100 * (proc.cpu_seconds(pids) - before) / seconds,
            "store_cpu_percent": 100 * (proc.cpu_seconds([job.pid]) - store_before) / seconds,
            "pss_MiB": sum(map(proc.pss, pids)) / workers / proc.MIB,
            "threads": max(len(proc.threads(pid)) for pid in pids),
        }
        job.release()
        expect(job.figures(), calls=jobs.calls_in("ring", workers))
    return figures


def _held(transport: str, workers: int, flags: str, rest: float) -> Figures:
    time.sleep(KERNEL_SETTLING_SECONDS)
    kernel = proc.kernel_memory()
    with jobs.muster(workers, f"{flags} --hold {jobs.HOLD}", MUSTER_TRANSPORT=transport) as job:
        job.await_hold()
        time.sleep(rest)
        figures = jobs.stock(job, workers, kernel)
        job.release()
        return job.figures() | figures


def idle_pipes(transport: str, workers: int) -> Figures:
    """What a dense job holds beyond a job with no pipe, for each end of a pipe.

    A fresh pipe has carried one small call each way. A warmed one has carried 256 KiB four times
    each way, and then rested. Memory is the workers' PSS plus the growth of the kernel's own.
    """
    ends = workers * (workers - 1)
    bare = _held(transport, workers, "--shape none", 0.1)
    figures: Figures = {}
    for state, flags, rest in (("fresh", "", 0.1),
                               ("warmed", "--bytes 262144 --rounds 4", COOLING_SECONDS)):
        dense = expect(_held(transport, workers, f"--shape dense {flags}", rest),
                       connections=workers + ends / 2)
        process, kernel, descriptors = ((dense[name] - bare[name]) / ends
                                        for name in ("pss_MiB", "kernel_MiB", "descriptors"))
        figures |= {f"{state}_KiB": 1024 * (process + max(0, kernel)),
                    f"{state}_kernel_KiB": 1024 * kernel,
                    f"{state}_descriptors": descriptors}
    return figures


def sessions_that_fit() -> int:
    room = proc.room()
    return min((room.threads - SPARE_THREADS) // THREADS_FOR_A_SESSION, room.descriptors - 64)


def sessions(count: int) -> Figures:
    """The store's CPU time and memory, from before the first agent starts until all have joined.

    The agents listen for shared memory only, as their TCP listeners would use up the host's ports.
    """
    if count > sessions_that_fit():
        raise Failure(f"this machine has threads and descriptors for {sessions_that_fit()} "
                      f"sessions now, not {count}")
    with ExitStack() as stack:
        server, url = stack.enter_context(jobs.store("127.0.0.1"))
        cpu, memory = proc.cpu_seconds([server.pid]), proc.private_memory(server.pid)
        groups = [stack.enter_context(Child(
            f"muster-bench sessions --hold {jobs.HOLD} --agents",
            min(AGENTS_IN_A_PROCESS, count - first), limit=120, MUSTER_STORE=url,
            MUSTER_STORE_HOST="no", MUSTER_WORLD_SIZE=count, MUSTER_TRANSPORT="shm",
            MUSTER_LOG="error")) for first in range(0, count, AGENTS_IN_A_PROCESS)]
        for group in groups:
            group.await_hold()
        figures = {
            "wall_us": 1e6 * (time.monotonic() - groups[0].started) / count,
            "store_cpu_us": 1e6 * (proc.cpu_seconds([server.pid]) - cpu) / count,
            "store_KiB": (proc.private_memory(server.pid) - memory) / proc.KIB / count,
        }
        for group in groups:
            group.release()
        ranks = sum(group.figures()["rank_sum"] for group in groups)
        expect({"rank_sum": ranks}, rank_sum=count * (count - 1) // 2)
    return figures
