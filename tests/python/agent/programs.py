"""Whole programs, for the tests to run: `programs.py FUNCTION ARGUMENT...`."""
import os
import signal
import sys
import threading
import time

import muster
import served
from workers import PATIENCE, eventually


def say(text):
    print(text, flush=True)


def serve():
    with served.equip(muster.Agent()):
        pass


def stay():
    with muster.Agent():
        sys.stdin.read()


def ring(rank=None, size=None, store=None):
    with served.equip(muster.Agent(rank=rank, world_size=size, store=store)) as agent:
        successor = agent.worker((agent.rank + 1) % agent.world_size).name
        assert agent.call(successor, "add", agent.rank) == agent.rank + 10


# Signals.

class Stop(Exception):
    pass


def interrupt_soon():
    """Raises Stop in the main thread once that has gone into the library."""
    main = threading.get_ident()
    caller = sys._getframe(1)

    def handler(number, frame):
        raise Stop

    def in_package():
        frame = sys._current_frames()[main]
        return frame is not caller and frame.f_code.co_filename.startswith(muster.__path__[0])

    def send():
        eventually(in_package)
        signal.pthread_kill(main, signal.SIGUSR1)

    signal.signal(signal.SIGUSR1, handler)
    threading.Thread(target=send, daemon=True).start()


def interrupted(kind):
    """The other worker of the job waits for its input to end, or was never started."""
    agent = served.equip(muster.Agent())
    if kind != "join":
        agent.join()
    waits = {
        "join": agent.join,
        "shutdown": agent.shutdown,
        "leave": agent.leave,
        "call": lambda: agent.call(agent.name, served.later, "never"),
        "future": lambda: agent.call_async(agent.name, served.later, "never").wait(),
        "own future": muster.Future().wait,
        "reference": lambda: agent.call_remote(agent.name, served.later, "never").local_value(),
        "store": lambda: agent.store.wait("never"),
        "worker": lambda: agent.wait_for_worker("nobody"),
        "barrier": agent.barrier,
        "group": agent.group,
    }
    for name in [kind] if kind in waits else list(waits)[3:]:
        try:
            interrupt_soon()
            waits[name]()
        except Stop:
            say(f"interrupted {name}")
    if kind not in waits:
        assert agent.call(agent.name, "add", 1) == 11


def linger():
    muster.Agent().join()
    say("joined")
    sys.stdin.read()


def wait_for_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may have it ignored
    with muster.Agent() as agent:
        say("waiting")
        agent.store.wait("never")


def close_in_signal_handler():
    agent = muster.Agent()
    agent.join()
    signal.signal(signal.SIGALRM, lambda *_: agent.close())
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        agent.store.wait("never")
    except muster.ShutDownError:
        say("closed")


# The GIL.

def hold_gil(descriptor):
    """Tells of it, and keeps the GIL until a byte arrives."""
    import ctypes
    libc = ctypes.PyDLL(None)
    libc.write(1, b"holding\n", 8)
    libc.read(descriptor, ctypes.create_string_buffer(1), 1)


def hog():
    """It hosts the store, and has a large reply and small calls under way while it holds on."""
    with served.equip(muster.Agent()) as agent:
        agent.store.wait("pestering")
        reply = agent.call_async("worker1", len, bytes(32 << 20))
        hold_gil(0)
        assert reply.wait() == 32 << 20
        agent.store.set("released", "")


def pester():
    with served.equip(muster.Agent()) as agent:
        agent.store.set("pestering", "")
        futures = []
        while agent.store.get_many(["released"]) == [None]:
            futures.append(agent.call_async("worker0", "add", 1))
            say(f"round {len(futures)}.")
            time.sleep(0.05)
        assert all(future.wait() == 11 for future in futures)


# Exits.

def spin():
    served.set_event("spinning")
    while True:
        time.sleep(0.001)


def exit_amid(what):
    agent = served.equip(muster.Agent())
    agent.join()
    me = agent.name
    global kept
    kept = [agent.reference([]), agent.call_remote(me, served.later, "object"), agent.group(),
            agent.call_async(me, served.later, "reply").then(id),
            agent.store.watch("", served.both),
            agent.call(me, "mirror", muster.Message(b"", [bytes(99999)])),
            agent.call_async(me, "sleep", "task")]
    served.await_event("task began")

    def storm():
        try:
            while True:
                futures = [agent.call_async(me, len, bytes(99999)) for _ in range(20)]
                for future in [future.then(id) for future in futures]:
                    future.wait()
                served.set_event("storming")
        except muster.ShutDownError:
            pass

    if what == "traffic":
        for _ in range(3):
            threading.Thread(target=storm, daemon=True).start()
        served.await_event("storming")
    elif what == "a handler":
        agent.call_one_way(me, spin)
        served.await_event("spinning")
    sys.exit(7)


def close_in_finaliser():
    class Closer:
        def __del__(self):
            agent.close()
            served.set_event("closed")

    agent = muster.Agent()
    agent.join()
    agent.reference(Closer())
    served.await_event("closed")


def close_in_handler():
    agent = muster.Agent()
    agent.function(agent.close)
    agent.function(agent.shutdown)
    agent.join()
    for name, kind in ("shutdown", muster.DeadlockError), ("close", muster.ShutDownError):
        error = agent.call_async(agent.name, name).exception()
        assert isinstance(error, kind), repr(error)


# Children.

def multiprocess(method, store):
    """The parent has an agent of its own, with a call under way."""
    import multiprocessing
    with muster.Agent() as agent:
        pending = agent.call_async(agent.name, served.later, "parent")
        served.await_event("parent")
        if method == "torch":
            import torch.multiprocessing
            torch.multiprocessing.spawn(ring, (2, store), 2)
        else:
            context = multiprocessing.get_context(method)
            children = [context.Process(target=ring, args=(rank, 2, store)) for rank in (0, 1)]
            for child in children:
                child.start()
            for child in children:
                child.join(PATIENCE)
                assert child.exitcode == 0
        served.settle("parent", 1)
        assert pending.wait() == 1


def fork_and_exit():
    with served.equip(muster.Agent()) as agent:
        reference = agent.reference(1)
        reply = agent.call(agent.name, "mirror", muster.Message(b"", [b"kept"]))
        assert agent.call(agent.name, "ask", agent.name, 1)[1] == 11
        if not (child := os.fork()):
            try:
                agent.call(agent.name, "add", 1)
            except muster.InvalidError as error:
                say(error)
            assert bytes(reply.tensors[0]) == b"kept"
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0 and reference.fetch() == 1


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
