"""rpc_sync, rpc_async and workers' identities."""

import concurrent.futures
import functools
import operator
import pickle

import pytest

from remote import echo, open_gate, own_name, pass_gate, relay
from subject import rpc

pytestmark = pytest.mark.usefixtures("job")


def arguments(*args, **kwargs):
    return args, kwargs


def extend(values):
    values.append(0)
    return values


class Scale:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, value):
        return self.factor * value

    def twice(self, value):
        return self(self(value))

    @classmethod
    def title(cls):
        return cls.__name__

    @staticmethod
    def unit():
        return 1


def test_a_worker_is_found_by_name_rank_or_info():
    for to in "worker1", 1, rpc.get_worker_info("worker1"):
        assert rpc.rpc_sync(to, own_name) == "worker1"
        assert rpc.rpc_async(to, own_name).wait() == "worker1"
        assert rpc.remote(to, own_name).to_here() == "worker1"


def test_a_worker_may_call_itself_and_its_arguments_are_copied():
    values = [1]
    assert rpc.rpc_sync("worker0", extend, args=(values,)) == [1, 0]
    assert values == [1]


def test_arguments_are_positional_and_named():
    assert rpc.rpc_sync(1, arguments) == ((), {})
    assert rpc.rpc_sync(1, arguments, [1, 2]) == ((1, 2), {})
    named = {"to": 1, "func": 2, "timeout": 3, "self": 4}
    assert rpc.rpc_sync(to=1, func=arguments, args=(0,), kwargs=named) == ((0,), named)
    assert rpc.rpc_async(1, arguments, None, named, 100).wait() == ((), named)


@pytest.mark.parametrize("value", [None, b"", b"bytes", bytearray(b"x"), "text", 2**80, (), [None],
                                   {"a": [1, (2.5, {3})]}, int], ids=repr)
def test_a_value_comes_back_equal_and_of_its_type(value):
    result = rpc.rpc_sync(1, echo, args=(value,))
    assert result == value and type(result) is type(value)


def test_an_exception_that_is_returned_is_a_value():
    assert rpc.rpc_sync(1, echo, args=(KeyError("kept"),)).args == ("kept",)


def test_whatever_pickle_can_name_can_be_called():
    assert rpc.rpc_sync(1, min, args=(3, 2)) == 2
    assert rpc.rpc_sync(1, functools.partial(operator.sub, 5), args=(3,)) == 2
    assert rpc.rpc_sync(1, Scale, args=(3,)).factor == 3
    assert rpc.rpc_sync(1, Scale.title) == "Scale"
    assert rpc.rpc_sync(1, Scale.unit) == 1
    assert rpc.rpc_sync(1, Scale.twice, args=(Scale(3), 2)) == 18


def test_a_callable_object_is_sent_as_it_is_at_each_call():
    scale = Scale(2)
    assert (rpc.rpc_sync(1, scale, args=(1,)), rpc.rpc_sync(1, scale.twice, args=(1,))) == (2, 4)
    scale.factor = 3
    assert (rpc.rpc_sync(1, scale, args=(1,)), rpc.rpc_sync(1, scale.twice, args=(1,))) == (3, 9)


def test_arguments_may_be_changed_once_the_call_has_returned():
    values = [1]
    future = rpc.rpc_async(1, echo, args=(values,))
    values.clear()
    assert future.wait() == [1]


def test_calls_nest_and_may_come_back():
    assert relay([1, 2, 0, 1, 1, 2], own_name) == "worker2"


def test_a_blocked_function_holds_up_no_other(gate):
    blocked = [rpc.rpc_async(1, pass_gate, args=(gate, index)) for index in range(8)]
    rpc.rpc_sync(1, open_gate, args=(gate,))
    assert [future.wait() for future in blocked] == list(range(8))


def test_many_calls_are_in_flight_at_once():
    futures = [rpc.rpc_async(index % 3, operator.neg, args=(index,)) for index in range(600)]
    assert [future.wait() for future in futures] == [-index for index in range(600)]


def test_many_threads_call_at_once():
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda index: rpc.rpc_sync(1 + index % 2, echo, (index,)), range(200))
    assert list(results) == list(range(200))


def test_worker_info_has_a_name_and_an_id():
    own, other = rpc.get_worker_info(), rpc.get_worker_info("worker2")
    assert (own.name, own.id, other.name, other.id) == ("worker0", 0, "worker2", 2)
    assert isinstance(own, rpc.WorkerInfo)
    assert repr(other) == "WorkerInfo(id=2, name=worker2)"
    assert rpc.get_worker_info(2) == rpc.get_worker_info(worker_name="worker2") == other != own


def test_worker_info_is_an_immutable_value():
    info = rpc.get_worker_info("worker1")
    assert {info: "found"}[rpc.WorkerInfo("worker1", 1)] == "found"
    assert rpc.WorkerInfo(name="worker1", id=1) == pickle.loads(pickle.dumps(info))
    assert rpc.rpc_sync(2, echo, args=(info,)) == rpc.rpc_sync(1, rpc.get_worker_info) == info
    with pytest.raises(AttributeError):
        info.name = "other"


def test_the_default_timeout_is_the_options():
    assert rpc.get_rpc_timeout() == 300
    assert rpc.is_available()
