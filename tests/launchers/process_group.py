"""A worker for torchrun that starts a process group after joining a job, and joins another with the
group running. MUSTER_LIBRARY is the path of libmuster.so, built without sanitizers."""

import contextlib
import ctypes
import importlib
import os
from collections.abc import Iterator

distributed = importlib.import_module("torch.distributed")  # which the linters may lack
muster = ctypes.CDLL(os.environ["MUSTER_LIBRARY"])
muster.muster_agent_new.restype = ctypes.c_void_p


@contextlib.contextmanager
def job() -> Iterator[None]:
    agent = ctypes.c_void_p(muster.muster_agent_new(None))
    assert muster.muster_join(agent) == 0
    yield
    assert muster.muster_shutdown(agent) == 0
    muster.muster_agent_free(agent)


with job():
    distributed.init_process_group("gloo")
    distributed.barrier()
with job():
    distributed.barrier()
    distributed.destroy_process_group()
with job():
    os.write(1, b"all met\n")
