"""What scripts read: the keys of the JSON that `muster` and `muster-bench` print for real jobs."""
import json
import math
import re
import subprocess
import threading
import time

from build import PATIENCE, output

TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number",
         float: "number"}
# Brief runs, for two workers.
BENCH_RUNS = ["topology --shape ring", "calls --seconds 10ms", "callers --seconds 10ms",
              "allreduce --elements 1 --rounds 1"]


def keys(path, value):
    """Each path with its type. That of a null is empty, so that any other sorts after it."""
    yield path, TYPES.get(type(value), "")
    if isinstance(value, dict):
        for key, item in value.items():
            yield from keys(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from keys(f"{path}[]", item)


def documents(build, store):
    """Of a job with a worker that has left, a call in progress, and a barrier that waits."""
    muster = build.package()
    command = build.path("command")

    def ask(name, *operands):
        flags = ["--json", "--store", store, "--job", "json", "--timeout", str(PATIENCE)]
        done = subprocess.run([command, name, *flags, *operands], stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL)
        return json.loads(done.stdout)

    yield "plan", json.loads(output(command, "plan", "--json", "-H", "a:1:1", "--role",
                                    "learner:1,gpus=1"))
    first, second, third = agents = [muster.Agent(name, store=store, job="json", elastic=True,
                                                  idle_timeout=math.inf)
                                     for name in ("first", "second", "third")]
    parked, answer = threading.Event(), muster.Future()
    second.handler(lambda request: request.body, name="echo")
    second.handler(lambda request: parked.set() or answer, name="park")
    for agent in agents:
        agent.join()
    third.leave()
    for operands in ("echo", "text"), ("echo", b"\xff"), ("missing", ""):
        yield "call", ask("call", "second", *operands)

    call = first.call_async("second", "park", muster.Message(b""), timeout=math.inf)
    parked.wait(PATIENCE)
    waiter = threading.Thread(target=first.barrier, daemon=True)
    waiter.start()
    deadline = time.monotonic() + PATIENCE
    while not (status := ask("status"))["waits"] and time.monotonic() < deadline:
        pass
    yield "status", status
    yield "graph", ask("graph")
    answer.set_result(None)
    call.wait()
    second.barrier()
    waiter.join()
    first.leave()
    second.leave()


def command_keys(build):
    with build.store() as store:
        return dict(sorted(fact for name, document in documents(build, store)
                           for fact in keys(f"muster {name} --json $", document)))


def bench(build):
    program, command = build.path("bench"), build.path("command")
    facts = {}
    for name in re.findall(r"^  (\w+) ", output(program, "--help"), re.MULTILINE):
        usage = output(program, name, "--help").splitlines()[0]
        for flag, value in re.findall(r"(--[\w-]+)(?: ([\w|]+))?", usage):
            facts[f"muster-bench {name} {flag}"] = "takes a value" if value else ""
            if not value.isupper():
                facts.update((f"muster-bench {name} {flag} {choice}", "")
                             for choice in re.findall(r"\w+", value))

    def read(name, text):
        facts.update(keys(f"muster-bench {name} $", json.loads(text.splitlines()[-1])))

    for line in BENCH_RUNS:
        read(line.split()[0], output(command, "run", "-n", "2", program, *line.split()))
    with build.store() as store:
        read("sessions", output("env", f"MUSTER_STORE={store}", "MUSTER_STORE_HOST=no",
                                "MUSTER_WORLD_SIZE=2", program, "sessions", "--agents", "2"))
    return dict(sorted(facts.items()))
