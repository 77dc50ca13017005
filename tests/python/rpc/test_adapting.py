"""What init_rpc does to PyTorch, shown on small packages of that name, which need no PyTorch."""

import subprocess
import sys

import pytest

from subject import PATIENCE

pytestmark = pytest.mark.muster_only

KNOWN = {
    "__init__.py": "from . import _C",
    "_C.py": "def _collect_all(futures): return 'its own', futures",
    "distributed/__init__.py": "from . import rpc",
    "distributed/rpc.py": "running = False\ndef _is_current_rpc_agent_set(): return running",
    "distributed/autograd.py": "class context:\n  def __enter__(self): pass",
    "distributed/nn.py": "class RemoteModule:\n  def __init__(self, on): self.on = on",
    "distributed/optim.py": "class DistributedOptimizer:\n  def __init__(self): pass",
}
UNKNOWN = dict.fromkeys(KNOWN, "")

IMPORT = "import torch.distributed.autograd, torch.distributed.nn, torch.distributed.optim"
INIT = "from muster import rpc; rpc.init_rpc('alone')"
each_order = pytest.mark.parametrize("start", [(IMPORT, INIT), (INIT, IMPORT)],
                                     ids=["torch_first", "torch_later"])


def run(folder, files, *statements):
    (folder / "torch" / "distributed").mkdir(parents=True)
    for name, text in files.items():
        (folder / "torch" / name).write_text(text)
    (folder / "program.py").write_text("\n".join(statements))
    subprocess.run([sys.executable, "-B", folder / "program.py"], timeout=PATIENCE, check=True)


@each_order
def test_only_a_collection_with_musters_futures_is_musters(tmp_path, start):
    run(tmp_path, KNOWN, *start, """
futures = torch._C._collect_all(rpc.rpc_async(0, abs, args=(-index,)) for index in range(3))
assert [future.wait() for future in futures.wait()] == [0, 1, 2]
assert torch._C._collect_all(iter("ab")) == ("its own", ["a", "b"])
adapted = torch._C._collect_all
rpc.shutdown()
rpc.init_rpc("again")
assert torch._C._collect_all is adapted
assert type(torch.__loader__).__name__ == "SourceFileLoader"
assert torch.__spec__.loader is torch.__loader__
""")


@each_order
def test_distributed_autograd_is_refused_only_while_muster_runs_alone(tmp_path, start):
    run(tmp_path, KNOWN, *start, """
from torch.distributed import autograd, nn, optim

def refusals():
    for use in autograd.context().__enter__, optim.DistributedOptimizer, lambda: nn.RemoteModule(0):
        try:
            use()
        except NotImplementedError as error:
            yield "does not support distributed autograd" in str(error)

assert list(refusals()) == [True] * 3
torch.distributed.rpc.running = True
assert not list(refusals())
torch.distributed.rpc.running = False
rpc.shutdown()
assert not list(refusals())
""")


@each_order
def test_a_version_that_lacks_those_names_is_left_alone(tmp_path, start):
    run(tmp_path, UNKNOWN, *start, """
assert not hasattr(torch, "_C")
assert rpc.rpc_sync(0, abs, args=(-1,)) == 1
""")


def test_an_import_that_failed_can_be_tried_again(tmp_path):
    files = KNOWN | {"__init__.py": "import __main__; __main__.mended; from . import _C"}
    run(tmp_path, files, INIT, """
try:
    import torch
except AttributeError:
    mended = True
import torch
assert torch._C._collect_all([rpc.rpc_async(0, abs, args=(-1,))]).wait()[0].value() == 1
""")
