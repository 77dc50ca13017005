"""Starting workers, and finding them a place to meet."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import socket

from subject import HAS_TORCH, PATIENCE

PORT_DISTANCE = 1013  # from MASTER_PORT to Muster's store

# A fork of this server has torch already, which takes seconds to import.
forkserver = multiprocessing.get_context("forkserver")
forkserver.set_forkserver_preload(["subject", "pytest"] + ["torch"] * HAS_TORCH)


def _reserve(stack, port):
    """Keeps a port from everybody but a listener that asks for it by number."""
    reserved = stack.enter_context(socket.socket())
    reserved.bind(("127.0.0.1", port))
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return reserved.getsockname()[1]


@contextlib.contextmanager
def master_port():
    while True:
        with contextlib.ExitStack() as stack:
            port = _reserve(stack, 0)
            try:
                _reserve(stack, port + PORT_DISTANCE)
            except (OSError, OverflowError):
                continue
            yield port
            return


def master_variables(port):
    return {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}


def _enter(variables, others_ended, main, rank, *args):
    os.environ.update(variables)
    main(rank, *args)
    if rank == 0:  # PyTorch's store is here, and the others may still be using it in their shutdown
        others_ended.wait(PATIENCE)


@contextlib.contextmanager
def running(main, ranks, *args, variables=(), context=forkserver):
    """Runs main(rank, *args) in a process for each rank. All must succeed by the block's end."""
    others_ended = context.Event()
    common = dict(variables), others_ended, main
    workers = [context.Process(target=_enter, args=(*common, rank, *args)) for rank in ranks]
    try:
        for worker in workers:
            worker.start()
        yield
        alive = {worker.sentinel: worker for worker in workers}
        while alive:
            if len(alive) == 1:
                others_ended.set()
            ended = multiprocessing.connection.wait(alive, PATIENCE)
            assert ended, "the workers hang"
            for worker in map(alive.pop, ended):
                worker.join()
                assert worker.exitcode == 0
    finally:
        for worker in workers:
            if worker.is_alive():
                worker.kill()
                worker.join()


def run(main, size, *args, **options):
    with running(main, range(size), *args, **options):
        pass
