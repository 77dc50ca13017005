"""Calls, futures and the ways to serve."""
import asyncio
import operator
import threading

import pytest

import muster
import served
from workers import PATIENCE, eventually


def test_a_registered_function_takes_arguments_and_keywords(agent):
    assert agent.call("a", "add", 1) == 11
    assert agent.call("a", "add", "x", right="y") == "xy"
    assert agent.call("me", "add", 1, 2) == 3


def test_any_callable_that_pickles_can_be_run(agent):
    assert agent.call("a", operator.mul, 6, 7) == 42
    assert agent.call("a", dict, worker=1, function=2) == {"worker": 1, "function": 2}
    assert agent.call("a", served.Counter(value=1).add, 2) == 3
    assert agent.call("a", [3, 4].index, 4) == 1


def test_values_keep_their_sharing_and_their_cycles(agent):
    ring = [1]
    ring.append(ring)
    left, right = agent.call("a", served.echo, (ring, ring))
    assert left is right and left[1] is left
    for value in None, b"x" * 3_000_000, list(range(50_000)), {frozenset("ab"): 1j}:
        assert agent.call("a", served.echo, value) == value
        assert agent.call_async("a", served.echo, value).wait() == value


def test_bad_arguments_are_refused_before_anything_is_sent(agent):
    started = agent.counters()["calls_started"]
    for kind, arguments in [(TypeError, (1, "add")), (TypeError, ("a", 1)),
                            (ValueError, ("a\0", "add")), (muster.InvalidError, ("a", "x" * 999)),
                            (TypeError, ("a", "add", threading.Lock())),
                            (TypeError, ("a", "add", muster.Future()))]:
        with pytest.raises(kind):
            agent.call_async(*arguments)
    with pytest.raises(muster.InvalidError, match="math.inf"):
        agent.call("a", "add", 1, timeout=-1)
    assert agent.counters()["calls_started"] == started


def test_bad_registrations_are_refused(agent):
    async def coroutine():
        pass
    with pytest.raises(muster.ConflictError, match='"add" is registered already'):
        agent.function(len, name="add")
    with pytest.raises(muster.InvalidError, match="reserved"):
        agent.handler(len, name="muster.py.v1.evil")
    with pytest.raises(muster.InvalidError, match="serial"):
        agent.function(serial=True)(coroutine)
    with pytest.raises(TypeError, match="name="):
        agent.function("name")


def test_one_way_calls_to_a_serial_function_keep_their_order(agent):
    for number in range(300):
        agent.call_one_way("b", "record", number)
    agent.call("b", "record", "end")
    assert agent.call("b", served.get_history) == [*range(300), "end"]


def test_a_serial_function_is_not_run_out_of_turn_as_a_callable():
    with muster.Agent() as agent:
        agent.function(served.echo, serial=True)
        with pytest.raises(muster.InvalidError, match="by its name"):
            agent.call(agent.name, served.echo, 1)
        assert agent.call(agent.name, "echo", 1) == 1


def test_many_threads_call_at_once(agent):
    results = {}

    def work(index):
        futures = [agent.call_async("ab"[n % 2], "add", n, index) for n in range(100)]
        results[index] = [future.wait() for future in futures], agent.call("a", "add", index)

    threads = [threading.Thread(target=work, args=(index,)) for index in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {i: (list(range(i, i + 100)), i + 10) for i in range(6)}


def test_calls_nest_deeper_than_there_are_handler_threads(agent):
    assert agent.call("a", served.relay, ["b", "a"] * 40, operator.neg, 1) == -1


def test_a_handler_knows_its_request(agent):
    caller, outside, left, cancelled = agent.call("a", served.about_request, timeout=1000)
    assert (caller, outside, cancelled) == ("me", False, False) and 0 < left < 1001
    assert agent.call("a", served.incarnation_of_caller) == agent.worker("me").incarnation
    assert muster.current_request() is None


def test_handler_threads_keep_their_locals(agent):
    counts = [agent.call("a", served.count_on_thread)[1] for _ in range(600)]
    assert max(counts) > 1


def test_a_future_outlasts_a_wait_that_timed_out(agent):
    future = agent.call_async("a", served.later, "slow")
    for timeout in 0, 0.01:
        with pytest.raises(TimeoutError):
            future.wait(timeout)
    with pytest.raises(muster.InvalidError):
        future.value()
    with pytest.raises(muster.InvalidError):
        future.set_result(1)
    assert not future.done()
    agent.call("a", served.settle, "slow", [5])
    assert future.wait() == [5] and future.value() is future.wait() and future.done()
    assert future.exception() is None


def test_callbacks_run_once_whenever_they_are_added(agent):
    future = agent.call_async("a", served.later, "callbacks")
    seen = []
    future.add_done_callback(lambda done: seen.append(done.value()))
    chain = future.then(lambda done: agent.call("b", "add", done.wait())).then(muster.Future.value)
    failing = future.then(lambda done: 1 / 0)
    agent.call("a", served.settle, "callbacks", 1)
    assert chain.wait(PATIENCE) == 11
    assert isinstance(failing.exception(PATIENCE), ZeroDivisionError)
    future.add_done_callback(lambda done: seen.append("late"))
    assert seen == [1, "late"]


def test_callbacks_race_with_completion(agent):
    futures = [agent.call_async("a", "add", n).then(muster.Future.value) for n in range(500)]
    assert [future.wait(PATIENCE) for future in futures] == list(range(10, 510))


def test_a_future_of_ones_own_is_set_once(capsys):
    future = muster.Future()
    future.add_done_callback(lambda done: 1 / 0)
    following = future.then(muster.Future.value)
    with pytest.raises(muster.TimedOutError):
        future.wait(0.001)
    setter = threading.Thread(target=future.set_result, args=(3,))
    setter.start()
    assert following.wait() == 3
    setter.join()
    with pytest.raises(muster.InvalidError):
        future.set_exception(ValueError())
    assert future.value() == 3 and "ZeroDivisionError" in capsys.readouterr().err


def test_cancelling_reaches_the_handler(agent):
    future = agent.call_async("a", served.until_cancelled, "cancel")
    agent.call("a", served.await_event, "cancel began")
    future.cancel()
    with pytest.raises(muster.CancelledError, match="until_cancelled"):
        future.wait()
    agent.call("a", served.await_event, "cancel")


def test_deferred_replies_hold_no_thread(agent):
    futures = [agent.call_async("b", served.later, f"batch {n}") for n in range(600)]
    for n in range(600):
        agent.call_one_way("b", served.settle, f"batch {n}", n or ValueError("first"))
    assert isinstance(futures[0].exception(), ValueError)
    assert [future.wait() for future in futures[1:]] == list(range(1, 600))


def test_a_dropped_future_fails_its_call(agent):
    with pytest.raises(muster.HandlerError, match="dropped"):
        agent.call("a", served.dropped_future)


def test_an_async_function_awaits_calls_of_its_own(agent):
    assert agent.call("a", "ask", "b", 1) == ("me", 11)
    with pytest.raises(ZeroDivisionError, match="in a task"):
        agent.call("a", "fail_later")


def test_futures_are_awaited_and_cancelled_by_asyncio(agent):
    async def main():
        futures = [agent.call_async("a", "add", n) for n in range(20)]
        assert await asyncio.gather(*futures) == list(range(10, 30))
        with pytest.raises(TypeError):
            await agent.call_async("a", "add", None)
        sleeper = asyncio.ensure_future(agent.call_async("a", "sleep", "task"))
        await asyncio.sleep(0)  # so that the task begins
        await agent.call_async("a", served.await_event, "task began")
        sleeper.cancel()
        await agent.call_async("a", served.await_event, "task")

    asyncio.run(main())


def test_async_with_runs_coroutines_on_its_own_loop():
    async def main():
        agent = muster.Agent()

        @agent.function
        async def on_main_loop():
            return asyncio.get_running_loop() is loop

        loop = asyncio.get_running_loop()
        async with agent:
            return await agent.call_async(agent.name, "on_main_loop")

    assert asyncio.run(main())


def test_a_closed_agent_refuses_calls_and_keeps_its_results():
    agent = muster.Agent("lone")
    agent.function(served.later)
    with agent:
        done = agent.call_async("lone", served.echo, 1)
        pending = agent.call_async("lone", "later", "closing")
        eventually(done.done)
        served.await_event("closing")
        agent.close()
    assert done.wait() == 1 and isinstance(pending.exception(), muster.ShutDownError)
    served.settle("closing", "too late")
    assert agent.name == "lone" and agent.counters()["calls_started"] == 2
    with pytest.raises(muster.ShutDownError):
        agent.call("lone", len, "")
