"""Whole programs on Muster: under launchers, and the examples."""

import os
import pathlib
import re
import shutil
import subprocess
import sys

import pytest

from subject import PATIENCE

pytestmark = pytest.mark.muster_only

HERE = pathlib.Path(__file__).parent
EXAMPLES = HERE.parents[2] / "examples" / "python"
WORKER = [sys.executable, HERE / "launched.py"]


def output(*command, **variables):
    return subprocess.run(command, env=os.environ | variables, timeout=PATIENCE, check=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True).stdout


def muster_run(*arguments):
    return output(pathlib.Path(os.environ["MUSTER_BIN"], "muster"), "run", *arguments)


def assert_three_met(text):
    assert sorted(text.splitlines()) == ["0 of 3", "1 of 3", "2 of 3"]


def test_with_nothing_set_a_program_is_a_job_of_one():
    assert output(*WORKER) == "0 of 1\n"


def test_a_program_may_end_without_shutdown():
    program = """
import threading
from muster import rpc
rpc.init_rpc("alone")
print(rpc.remote("alone", threading.Event).rpc_sync().is_set())
kept = rpc.RRef([]), rpc.rpc_async("alone", abs, args=(1,)).then(id)
"""
    assert output(sys.executable, "-c", program) == "False\n"


def test_muster_run_gives_rank_and_size():
    assert_three_met(muster_run("-n", "3", "--", *WORKER))


def test_an_elastic_muster_run_gives_no_size():
    assert muster_run("--elastic", "-n", "1", "--", *WORKER) == "0 of 0\n"


def test_the_launchers_store_wins_over_an_init_method(tmp_path):
    program = f"""
import os
from muster import rpc
options = rpc.TensorPipeRpcBackendOptions(init_method="file://{tmp_path}/meeting")
rpc.init_rpc("worker" + os.environ["RANK"], rpc_backend_options=options)
rpc.shutdown()
"""
    muster_run("-n", "2", "--", sys.executable, "-c", program)


@pytest.mark.skipif(not shutil.which("mpirun.mpich"), reason="MPICH is not installed")
def test_mpirun_gives_rank_and_size():
    assert_three_met(output(HERE.parents[1] / "launchers" / "mpich", "-n", "3", *WORKER))


@pytest.mark.needs_torch
def test_torchrun_gives_rank_and_size(port):
    torchrun = sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"
    assert_three_met(output(*torchrun, f"--master-port={port}", "--nproc-per-node=3", WORKER[1]))


@pytest.mark.needs_torch
def test_wait_all_works_if_torch_is_imported_late():
    program = """
from muster import rpc
rpc.init_rpc("alone")
future = rpc.rpc_async("alone", abs, args=(-1,))
from torch.futures import wait_all
print(wait_all([future]))
rpc.shutdown()
"""
    assert output(sys.executable, "-c", program) == "[1]\n"


def test_the_parameter_server_takes_one_step_for_each_batch():
    text = muster_run("-n", "4", "--", sys.executable, EXAMPLES / "parameter_server.py")
    assert float(re.fullmatch(r"3 trainers, 100 updates, error (\S+)\n", text)[1]) < 0.05


def test_the_agent_learns_from_its_observers():
    text = muster_run("-n", "4", "--", sys.executable, EXAMPLES / "agent_observers.py")
    steps = [float(each) for each in re.findall(r"round \d+: 3 observers, (\S+) steps", text)]
    assert len(steps) == 20 and min(steps[10:]) < min(10, steps[0])
