"""Arrays and tensors in calls."""

import numpy
import pytest

from remote import echo
from subject import rpc

pytestmark = pytest.mark.usefixtures("job")

ARRAYS = {
    "matrix": numpy.arange(12, dtype=numpy.float32).reshape(3, 4),
    "transposed": numpy.arange(12).reshape(3, 4).T,
    "strided": numpy.arange(12)[::-3],
    "empty": numpy.zeros((0, 3)),
    "scalar": numpy.array(2.5),
    "large": numpy.arange(1 << 19),
}


def increment(nest):
    nest["in"][0] += 1
    return nest


def round_trips(value):
    yield rpc.rpc_sync(1, increment, args=({"in": [value]},))["in"][0]
    yield rpc.rpc_async(1, increment, kwargs={"nest": {"in": [value]}}).wait()["in"][0]
    yield rpc.remote(1, increment, args=({"in": [value]},)).to_here()["in"][0]


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_a_nested_array_arrives_writable_with_its_type_and_shape(array):
    for result in round_trips(array):
        result -= 1
        assert (result.dtype, result.shape) == (array.dtype, array.shape)
        assert (result == array).all()


def test_an_array_may_be_changed_once_the_call_has_returned():
    array = numpy.ones(1 << 19)
    future = rpc.rpc_async(1, numpy.sum, args=(array,))
    array[:] = 0
    assert future.wait() == array.size


@pytest.mark.needs_torch
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "complex64"])
def test_a_nested_tensor_arrives_writable_with_its_type_and_shape(dtype):
    import torch

    matrix = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype))
    for tensor in matrix, matrix.T, matrix[:, 1], matrix[:0], matrix[1, 1]:
        for result in round_trips(tensor):
            result -= 1
            assert result.dtype == tensor.dtype and torch.equal(result, tensor)


@pytest.mark.needs_torch
def test_torchs_own_functions_can_be_called():
    import torch

    ones = torch.ones(2)
    assert rpc.rpc_sync(1, torch.add, args=(ones, 1)).tolist() == [2, 2]
    assert rpc.rpc_async(1, torch.add, args=(ones, ones), kwargs={"alpha": 2}).wait()[0] == 3
    assert rpc.remote(1, torch.mul, args=(ones, 3)).to_here().tolist() == [3, 3]
    assert rpc.rpc_sync(1, torch.nn.functional.relu, args=(-ones,)).tolist() == [0, 0]
    assert rpc.remote(1, torch.ones, args=([2],)).rpc_sync().sum() == 2


@pytest.mark.needs_torch
def test_modules_gradients_and_sparse_tensors_travel():
    import torch

    model, sample = torch.nn.Linear(3, 2), torch.ones(3)
    twin = rpc.rpc_sync(1, echo, args=(model,))
    assert isinstance(twin.weight, torch.nn.Parameter) and twin.weight.requires_grad
    assert torch.equal(twin(sample), model(sample))
    output = rpc.remote(1, echo, args=(model,)).rpc_sync().forward(sample)
    assert output.requires_grad and torch.equal(output, model(sample))
    sparse = rpc.rpc_sync(1, echo, args=(torch.eye(3).to_sparse(),))
    assert sparse.is_sparse and torch.equal(sparse.to_dense(), torch.eye(3))


def let_pytorch_send_scripted_modules():
    __import__("torch.distributed.nn")


@pytest.mark.needs_torch
@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("how", ["script", pytest.param("trace", marks=pytest.mark.muster_only)])
def test_a_scripted_module_travels(how):
    import torch

    let_pytorch_send_scripted_modules()
    rpc.rpc_sync(1, let_pytorch_send_scripted_modules)
    model, sample = torch.nn.Linear(3, 2), torch.ones(3)
    scripted = torch.jit.script(model) if how == "script" else torch.jit.trace(model, sample)
    twin, = rpc.rpc_sync(1, echo, args=([scripted],))
    assert isinstance(twin, torch.jit.ScriptModule) and torch.equal(twin(sample), model(sample))
