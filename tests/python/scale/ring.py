"""ring.py N: N workers, each of which calls the next.

They are forked, which costs a fraction of starting as many interpreters.
"""
import os
import pickle  # noqa: F401 (once here, and not once in each worker)
import signal
import sys
import traceback

from muster import rpc


def answer(caller):
    return f"{caller} was answered by {rpc.get_worker_info().name}\n"


def work(rank, size):
    rpc.init_rpc(f"w{rank}", rank=rank, world_size=size)
    line = rpc.rpc_sync(f"w{(rank + 1) % size}", answer, (f"w{rank}",), timeout=0)
    rpc.shutdown()
    os.write(1, line.encode())


def start(rank, size):
    if pid := os.fork():
        return pid
    try:
        work(rank, size)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def main(size):
    running = set()
    try:
        for rank in range(size):
            running.add(start(rank, size))
        while running:
            pid, status = os.wait()
            running.remove(pid)
            if status:
                sys.exit(f"a worker ended with status {os.waitstatus_to_exitcode(status)}")
    finally:
        for pid in running:
            os.kill(pid, signal.SIGKILL)


main(int(sys.argv[1]))
