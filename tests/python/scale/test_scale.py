"""A job of 1,024 Python workers."""
import os
import subprocess
import sys
from pathlib import Path

RING = Path(__file__).with_name("ring.py")
WORKERS = 1024


def test_a_ring_of_1024_workers_joins_calls_and_shuts_down():
    serve = [Path(os.environ["MUSTER_BIN"], "muster"), "store", "serve", "--listen",
             "tcp://127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as store:
        try:
            settings = {"MUSTER_STORE": store.stdout.readline().strip(), "MUSTER_STORE_HOST": "no",
                        "MUSTER_LIVENESS_TIMEOUT": "5m"}
            ring = subprocess.run([sys.executable, RING, str(WORKERS)],
                                  env=os.environ | settings, stdout=subprocess.PIPE, text=True)
        finally:
            store.kill()
    assert ring.returncode == 0
    assert sorted(ring.stdout.splitlines()) == sorted(
        f"w{rank} was answered by w{(rank + 1) % WORKERS}" for rank in range(WORKERS))
