"""What launchers put in the store for each other, as a watcher sees it while real ones run."""
import contextlib
import re
from subprocess import DEVNULL

from build import PATIENCE, output, running

PAIR = ["-n", "2", "-H", "a:1,b:1"]
ROLES = ["-H", "a:2,b:2", "--role", "learner:2,cpus=0.5", "--role", "actor:2", "--policy", "spread",
         "--on-failure", "continue"]
# The flags of both hosts, and the program of host a.
RUNS = {
    "success": (PAIR, ["true"]),
    "success with roles": (ROLES, ["true"]),
    "failure": (PAIR, ["sh", "-c", "exit 3"]),
    "signal": (PAIR, ["sh", "-c", "kill $PPID; exec sleep 600"]),
    "full output": (PAIR, ["sh", "-c", "echo; exec sleep 600"]),
    "no program": (PAIR, ["/nonexistent"]),
}


@contextlib.contextmanager
def watch(build, store, job):
    """Gives the changes, as keys and values. The value of a key that has gone is empty."""
    with running(build.path("specimens") / "store_watcher", store, job) as watcher:
        watcher.stdout.readline()
        yield (line.rstrip("\n").partition(" = ")[::2] for line in watcher.stdout)


def life_of_key(changes, is_wanted):
    """The first key to get a value that is wanted, and its values until it goes."""
    key, first = next(change for change in changes if is_wanted(change[1]))
    later = (value for other, value in changes if other == key)
    return key, list(dict.fromkeys([first, *iter(later.__next__, "")]))


def news(build, store, job, flags, program):
    # A launcher that refuses the job stays for the grace, at most, to tell the other.
    command = [build.path("command"), "run", "--store", store, "--job", job, *flags, "--grace",
               str(PATIENCE), "--host"]
    with (watch(build, store, f"{job}+launchers") as changes, open("/dev/full", "w") as full,
          running(*command, "a", *program, stdout=full, stderr=DEVNULL) as first,
          running(*command, "b", "true", stderr=DEVNULL) as second):
        first.wait(PATIENCE)
        second.wait(PATIENCE)
        key, values = life_of_key(changes, lambda value: " a\\n" in value)
    return f"{re.sub('/[0-9a-f]+$', '/ID', key)}: {', '.join(values)}"


def ranks(build, store, job, *flags):
    with watch(build, store, job) as changes:
        output(build.path("command"), "run", "--store", store, "--job", job, "--elastic", "-n", "2",
               *flags, "true")
        key, values = life_of_key(changes, bool)
    return f"{key}: {', '.join(values)}"


def facts(build):
    with build.store() as store:
        found = {"next ranks": ranks(build, store, "next"),
                 "given ranks": ranks(build, store, "given", "--first-rank", "5")}
        for number, (name, run) in enumerate(RUNS.items()):
            found[name] = news(build, store, f"job{number}", *run)
    return found
