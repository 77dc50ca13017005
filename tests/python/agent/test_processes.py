"""Muster as a guest of the interpreter: imports, signals, the GIL, exits and children."""
import importlib.util
import os
import signal
import subprocess
import sys
import threading
import weakref

import pytest

import muster
import served
from workers import Process, eventually


def alone(*arguments):
    return Process(arguments, os.environ)


def test_nothing_slow_is_imported_by_a_worker():
    program = ("import sys, muster\n"
               "with muster.Agent() as agent: agent.call_async(agent.name, len, {1}).wait()\n"
               "print(*sys.modules)")
    modules = subprocess.check_output([sys.executable, "-S", "-c", program], text=True).split()
    slow = {"numpy", "torch", "asyncio", "logging", "typing", "re", "enum", "threading", "inspect"}
    assert "muster._native" in modules and not slow & set(modules)


def test_every_wait_answers_a_signal_and_leaves_the_agent_working(job):
    waiter = job.start("interrupted", "others", rank=0, world_size=2)
    job.start("linger", rank=1, world_size=2)
    output = waiter.finish()
    for name in "call", "future", "own future", "reference", "store", "worker", "barrier", "group":
        assert f"interrupted {name}\n" in output


@pytest.mark.parametrize("rank", [0, 1], ids=["for workers", "for the store"])
def test_a_join_answers_a_signal(job, rank):
    assert "interrupted join" in job.start("interrupted", "join", rank=rank, world_size=2).finish()


@pytest.mark.parametrize("kind", ["shutdown", "leave"])
def test_a_departure_answers_a_signal(job, kind):
    waiter = job.start("interrupted", kind, rank=0, world_size=2)
    job.start("linger", rank=1, world_size=2)
    assert f"interrupted {kind}" in waiter.finish()


def test_ctrl_c_ends_a_program_as_it_does_any_other():
    waiter = alone("wait_for_ctrl_c")
    waiter.expect("waiting")
    waiter.child.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in waiter.finish(-signal.SIGINT)


def test_an_agent_may_be_closed_from_within():
    assert "closed" in alone("close_in_signal_handler").finish()
    alone("close_in_handler").finish()
    assert "muster_agent_free" not in alone("close_in_finaliser").finish()


def test_a_worker_that_holds_the_gil_past_the_liveness_timeout_lives(job):
    hog = job.start("hog", rank=0, world_size=2, liveness_timeout=4)
    other = job.start("pester", rank=1, world_size=2, liveness_timeout=4)
    hog.expect("holding")
    rounds = other.output.count("round") + 110  # of 50 ms or more, each with the hog's store
    other.expect(f"round {rounds}.")
    hog.finish()
    other.finish()


@pytest.mark.parametrize("what", ["quiet", "traffic", "a handler"])
def test_an_exit_without_shutdown_neither_hangs_nor_crashes(what):
    lines = alone("exit_amid", what).finish(7).splitlines()
    assert all(line.startswith("muster worker0: ") for line in lines)


def test_a_worker_that_exits_without_shutdown_does_not_hold_up_the_others(job):
    server = job.start("serve", rank=0, world_size=2)
    quitter = job.start("linger", rank=1, world_size=2)
    quitter.finish()
    server.finish()


def test_a_handler_threads_locals_go_with_it():
    local, left = threading.local(), weakref.WeakSet()

    def remember():
        local.value = served.Counter()
        left.add(local.value)

    with muster.Agent() as agent:
        agent.function(remember)
        agent.call(agent.name, "remember")
        assert len(left) == 1
    eventually(lambda: not left)


@pytest.mark.parametrize("method", ["fork", "spawn", "torch"])
def test_children_form_a_job_of_their_own(job, method):
    if method == "torch" and not importlib.util.find_spec("torch"):
        pytest.skip("no PyTorch")
    alone("multiprocess", method, job.store).finish()


def test_a_process_that_a_handler_starts_can_be_terminated():
    def start_and_terminate():
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
            child.terminate()
        return child.returncode

    with muster.Agent() as agent:
        agent.function(start_and_terminate)
        assert agent.call(agent.name, "start_and_terminate") == -signal.SIGTERM


def test_a_forked_child_leaves_its_parents_agent_alone():
    assert "inherited through fork()" in alone("fork_and_exit").finish()
