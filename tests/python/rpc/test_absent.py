"""What PyTorch offers and Muster does not."""

import pytest

from subject import rpc

pytestmark = [pytest.mark.muster_only, pytest.mark.usefixtures("job")]


def refused(feature):
    return pytest.raises(NotImplementedError, match=f"does not support {feature}")


def double(value: int) -> int:
    return 2 * value


def test_devices_are_refused():
    options = rpc.TensorPipeRpcBackendOptions(device_maps={"worker1": {}}, devices=[])
    for use in (lambda: options.set_device_map("worker1", {0: 1}), lambda: options.set_devices([0]),
                lambda: setattr(options, "devices", ["cuda:0"]),
                lambda: rpc.TensorPipeRpcBackendOptions(device_maps={"worker1": {0: 0}}),
                lambda: rpc.TensorPipeRpcBackendOptions(devices=[0])):
        with refused("CUDA"):
            use()


def test_a_distributed_backward_is_refused():
    with refused("distributed autograd"):
        rpc.remote(1, double, args=(1,)).backward()
    with refused("distributed autograd"):
        rpc.RRef(1).backward(0)


def test_a_type_hint_is_refused():
    with refused("TorchScript"):
        rpc.RRef(1, type_hint=int)


@pytest.mark.needs_torch
def test_an_autograd_context_is_refused_and_a_local_backward_is_not():
    import torch

    with refused("distributed autograd"), torch.distributed.autograd.context():
        pass
    weights = torch.ones(2, requires_grad=True)
    rpc.RRef((3 * weights).sum()).backward()
    assert weights.grad.tolist() == [3, 3]


@pytest.mark.needs_torch
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_what_is_built_on_distributed_autograd_is_refused():
    import torch
    from torch.distributed.nn import RemoteModule
    from torch.distributed.optim import DistributedOptimizer

    with refused("distributed autograd, which DistributedOptimizer"):
        DistributedOptimizer(torch.optim.SGD, [rpc.RRef(torch.ones(2))], lr=0.1)
    with refused("distributed autograd, which RemoteModule"):
        RemoteModule("worker1/cpu", torch.nn.Linear, args=(2, 1))


@pytest.mark.needs_torch
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_scripted_function_is_refused():
    import torch

    scripted = torch.jit.script(double)
    for start in rpc.rpc_sync, rpc.rpc_async, rpc.remote:
        with refused("TorchScript"):
            start(1, scripted, args=(1,))
    with refused("TorchScript"):
        rpc.functions.async_execution(scripted)
