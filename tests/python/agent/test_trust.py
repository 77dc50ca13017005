"""Whose pickles are accepted."""
import os
import pickle
import subprocess

import pytest

import muster
import served
from workers import PATIENCE

PICKLED_FUNCTIONS = ["muster.py.v1", "muster.py.v1.add", "add"]


def trap(path):
    """A pickle that makes a directory when it is loaded."""
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(path),)
    return pickle.dumps(Trap(), 0)


def test_without_authentication_pickles_need_an_opt_in(monkeypatch, tmp_path):
    with served.equip(muster.Agent(auth=False)) as agent:
        for call in agent.call, agent.call_async, agent.call_one_way, agent.call_remote:
            with pytest.raises(muster.DeniedError, match="allow_pickle=True"):
                call(agent.name, "add", 1)
        for function in PICKLED_FUNCTIONS[:2]:
            reply = agent.call(agent.name, function, muster.Message(trap(tmp_path / "sprung")))
            assert b"pickles are not allowed" in reply.body
        assert agent.call(agent.name, "mirror", muster.Message(b"raw")).body == b"raw"
    assert not (tmp_path / "sprung").exists()

    monkeypatch.setenv("MUSTER_AUTH", "off")
    with muster.Agent() as agent, pytest.raises(muster.DeniedError):
        agent.call(agent.name, len, "")
    with muster.Agent(allow_pickle=True) as agent:
        assert agent.call(agent.name, len, "") == 0
    monkeypatch.setenv("MUSTER_ALLOW_PICKLE", " Yes")
    with muster.Agent() as agent:
        assert agent.call(agent.name, len, "") == 0
    monkeypatch.setenv("MUSTER_ALLOW_PICKLE", "maybe")
    with pytest.raises(muster.InvalidError, match="MUSTER_ALLOW_PICKLE"):
        muster.Agent()


def test_a_worker_that_allows_no_pickle_says_so_to_its_caller(job):
    server = job.start("serve", rank=1, world_size=2, allow_pickle="off")
    with muster.Agent(rank=0, world_size=2, store=job.store) as agent:
        with pytest.raises(muster.DeniedError):
            agent.call("worker1", len, "")
    server.finish()


def test_an_inspector_reaches_handlers_alone(job, tmp_path):
    def call(function, body):
        command = [f"{os.environ['MUSTER_BIN']}/muster", "call", "worker0", function, body]
        return subprocess.run(command, env=job.environment(), capture_output=True, timeout=PATIENCE)

    with served.equip(muster.Agent(rank=0, world_size=1, store=job.store)):
        assert call("shout", "hello").stdout.strip() == b"HELLO"
        for function in PICKLED_FUNCTIONS:
            assert call(function, trap(tmp_path / "sprung")).returncode != 0
    assert not (tmp_path / "sprung").exists()


@pytest.mark.skipif(os.environ.get("WITH_GRPC") == "0", reason="no gRPC module")
def test_the_front_door_reaches_handlers_alone(tmp_path):
    grpc = pytest.importorskip("grpc")

    def call(function, body):
        def field(number, value):
            size = len(value)
            return bytes([number << 3 | 2, size & 127 | 128, size >> 7]) + value
        return channel.unary_unary("/muster.v1.Worker/Call")(
            field(1, function.encode()) + field(2, body), PATIENCE,
            [("authorization", "Bearer door-token")])

    agent = served.equip(muster.Agent(grpc_listen="127.0.0.1:0", grpc_token="door-token"))
    agent.handler(lambda request: b"outside: %r" % request.from_outside, name="where")
    options = [("grpc.enable_http_proxy", 0)]
    with agent, grpc.insecure_channel(f"127.0.0.1:{agent.door_port}", options) as channel:
        assert call("where", b"").endswith(b"outside: True")
        for function in PICKLED_FUNCTIONS:
            with pytest.raises(grpc.RpcError):
                call(function, trap(tmp_path / "sprung"))
        with pytest.raises(grpc.RpcError) as caught:
            call("crash", b"")
        assert "KeyError" in caught.value.details() and "served.py" not in caught.value.details()
    assert not (tmp_path / "sprung").exists()
