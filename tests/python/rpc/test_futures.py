"""Futures, and functions that answer with one."""

import operator
import queue
import threading

import pytest

from remote import echo, open_gate, own_name, pass_gate, throw
from subject import IS_MUSTER, PATIENCE, Future, rpc

pytestmark = pytest.mark.usefixtures("job")


def torch_future():
    import torch
    return torch.futures.Future()


each_future = pytest.mark.parametrize(
    "new_future", [Future, pytest.param(torch_future, marks=pytest.mark.needs_torch)])

promises = queue.Queue()


@rpc.functions.async_execution
def promise(new_future):
    future = new_future()
    promises.put(future)
    return future


def fulfil(count, method, value):
    for future in [promises.get(timeout=PATIENCE) for _ in range(count)]:
        getattr(future, method)(value)


@rpc.functions.async_execution
def ready(new_future, value):
    future = new_future()
    future.set_result(value)
    return future


@rpc.functions.async_execution
def add_afar(to, a, b, c):
    """Has a docstring."""
    return rpc.rpc_async(to, operator.add, args=(a, b)).then(lambda sum: sum.wait() + c)


@rpc.functions.async_execution
def forward(to, function, *args):
    return rpc.rpc_async(to, function, args=args)


@rpc.functions.async_execution
def call_here(function, *args):
    return function(*args)


class Forwarder:
    @rpc.functions.async_execution
    def bound(self):
        return rpc.rpc_async(2, own_name)

    @classmethod
    @rpc.functions.async_execution
    def of_class(cls):
        return rpc.rpc_async(2, own_name)

    @staticmethod
    @rpc.functions.async_execution
    def static():
        return rpc.rpc_async(2, own_name)


def test_a_future_is_done_only_once_its_function_has_returned(gate):
    future = rpc.rpc_async(1, pass_gate, args=(gate, [7]))
    assert not future.done()
    with pytest.raises(RuntimeError):
        future.value()
    rpc.rpc_sync(1, open_gate, args=(gate,))
    assert future.wait() == future.wait() == future.value() == [7]
    assert future.done()


def test_a_failed_future_is_done_and_raises_each_time():
    future = rpc.rpc_async(1, throw, args=(ValueError, "again"))
    for read in future.wait, future.wait, future.value:
        with pytest.raises(ValueError, match="again"):
            read()
    assert future.done()


def test_then_chains_before_and_after_completion(gate):
    first = last = rpc.rpc_async(1, pass_gate, args=(gate, 0))
    for _ in range(20):
        last = last.then(lambda future: future.value() + 1)
    rpc.rpc_sync(1, open_gate, args=(gate,))
    assert last.wait() == 20
    assert first.then(lambda future: future.wait() - 1).wait() == -1


def test_a_callback_may_make_calls():
    future = rpc.rpc_async(1, own_name).then(lambda done: rpc.rpc_sync(2, echo, (done.wait(),)))
    assert future.wait() == "worker1"


def test_a_callback_may_recover_from_an_error():
    def recover(future):
        try:
            return future.wait()
        except ValueError:
            return "recovered"

    assert rpc.rpc_async(1, throw, args=(ValueError,)).then(recover).wait() == "recovered"


def test_a_callback_that_raises_fails_the_next_future_with_a_runtime_error():
    first = rpc.rpc_async(1, own_name)
    with pytest.raises(RuntimeError, match="in the callback"):
        first.then(lambda _: throw(ValueError, "in the callback")).wait()
    assert first.wait() == "worker1"


def test_done_callbacks_run_with_nobody_waiting(gate):
    seen = queue.Queue()
    future = rpc.rpc_async(1, pass_gate, args=(gate, "value"))
    assert future.add_done_callback(lambda done: seen.put(done.value())) is None
    future.add_done_callback(lambda done: seen.put(done.done()))
    del future
    rpc.rpc_sync(1, open_gate, args=(gate,))
    assert {seen.get(timeout=PATIENCE), seen.get(timeout=PATIENCE)} == {"value", True}


def test_a_callback_added_late_runs_at_once():
    future, threads = rpc.rpc_async(1, own_name), []
    future.wait()
    future.add_done_callback(lambda _: threads.append(threading.current_thread()))
    assert threads == [threading.current_thread()]


def test_a_future_cannot_be_sent():
    with pytest.raises((RuntimeError, TypeError)):
        rpc.rpc_sync(1, echo, args=(rpc.rpc_async(1, own_name),))


@each_future
def test_async_execution_answers_with_the_value_of_a_future(new_future):
    assert rpc.rpc_sync(1, ready, args=(new_future, 5)) == 5
    assert rpc.remote(1, ready, args=(new_future, 5)).to_here() == 5


@each_future
def test_async_execution_holds_no_thread(new_future):
    futures = [rpc.rpc_async(1, promise, args=(new_future,)) for _ in range(600)]
    later = rpc.remote(1, promise, args=(new_future,))
    rpc.rpc_sync(1, fulfil, args=(601, "set_result", "kept"))
    assert {future.wait() for future in futures} == {later.to_here()} == {"kept"}


@each_future
@pytest.mark.muster_only
def test_async_execution_passes_on_the_exception_of_a_future(new_future):
    future = rpc.rpc_async(1, promise, args=(new_future,))
    rpc.rpc_sync(1, fulfil, args=(1, "set_exception", ValueError("broken")))
    with pytest.raises(ValueError, match="broken"):
        future.wait()


def test_async_execution_chains_calls():
    assert rpc.rpc_sync(1, add_afar, args=(2, 1, 2, 3)) == 6
    assert rpc.rpc_async(1, forward, args=(2, forward, 0, own_name)).wait() == "worker0"
    assert rpc.remote(1, add_afar, args=(2, 1, 2), kwargs={"c": 4}).to_here() == 7


def test_async_execution_passes_on_errors():
    with pytest.raises(ValueError, match="early"):
        rpc.rpc_sync(1, call_here, args=(throw, ValueError, "early"))
    with pytest.raises(ValueError if IS_MUSTER else Exception, match="late"):
        rpc.rpc_sync(1, forward, args=(2, throw, ValueError, "late"))


def test_async_execution_needs_a_future():
    with pytest.raises(RuntimeError):
        rpc.rpc_sync(1, call_here, args=(own_name,))


def test_async_execution_leaves_a_function_as_it_was():
    assert (add_afar.__name__, add_afar.__doc__) == ("add_afar", "Has a docstring.")
    assert add_afar(1, 1, 2, 3).wait() == 6


@pytest.mark.parametrize("method", ["bound", "of_class", "static"])
def test_async_execution_works_on_methods(method):
    assert rpc.rpc_sync(1, getattr(Forwarder(), method)) == "worker2"
    rref = rpc.remote(1, Forwarder)
    assert getattr(rref.rpc_sync(), method)() == "worker2"
    assert getattr(rref.rpc_async(), method)().wait() == "worker2"
    assert getattr(rref.remote(), method)().to_here() == "worker2"


@pytest.mark.needs_torch
def test_torchs_wait_all_takes_any_mixture_of_futures():
    from torch.futures import wait_all

    futures = [rpc.rpc_async(rank, own_name) for rank in range(3)]
    assert wait_all(futures) == ["worker0", "worker1", "worker2"]
    local = torch_future()
    local.set_result(5)
    assert wait_all([local, futures[1].then(lambda done: done.wait().upper())]) == [5, "WORKER1"]
    assert wait_all([local]) == [5]
    assert wait_all([]) == []


@pytest.mark.needs_torch
def test_torchs_wait_all_takes_a_generator():
    from torch.futures import wait_all

    assert wait_all(rpc.rpc_async(1, echo, args=(index,)) for index in range(3)) == [0, 1, 2]
    local = torch_future()
    local.set_result(5)
    assert wait_all(future for future in [local]) == [5]


@pytest.mark.needs_torch
def test_torchs_wait_all_raises_without_waiting_for_the_rest(gate):
    from torch.futures import wait_all

    blocked = rpc.rpc_async(1, pass_gate, args=(gate,))
    with pytest.raises(ValueError, match="one of them"):
        wait_all([blocked, rpc.rpc_async(2, throw, args=(ValueError, "one of them"))])
    assert not blocked.done()


@pytest.mark.needs_torch
def test_torchs_collect_all_gives_a_future_of_futures(gate):
    from torch.futures import collect_all

    futures = collect_all([rpc.rpc_async(1, pass_gate, (gate, 1)), rpc.rpc_async(2, echo, (2,))])
    total = collect_all([futures]).then(lambda _: sum(each.wait() for each in futures.value()))
    assert not futures.done()
    rpc.rpc_sync(1, open_gate, args=(gate,))
    assert total.wait() == 3
