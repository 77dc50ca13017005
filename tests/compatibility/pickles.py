"""What Python workers send each other: real calls' pickles, and the private names in pickles."""
import contextlib
import operator
import pickle
import pickletools
from unittest import mock

import numpy

from package import signature_of

# Named by pickles that are not made here: most need PyTorch, or a job of muster.rpc.
NAMED = {
    "muster._failure": ["_assemble"],
    "muster._pickling": ["_load_scripted_module", "_load_tensor", "_set_attributes"],
    "muster._reference": ["_nothing"],
    "muster.rpc._rref": ["_Method", "to_here", "wrap"],
    "muster.rpc._session": ["WorkerInfo"],
    "muster.rpc.functions": ["_Deferred"],
}


def exchanges(muster, agent, reference):
    """Makes calls to itself, and gives the name of each when it has ended."""
    def call(function, *args, **kwargs):
        return agent.call(agent.name, function, *args, **kwargs)

    call("get", [7], 0)
    yield "call by name"
    call(int, "ff", base=16)
    yield "call of a callable"
    with contextlib.suppress(KeyError):
        call("get", {}, 1)
    yield "exception"
    call(len, numpy.zeros((2, 3), "f"))
    yield "array"
    call(callable, muster.Tensor(bytes(8), "int32", (2,)))
    yield "tensor"
    call(callable, reference)
    yield "reference"
    reference.fetch()
    yield "fetch"


def facts(build):
    muster = build.package()
    found, loaded = {}, []

    def load(body, buffers=()):
        loaded.append((bytes(body), [memoryview(each).nbytes for each in buffers]))
        return pickle.loads(body, buffers=buffers)

    # The extension takes the function once, with the process's first agent.
    with mock.patch("_pickle.loads", load):
        agent = muster.Agent("worker")
    agent.function(operator.getitem, name="get")
    with agent:
        reference = agent.reference(7)
        exported = reference.export()  # random, but for its length
        for name in exchanges(muster, agent, reference):
            if len(loaded) != 2:
                raise SystemExit(f"{name}: {len(loaded)} pickles were seen, instead of two")
            for part, (body, sizes) in zip(("request", "reply"), loaded):
                # What is put in the memo and never used is up to the interpreter.
                body = pickletools.optimize(body).replace(exported, b"\xee" * len(exported))
                found[f"{name}, {part}"] = body.hex() + (f", tensors of {sizes}" if sizes else "")
            loaded.clear()
    for module, names in NAMED.items():
        for name in names:
            found[f"{module}.{name}"] = signature_of(getattr(build.package(module), name))
    return found
