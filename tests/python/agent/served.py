"""What the workers serve: by name from equip(), and the rest as callables."""
import threading
import weakref

import muster
from workers import PATIENCE, eventually

agent = None
_events = {}
_futures = {}
_tracked = {}
_local = threading.local()
history = []


def event(name):
    return _events.setdefault(name, threading.Event())


def set_event(name):
    event(name).set()


def await_event(name, result=None):
    assert event(name).wait(PATIENCE)
    return result


def echo(value):
    return value


def both(*args, **kwargs):
    return args, kwargs


def throw(kind, *args):
    raise kind(*args)


def relay(route, function, *args):
    return agent.call(route[0], relay, route[1:], function, *args) if route else function(*args)


def later(name):
    """Answers when settle() is called."""
    future = _futures.setdefault(name, muster.Future())
    set_event(name)
    return future


def settle(name, value):
    await_event(name)
    if isinstance(value, Exception):
        _futures.pop(name).set_exception(value)
    else:
        _futures.pop(name).set_result(value)


def dropped_future():
    return muster.Future()


def until_cancelled(name):
    set_event(f"{name} began")
    eventually(muster.current_request().cancelled)
    set_event(name)


def incarnation_of_caller():
    return muster.current_request().caller_incarnation


def about_request():
    request = muster.current_request()
    return request.caller, request.from_outside, request.time_left(), request.cancelled()


def count_on_thread():
    _local.count = getattr(_local, "count", 0) + 1
    return threading.get_ident(), _local.count


def get_history():
    return history


def unpicklable():
    return threading.Lock()


class Picky(Exception):
    """Cannot be made again from its args."""

    def __init__(self, left, right):
        super().__init__(f"{left} is not {right}")
        self.left = left


class Wordy(Exception):
    """Says something else when it is made again from its args."""

    def __init__(self, subject):
        super().__init__(f"no {subject}")


def throw_with_lock():
    raise LookupError("locked", threading.Lock())


def throw_local_class():
    class Local(Exception):
        pass
    raise Local("from afar")


class Counter:
    def __init__(self, name=None, value=0):
        self.value = value
        _tracked[name] = weakref.ref(self)

    def add(self, amount):
        self.value += amount
        return self.value


def is_alive(name):
    return _tracked[name]() is not None


def fetch_first(references):
    return references[0].fetch()


def make_reference(value):
    return {"it": agent.reference(value)}


def scribble(array):
    array[...] = 7
    return array


def collectives(workers):
    import numpy
    with agent.group("collectives", workers) as group:
        def mine():
            return numpy.full(3, group.rank + 1.0)
        results = {name: mine() for name in ("broadcast", "reduce", "sum", "mean", "min", "max")}
        results.update(gather=numpy.zeros(9), all_gather=numpy.zeros((3, 3)))
        group.broadcast(results["broadcast"], 2)
        group.reduce(results["reduce"], "sum", 1)
        for future in [group.all_reduce_async(results[name], name)
                       for name in ("sum", "mean", "min", "max")]:
            assert future.wait() is None
        group.gather(mine(), results["gather"] if group.rank == 0 else None)
        group.all_gather(numpy.full(6, group.rank + 1.0)[::2], results["all_gather"])
        return {name: array.ravel().tolist() for name, array in results.items()}


def join_all_reduce(name, workers, tensor):
    with agent.group(name, workers) as group:
        group.all_reduce(tensor)
    return tensor


def barrier(name, workers):
    agent.barrier(name, workers)


def store_set(key, value):
    agent.store.set(key, value)


def equip(new_agent):
    global agent
    agent = new_agent

    @agent.function
    def add(left, right=10):
        return left + right

    @agent.function(name="record", serial=True)
    def append(value):
        history.append(value)

    @agent.function
    async def ask(worker, value):
        caller = muster.current_request().caller
        return caller, await agent.call_async(worker, "add", value)

    @agent.function
    async def fail_later():
        raise ZeroDivisionError("in a task")

    @agent.function
    async def sleep(name):
        import asyncio
        try:
            set_event(f"{name} began")
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            set_event(name)
            raise

    @agent.handler
    def mirror(request):
        return muster.Message(request.body, request.tensors)

    @agent.handler
    async def shout(request):
        return request.body.upper()

    @agent.handler
    def refuse(request):
        raise muster.HandlerError("not today", code=42)

    @agent.handler
    def crash(request):
        raise KeyError("oops")

    @agent.handler
    def misanswer(request):
        return 5

    @agent.handler
    def subject_size(request):
        return b"%d" % len(request.object.body)

    return agent
