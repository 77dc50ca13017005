"""References to Python objects."""
import pickle

import numpy
import pytest

import muster
import served
from workers import eventually


def test_a_result_stays_with_its_owner(agent):
    counter = agent.call_remote("a", served.Counter, value=1)
    assert counter.owner == "a"
    assert counter.call(served.Counter.add, 2) == 3
    assert counter.call_async(served.Counter.add, amount=4).wait() == 7
    assert counter.call_remote(getattr, "value").call("add", 1) == 8
    assert counter.fetch().value == counter.fetch_async().wait().value == 7
    with pytest.raises(muster.InvalidError, match="fetch"):
        counter.local_value()


def test_the_owner_has_the_object_itself(agent):
    value = [numpy.arange(9000)]
    reference = agent.reference(value)
    returned = agent.call("a", served.echo, reference)
    assert returned == reference and hash(returned) == hash(reference)
    assert returned.local_value() is value and returned != agent.reference(value)
    assert (agent.call("b", served.fetch_first, [reference])[0] == value[0]).all()


def test_a_reference_is_passed_on_before_it_is_ready(agent):
    reference = agent.call_remote("a", served.later, "unready")
    assert agent.call("b", served.echo, {"in": (reference,)}) == {"in": (reference,)}
    fetched = agent.call_async("b", served.fetch_first, [reference])
    with pytest.raises(muster.TimedOutError):
        reference.wait(0.01)
    agent.call("a", served.settle, "unready", "ready")
    reference.wait()
    assert fetched.wait() == "ready"


def test_references_come_in_results_and_in_objects(agent):
    assert agent.call("a", served.make_reference, 1)["it"].fetch() == 1
    assert agent.call_async("a", served.make_reference, 2).wait()["it"].fetch() == 2
    assert agent.call_remote("a", served.make_reference, 3).fetch()["it"].fetch() == 3


def test_a_failed_creation_is_the_error_of_every_use(agent):
    for owner in "a", "me":
        reference = agent.call_remote(owner, served.throw, served.Picky, 1, 2)
        uses = [reference.wait, reference.fetch, lambda: reference.call(len),
                reference.call_remote(len).fetch,
                lambda: agent.call("b", served.fetch_first, [reference])]
        for use in uses + [reference.local_value] * (owner == "me"):
            with pytest.raises(served.Picky) as caught:
                use()
            assert "in throw" in str(caught.value.__cause__)
    with pytest.raises(muster.NoFunctionError):
        agent.call_remote("a", "absent").wait()


def test_an_object_goes_with_its_last_reference(agent):
    reference = agent.call_remote("a", served.Counter, "shared")
    holder = agent.call_remote("b", served.echo, [reference, numpy.ones(9000)])
    holder.wait()
    del reference
    assert holder.call(served.fetch_first).value == 0 and agent.call("a", served.is_alive, "shared")
    del holder
    eventually(lambda: not agent.call("a", served.is_alive, "shared"))


def test_objects_go_with_their_agent():
    with muster.Agent() as agent:
        reference = agent.reference(served.Counter("local"))
    assert not served.is_alive("local") and reference.owner == agent.name
    with pytest.raises(muster.ShutDownError):
        reference.local_value()


def test_a_reference_is_not_pickled_outside_a_message(agent):
    with pytest.raises(TypeError, match="only among"):
        pickle.dumps(agent.reference(1))
    with pytest.raises(ValueError):
        agent.import_reference(b"short")
