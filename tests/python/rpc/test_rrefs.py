"""Remote references."""

import copy
import pickle
import threading
import weakref

import pytest

from remote import echo, eventually, open_gate, own_name, pass_gate, relay, throw
from subject import IS_MUSTER, rpc

pytestmark = pytest.mark.usefixtures("job")

alive = weakref.WeakValueDictionary()
kept = {}


class Counter:
    def __init__(self, total=0, label=None):
        self.total = total
        if label:
            alive[label] = self

    def add(self, amount=1, **more):
        self.total += amount + sum(more.values())
        return self.total

    def fail(self):
        raise ValueError("in a method")

    def block(self, gate):
        pass_gate(gate)


def is_alive(label):
    return label in alive


def describe(rref):
    return rref.is_owner(), rref.owner_name(), rref.to_here()


def add_locally(rref, amount):
    return rref.local_value().add(amount)


def wrap(value):
    return rpc.RRef(value)


def create_on(to, *args):
    return rpc.remote(to, Counter, args=args)


def keep(label, rref):
    kept[label] = rref


def use_and_drop(label):
    return kept.pop(label).rpc_sync().add()


def test_remote_returns_before_the_value_exists(gate):
    rref = rpc.remote(1, pass_gate, args=(gate, "late"))
    assert isinstance(rref, rpc.PyRRef)
    assert (rref.is_owner(), rref.owner_name()) == (False, "worker1")
    assert rref.owner() == rpc.get_worker_info("worker1")
    described = rpc.rpc_async(2, describe, args=(rref,))
    rpc.rpc_sync(1, open_gate, args=(gate,))
    assert described.wait() == (False, "worker1", "late")
    eventually(rref.confirmed_by_owner)


def test_to_here_gives_a_fresh_copy_each_time():
    rref = rpc.remote(1, Counter, args=(1,))
    rref.to_here().add(100)
    assert rpc.rpc_sync(rref.owner(), add_locally, args=(rref, 2)) == 3
    assert rref.to_here().total == 3


@pytest.mark.parametrize("value", [None, "text", [1]], ids=repr)
def test_any_value_can_be_referred_to(value):
    assert rpc.remote(1, echo, args=(value,)).to_here() == value
    assert rpc.rpc_sync(1, describe, args=(rpc.RRef(value),)) == (False, "worker0", value)


def test_a_local_rref_holds_the_object_itself():
    counter = Counter()
    rref = rpc.RRef(counter)
    assert rref.is_owner() and rref.confirmed_by_owner() and rref.owner() == rpc.get_worker_info()
    assert rref.local_value() is counter and rref.to_here() is counter
    assert relay([1, 0], add_locally, rref, 4) == counter.total == 4
    assert rpc.rpc_sync(1, echo, args=(rref,)).local_value() is counter


def test_an_rref_is_generic():
    assert rpc.RRef[int](5).local_value() == 5


def test_a_value_that_is_never_fetched_need_not_be_picklable():
    event = rpc.remote(1, threading.Event)
    event.rpc_sync().set()
    assert event.rpc_sync().is_set()


def test_remote_to_oneself_makes_an_owner():
    rref = rpc.remote("worker0", Counter, args=(3,))
    assert rref.is_owner() and rref.local_value().total == 3
    assert rref.local_value() is rref.local_value()


def test_only_the_owner_has_a_local_value():
    with pytest.raises(RuntimeError, match="owner"):
        rpc.remote(1, Counter).local_value()


def test_an_rref_that_reaches_its_owner_is_an_owner():
    rref = rpc.remote(1, own_name)
    assert relay([2, 0, 2, 1], describe, rref) == (True, "worker1", "worker1")


def test_rrefs_travel_in_results_containers_and_other_rrefs():
    assert describe(rpc.rpc_sync(1, wrap, args=(5,))) == (False, "worker1", 5)
    assert rpc.rpc_sync(1, create_on, args=(2, 6)).to_here().total == 6
    assert rpc.remote(1, create_on, args=(2, 7)).to_here().to_here().total == 7
    nest = rpc.rpc_sync(2, echo, args=({"all": [rpc.remote(1, own_name), (rpc.RRef(8),)]},))
    assert (nest["all"][0].to_here(), nest["all"][1][0].local_value()) == ("worker1", 8)


def test_proxies_call_methods_on_the_owners_object():
    rref = rpc.remote(1, Counter)
    assert rref.rpc_sync().add(1) == 1
    assert rref.rpc_async().add(amount=2, extra=3).wait() == 6
    total = rref.remote().add()
    assert (total.owner_name(), total.to_here()) == ("worker1", 7)
    assert rref.rpc_sync(timeout=100).add(0) == 7


def test_proxies_work_at_the_owner():
    counter = Counter()
    rref = rpc.RRef(counter)
    assert rref.rpc_sync().add() == 1
    assert rref.rpc_async().add().wait() == 2
    assert rref.remote().add().to_here() == counter.total == 3


def test_proxies_pass_on_errors():
    rref = rpc.remote(1, Counter)
    with pytest.raises(ValueError, match="in a method"):
        rref.rpc_sync().fail()
    with pytest.raises(ValueError, match="in a method"):
        rref.rpc_async().fail().wait()
    with pytest.raises(ValueError, match="in a method"):
        rref.remote().fail().to_here()
    with pytest.raises(AttributeError, match="absent"):
        rref.rpc_sync().absent()


def test_proxies_and_to_here_time_out(gate):
    rref = rpc.remote(1, Counter)
    with pytest.raises(RuntimeError, match='"block"' if IS_MUSTER else None):
        rref.rpc_sync(timeout=0.05).block(gate)
    with pytest.raises(RuntimeError):
        rref.rpc_async(timeout=0.05).block(gate).wait()
    late = rpc.remote(1, pass_gate, args=(gate, "late"))
    with pytest.raises(RuntimeError):
        late.to_here(timeout=0.05)
    rpc.rpc_sync(1, open_gate, args=(gate,))
    assert late.to_here() == "late"


def test_a_failed_creation_is_the_error_of_every_use():
    rref = rpc.remote(1, throw, args=(ValueError, "stillborn"))
    for use in (rref.to_here, lambda: rpc.rpc_sync(2, describe, args=(rref,)),
                lambda: rpc.rpc_sync(1, add_locally, args=(rref, 1)),
                lambda: rref.rpc_sync().add()):
        with pytest.raises(ValueError if IS_MUSTER else Exception, match="stillborn"):
            use()


def test_an_object_lives_until_its_last_rref_is_gone():
    rref = rpc.remote(1, Counter, args=(0, "shared"))
    rpc.rpc_sync(2, keep, args=("shared", rref))
    del rref
    assert rpc.rpc_sync(2, use_and_drop, args=("shared",)) == 1
    eventually(lambda: not rpc.rpc_sync(1, is_alive, args=("shared",)))


def test_a_local_object_outlives_its_owners_rref():
    rpc.rpc_sync(2, keep, args=("lent", rpc.RRef(Counter(0, "lent"))))
    assert is_alive("lent")
    assert rpc.rpc_sync(2, use_and_drop, args=("lent",)) == 1
    eventually(lambda: not is_alive("lent"))


def test_an_rref_is_pickled_only_by_calls():
    rref = rpc.RRef(1)
    for save in pickle.dumps, copy.deepcopy:
        with pytest.raises((RuntimeError, TypeError)):
            save(rref)
