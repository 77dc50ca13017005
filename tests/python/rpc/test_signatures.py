"""Muster's signatures beside PyTorch's own."""

import ast
import inspect
import operator
import re

import pytest

from subject import rpc

pytestmark = [pytest.mark.needs_torch, pytest.mark.muster_only]

NAMES = """
    init_rpc shutdown rpc_sync rpc_async remote get_worker_info get_rpc_timeout
    is_available functions.async_execution WorkerInfo.__init__ TensorPipeRpcBackendOptions.__init__
    TensorPipeRpcBackendOptions.set_device_map TensorPipeRpcBackendOptions.set_devices
    PyRRef.__init__ PyRRef.to_here PyRRef.local_value PyRRef.owner PyRRef.owner_name PyRRef.is_owner
    PyRRef.confirmed_by_owner PyRRef.rpc_sync PyRRef.rpc_async PyRRef.remote PyRRef.backward
""".split()


def parameters(function):
    """Each one's name, kind and default. pybind11 gives them only in the docstring."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        line = re.match(r"\w+\((.*)\) ->", function.__doc__)[1]
        found = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD,
                                   default=ast.literal_eval(default) if default else inspect._empty)
                 for name, default in re.findall(r"(\w+): [^,=]+(?:= ([^,]+))?", line)]
    return [(each.name, each.kind, each.default) for each in found]


@pytest.mark.parametrize("name", NAMES)
def test_a_function_has_pytorchs_parameters(name):
    import torch.distributed.rpc

    find = operator.attrgetter(name)
    assert parameters(find(rpc)) == parameters(find(torch.distributed.rpc))


@pytest.mark.parametrize("name", ["wait", "done", "value", "then", "add_done_callback"])
def test_a_future_takes_pytorchs_parameters_and_needs_no_more(name):
    import torch

    theirs, ours = (parameters(getattr(kind, name)) for kind in (torch.futures.Future, rpc.Future))
    assert ours[:len(theirs)] == theirs
    assert all(default is not inspect.Parameter.empty for _, _, default in ours[len(theirs):])


@pytest.mark.parametrize("name", ["RRef", "WorkerInfo", "TensorPipeRpcBackendOptions"])
def test_a_class_has_pytorchs_attributes(name):
    import torch.distributed.rpc

    theirs = {each for each in dir(getattr(torch.distributed.rpc, name)) if each[0] != "_"}
    ours = getattr(rpc, name)
    assert theirs <= set(dir(ours() if name.endswith("Options") else ours))
