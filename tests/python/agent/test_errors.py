"""The library's errors, and handlers' exceptions."""
import pickle
import re
import sys
from pathlib import Path

import pytest

import muster
import served


def test_each_status_has_a_class():
    header = (Path(__file__).parents[3] / "include/muster/error.h").read_text()
    classes = [getattr(muster, name) for name in muster.__all__]
    statuses = {kind.status for kind in classes if kind in muster.Error.__subclasses__()}
    assert statuses == set(re.findall(r"X\(\d+, (\w+),", header)) - {"OK"}
    assert repr(muster.DiedError) == "<class 'muster.DiedError'>"


def test_an_error_says_whether_its_call_may_have_run(agent):
    with pytest.raises(muster.NoWorkerError, match='call to "nobody" function "add"') as caught:
        agent.call("nobody", "add", 1)
    assert not caught.value.may_have_run and caught.value.detail in str(caught.value)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), vars(copy)) == (muster.NoWorkerError, vars(caught.value))
    with pytest.raises(muster.TimedOutError, match='function "later"'):
        agent.call("a", served.later, "never", timeout=0.02)
    with pytest.raises(muster.NoFunctionError, match="muster.Message"):
        agent.call("c", "echo", b"not a message")
    with pytest.raises(muster.NoFunctionError, match="Agent.function"):
        agent.call("a", "add", muster.Message())


def test_a_failed_nested_call_does_not_pass_for_ones_own(agent):
    with pytest.raises(muster.NoWorkerError) as caught:
        agent.call("a", served.relay, ["nobody"], len, "")
    assert caught.value.may_have_run


def test_an_exception_keeps_its_type_and_its_traceback(agent):
    with pytest.raises(FileNotFoundError) as caught:
        agent.call("a", served.throw, OSError, 2, "gone", "file")
    assert (caught.value.errno, caught.value.filename) == (2, "file")
    trace = caught.value.__cause__
    assert isinstance(trace, muster.RemoteTraceback) and trace.worker == "a"
    assert re.search(r'On worker "a":.*in throw.*raise kind.*gone', str(trace), re.DOTALL)


def test_a_nested_exception_stays_short(agent):
    with pytest.raises(KeyError) as caught:
        agent.call("a", served.relay, ["b", "a"] * 15 + ["b"], served.throw, KeyError, "deep")
    trace = caught.value.__cause__
    assert caught.value.args == ("deep",) and trace.worker == "b"
    assert "in throw" in str(trace) and "27 more calls" in str(trace) and len(str(trace)) < 3000


def test_exceptions_that_pickle_badly_keep_their_type_and_their_text(agent):
    with pytest.raises(served.Picky, match="^1 is not 2$") as caught:
        agent.call("a", served.throw, served.Picky, 1, 2)
    assert caught.value.left == 1
    with pytest.raises(served.Wordy, match="^no luck$"):
        agent.call("a", served.throw, served.Wordy, "luck")
    with pytest.raises(LookupError, match="locked"):
        agent.call("a", served.throw_with_lock)


def test_what_cannot_or_should_not_be_raised_here_is_a_remote_error(agent):
    with pytest.raises(muster.RemoteError, match="Local: from afar"):
        agent.call("a", served.throw_local_class)
    with pytest.raises(muster.RemoteError, match="SystemExit: 3"):
        agent.call("a", sys.exit, 3)


class Unloadable:
    def __reduce__(self):
        return int, ("not a number",)


def test_failures_to_pickle_and_to_unpickle_reach_the_caller(agent):
    with pytest.raises(TypeError, match="cannot pickle"):
        agent.call("a", served.unpicklable)
    with pytest.raises(ValueError, match="not a number"):
        agent.call("a", served.echo, Unloadable())
    assert isinstance(agent.call_async("me", Unloadable).exception(), ValueError)


def test_a_one_way_calls_exception_is_logged_by_its_caller(capfd):
    with muster.Agent() as agent:
        agent.call_one_way(agent.name, served.throw, ValueError, "unheard")
        agent.call_one_way(agent.name, served.unpicklable)
    log = capfd.readouterr().err
    assert "ValueError: unheard" in log and "pickle" not in log


@pytest.mark.parametrize("kind, text, options", [
    (TypeError, "no option 'colour'", {"colour": 1}),
    (TypeError, "option 'rank'", {"rank": "0"}),
    (ValueError, "option 'transport'", {"transport": "pigeon"}),
    (ValueError, "option 'auth'", {"auth": 0}),
    (ValueError, "option 'call_timeout'", {"call_timeout": "soon"}),
    (TypeError, "allow_pickle", {"allow_pickle": "no"}),
    (muster.InvalidError, "max_pipes", {"max_pipes": 1}),
])
def test_a_bad_option_is_named(kind, text, options):
    with pytest.raises(kind, match=text):
        muster.Agent(**options)


def test_each_option_of_the_library_is_a_keyword():
    header = (Path(__file__).parents[3] / "include/muster/options.h").read_text()
    fields = header.partition("typedef struct muster_options {")[2].partition("} muster_")[0]
    names = set(re.findall(r"^    \w[\w *]*?(\w+);", fields, re.MULTILINE))
    muster.Agent(**dict.fromkeys(names - {"log_callback", "log_context"})).close()
    with muster.Agent(role="actor", role_index=0, replica=2, call_timeout="2m", poll=0,
                      transport="tcp", log="error", job="mine") as agent:
        assert (agent.role, agent.role_index, agent.replica, agent.job) == ("actor", 0, 2, "mine")
