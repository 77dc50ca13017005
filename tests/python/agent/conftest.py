import os
import subprocess

import pytest

import muster
import served
from workers import PATIENCE, Job


@pytest.fixture
def job(tmp_path):
    """A job of the test's own, with no worker yet."""
    with Job(tmp_path) as job:
        yield job


@pytest.fixture(scope="session")
def agent(tmp_path_factory):
    """This process as "me", with "a" and "b", which run served.py, and the C worker "c"."""
    with Job(tmp_path_factory.mktemp("job")) as job:
        others = [job.start("serve", rank=1, name="a", world_size=4),
                  job.start("serve", rank=2, name="b", world_size=4)]
        c = subprocess.Popen(os.environ["C_WORKER"],
                             env=job.environment(rank=3, name="c", world_size=4))
        try:
            with served.equip(muster.Agent("me", rank=0, world_size=4, store=job.store,
                                           join_timeout=PATIENCE)) as agent:
                yield agent
            assert c.wait(PATIENCE) == 0
        finally:
            c.kill()
        for worker in others:
            worker.finish()


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")
