"""What goes wrong, and with which type."""

import pickle
import threading
import traceback

import pytest

from remote import echo, pass_gate, relay, throw
from subject import IS_MUSTER, remote_type, rpc

pytestmark = pytest.mark.usefixtures("job")

CALLS = {
    "sync": lambda *args, **kwargs: rpc.rpc_sync(*args, **kwargs),
    "async": lambda *args, **kwargs: rpc.rpc_async(*args, **kwargs).wait(),
    "remote": lambda *args, **kwargs: rpc.remote(*args, **kwargs).to_here(),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
UNPICKLABLE = (pickle.PicklingError, AttributeError, TypeError)


class Refusal(Exception):
    pass


def only_here():
    pass


def forget_only_here():
    globals().pop("only_here", None)


@each_call
@pytest.mark.parametrize("kind", [ValueError, TypeError, KeyError, OSError, StopIteration, Refusal])
def test_a_remote_exception_keeps_its_type_and_message(call, kind):
    with pytest.raises(remote_type(kind), match="no such luck") as caught:
        call(1, throw, args=(kind, "no such luck"))
    assert caught.type is kind or not IS_MUSTER


@each_call
def test_a_remote_exception_says_where_it_was_raised(call):
    with pytest.raises(ValueError) as caught:
        call(1, throw, args=(ValueError, "no"))
    shown = "".join(traceback.format_exception(caught.value))
    assert "worker1" in shown and "in throw" in shown and "raise kind(*args)" in shown


def test_a_nested_exception_keeps_its_type():
    with pytest.raises(ValueError, match="from afar"):
        relay([1, 2, 1], throw, ValueError, "from afar")


@pytest.mark.muster_only
def test_a_nested_exception_stays_short():
    with pytest.raises(Refusal) as caught:
        relay([1, 2] * 6, throw, Refusal, "from afar")
    assert len("".join(traceback.format_exception(caught.value))) < 20000


@pytest.mark.parametrize("kind", ["sync", "async",
                                  pytest.param("remote", marks=pytest.mark.muster_only)])
def test_a_call_times_out_with_a_runtime_error(kind, gate):
    call = CALLS[kind]
    with pytest.raises(RuntimeError):
        call(1, pass_gate, args=(gate,), timeout=0.05)
    assert call(1, echo, args=(1,)) == 1


@each_call
def test_a_timeout_of_zero_is_none(call):
    assert call(1, echo, args=(1,), timeout=0) == 1


@pytest.mark.parametrize("start", [rpc.rpc_sync, rpc.rpc_async, rpc.remote])
def test_a_bad_destination_is_refused_at_once(start):
    for unknown in "nobody", 3, -1:
        with pytest.raises(RuntimeError):
            start(unknown, echo, args=(1,))
    for nonsense in None, 1.0, ["worker1"]:
        with pytest.raises(ValueError):
            start(nonsense, echo, args=(1,))


def test_an_unknown_worker_has_no_info():
    with pytest.raises(RuntimeError, match="nobody"):
        rpc.get_worker_info("nobody")


@pytest.mark.parametrize("start", [rpc.rpc_sync, rpc.rpc_async])
def test_a_function_must_be_callable(start):
    with pytest.raises(TypeError, match="callable"):
        start(1, "echo")


@pytest.mark.parametrize("start", [rpc.rpc_sync, rpc.rpc_async, rpc.remote])
def test_what_cannot_be_pickled_is_refused_at_once(start):
    with pytest.raises(UNPICKLABLE):
        start(1, lambda: 0)
    with pytest.raises(TypeError, match="pickle"):
        start(1, echo, args=(threading.Lock(),))


def test_a_result_that_cannot_be_pickled_is_an_error():
    with pytest.raises((RuntimeError, TypeError), match="pickle"):
        rpc.rpc_sync(1, threading.Lock)


def test_a_function_that_the_callee_lacks_is_an_attribute_error():
    rpc.rpc_sync(2, forget_only_here)
    with pytest.raises(remote_type(AttributeError), match="only_here"):
        rpc.rpc_sync(2, only_here)


def test_a_function_that_exits_fails_only_its_call():
    with pytest.raises(RuntimeError, match="SystemExit"):
        rpc.rpc_sync(1, throw, args=(SystemExit, 1))
    assert rpc.rpc_sync(1, echo, args=(1,)) == 1


def test_wrong_arguments_are_a_type_error():
    with pytest.raises(TypeError, match="echo"):
        rpc.rpc_sync(1, echo)


def test_a_second_init_is_refused(port):
    options = rpc.TensorPipeRpcBackendOptions(init_method=f"tcp://127.0.0.1:{port}")
    with pytest.raises(RuntimeError, match="already"):
        rpc.init_rpc("again", rank=0, world_size=1, rpc_backend_options=options)
    assert rpc.get_worker_info().name == "worker0"
