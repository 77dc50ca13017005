"""A worker that takes its rank and the world size from a launcher. It joins twice."""

import os
import sys

from muster import rpc

assert not {"torch", "numpy"} & set(sys.modules)
for _ in range(2):
    rpc.init_rpc(f"process{os.getpid()}")
    agent, own = rpc.get_agent(), rpc.get_worker_info()
    if agent.world_size:
        successor = rpc.get_worker_info((own.id + 1) % agent.world_size)
        assert rpc.rpc_sync(successor, rpc.get_worker_info) == successor
    line = f"{own.id} of {agent.world_size}\n"
    rpc.shutdown()
assert not {"torch", "numpy"} & set(sys.modules)
os.write(1, line.encode())
