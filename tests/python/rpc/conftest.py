"""The behaviour that Muster shares with torch.distributed.rpc: see docs/pytorch.md."""

import os

import pytest

import processes
import remote
from subject import HAS_TORCH, IS_MUSTER, rpc

for variable in "MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE":
    os.environ.pop(variable, None)
os.environ.update(GLOO_SOCKET_IFNAME="lo", TP_SOCKET_IFNAME="lo")


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_torch") and not HAS_TORCH:
        pytest.skip("PyTorch is not installed")
    if item.get_closest_marker("muster_only") and not IS_MUSTER:
        pytest.skip("PyTorch differs")


@pytest.fixture(scope="session")
def job():
    """This process is worker0 of three."""
    with processes.master_port() as port:
        options = {"init_method": f"tcp://127.0.0.1:{port}", "rpc_timeout": 300}
        with processes.running(remote.serve, (1, 2), 3, options):
            rpc.init_rpc("worker0", rank=0, world_size=3,
                         rpc_backend_options=rpc.TensorPipeRpcBackendOptions(**options))
            yield
            rpc.shutdown()


@pytest.fixture
def port():
    with processes.master_port() as reserved:
        yield reserved


@pytest.fixture
def master(port):
    return processes.master_variables(port)


@pytest.fixture
def gate(job, request):
    """A name for remote.pass_gate() on worker1, which is opened at the latest after the test."""
    yield request.node.nodeid
    rpc.rpc_sync("worker1", remote.open_gate, args=(request.node.nodeid,))
