"""The store, barriers, membership and collectives."""
import queue
import signal

import numpy
import pytest

import muster
import served
from workers import PATIENCE

PYTHON_WORKERS = ["me", "a", "b"]


def test_workers_are_looked_up(agent):
    assert (agent.name, agent.rank, agent.world_size) == ("me", 0, 4)
    assert [(w.name, w.rank) for w in agent.workers()] == [("me", 0), ("a", 1), ("b", 2), ("c", 3)]
    assert agent.worker(2) == agent.worker("b") == agent.wait_for_worker("b")
    assert agent.call("a", served.echo, agent.worker(2)).name == "b"
    with pytest.raises(muster.NoWorkerError):
        agent.worker("z")
    with pytest.raises(muster.TimedOutError):
        agent.wait_for_worker("z", 0.01)


def test_the_store_keeps_keys_and_values(agent):
    store = agent.store
    store.set("k/1", b"\0one")
    store.set("k/2", "zwö", ephemeral=True)
    assert store.get("k/1") == b"\0one"
    assert store.list("k/") == {"k/1": b"\0one", "k/2": "zwö".encode()}
    assert store.get_many(["k/3", "k/1"]) == [None, b"\0one"] and store.get_many([]) == []
    assert (store.add("n"), store.add("n", -5)) == (1, -4)
    assert store.compare_set("c", None, b"") and not store.compare_set("c", None, b"x")
    assert store.compare_set("c", b"", b"y") and store.wait("c", 0) == b"y"
    store.delete("c")
    for operation in store.get, store.delete:
        with pytest.raises(KeyError):
            operation("c")
    with pytest.raises(muster.TimedOutError):
        store.wait("c", 0.01)


def test_changes_to_the_store_are_waited_for_and_watched(agent):
    changes = queue.SimpleQueue()
    with agent.store.watch("w/", lambda *change: changes.put(change)) as watch:
        agent.call_one_way("a", served.store_set, "w/1", b"v")
        assert agent.store.wait("w/1") == b"v"
        agent.store.delete("w/1")
        assert [changes.get(timeout=PATIENCE) for _ in "12"] == [("w/1", b"v"), ("w/1", None)]
    watch.close()


def test_a_barrier_waits_for_its_workers(agent):
    others = [agent.call_async(name, served.barrier, "meet", PYTHON_WORKERS) for name in "ab"]
    assert not any(future.done() for future in others)
    agent.barrier("meet", PYTHON_WORKERS)
    assert [future.wait() for future in others] == [None, None]
    with pytest.raises(muster.TimedOutError):
        agent.barrier("alone", ["me", "c"], timeout=0.01)
    with pytest.raises(TypeError):
        agent.barrier("typo", "me")


def test_comings_and_goings_are_reported(job):
    events = queue.SimpleQueue()
    with muster.Agent("watcher", rank=0, store=job.store, elastic=True) as agent:
        agent.watch_workers(lambda event, worker: events.put((event, worker.name)))
        leaver = job.start("stay", name="leaver", elastic="on")
        assert events.get(timeout=PATIENCE) == ("joined", "leaver")
        leaver.finish()
        assert events.get(timeout=PATIENCE) == ("left", "leaver")
        victim = job.start("stay", name="victim", elastic="on")
        assert events.get(timeout=PATIENCE) == ("joined", "victim")
        reference = agent.call_remote("victim", list)
        reference.wait()
        victim.child.kill()
        victim.finish(-signal.SIGKILL)
        assert events.get(timeout=PATIENCE) == ("died", "victim")
        with pytest.raises(muster.DiedError):
            reference.fetch()


def test_every_collective_gives_its_result(agent):
    futures = [agent.call_async(name, served.collectives, PYTHON_WORKERS) for name in "ab"]
    results = [served.collectives(PYTHON_WORKERS), *(future.wait() for future in futures)]
    gathered = [1] * 3 + [2] * 3 + [3] * 3
    for result in results:
        firsts = [result[name][0] for name in ("broadcast", "sum", "mean", "min", "max")]
        assert firsts == [3, 6, 2, 1, 3] and result["all_gather"] == gathered
    assert results[1]["reduce"] == [6] * 3 and results[0]["gather"] == gathered


def test_a_collective_keeps_its_memory_and_its_group(agent):
    ones = numpy.ones(1 << 18)
    other = agent.call_async("a", served.join_all_reduce, "dropped", ["me", "a"], ones)
    agent.group("dropped", ["me", "a"]).all_reduce_async(numpy.ones(1 << 18))
    assert (other.wait() == 2).all()


def test_a_collective_refuses_an_output_that_it_cannot_fill(agent):
    with agent.group("lone", ["me"]) as group:
        for output in numpy.ones(8)[::2], numpy.frombuffer(bytes(8)):
            with pytest.raises(muster.InvalidError, match="contiguous and writable"):
                group.all_reduce(output)
        with pytest.raises(muster.InvalidError, match="product"):
            group.all_reduce(numpy.ones(1), "product")
    with pytest.raises(muster.InvalidError, match="closed"):
        group.broadcast(b"x")


def test_collectives_write_into_torch_tensors(agent, torch):
    other = agent.call_async("a", served.join_all_reduce, "torch", ["me", "a"], torch.ones(2, 3))
    mine = served.join_all_reduce("torch", ["me", "a"], torch.ones(2, 3, requires_grad=True))
    assert (mine == 2).all() and (other.wait() == 2).all()
    with agent.group("conjugate", ["me"]) as group:
        with pytest.raises(muster.InvalidError, match="writable"):
            group.all_gather(torch.tensor([1j]), torch.tensor([0j]).conj())
