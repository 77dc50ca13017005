"""Functions and classes that several test files run on other workers."""

import collections
import threading
import time

from subject import PATIENCE, rpc

_gates = collections.defaultdict(threading.Event)
_gates_lock = threading.Lock()


def _gate(name):
    with _gates_lock:
        return _gates[name]


def open_gate(name):
    _gate(name).set()


def pass_gate(name, value=None):
    assert _gate(name).wait(PATIENCE)
    return value


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def echo(value):
    return value


def own_name():
    return rpc.get_worker_info().name


def throw(kind, *args):
    raise kind(*args)


def relay(route, function, *args):
    """Runs the function on the last worker of the route, by way of the others."""
    if not route:
        return function(*args)
    return rpc.rpc_sync(route[0], relay, args=(route[1:], function, *args))


def serve(rank, size, options=None):
    options = rpc.TensorPipeRpcBackendOptions(**options or {})
    rpc.init_rpc(f"worker{rank}", rank=rank, world_size=size, rpc_backend_options=options)
    rpc.shutdown()
