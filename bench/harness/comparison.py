"""Runs Muster and its peers interleaved, and holds their medians against the targets."""
import json
import os
import platform
import statistics
import time
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Callable

from . import allreduce, arguments, footprint, network, speed, tables
from .children import Failure, Figures, note
from .python import Interpreter
from .targets import Samples, Verdict, judge, targets

SESSIONS = 16000
TRANSPORTS = ("shm", "tcp")


@dataclass(frozen=True)
class Experiment:
    title: str
    contenders: dict[str, Callable[[], Figures]]
    shown: tuple[str, ...] = ("*",)  # the figures in its table; the JSON has them all
    once: tuple[str, ...] = ()  # the contenders that are too slow to repeat
    rounds: int = 1  # times the repeats, where a few runs would not find the median


def experiments(most_sessions: int, python: Interpreter = Interpreter()) -> dict[str, Experiment]:
    pair = ("rtt_us", "rtt_p99_us", "calls_per_s", "push_GBps", "first_call_us")
    job = ("wall_s", "join_s", "call_s", "shutdown_s")
    return {
        "shm": Experiment("Two workers on one host", {
            "muster": partial(speed.calls, "auto"),
            "tensorpipe": partial(speed.peer, "peer-tensorpipe shm", "headline"),
            "tuned": partial(speed.calls, "auto", "--tuned"),
            "ucp": partial(speed.ucx, "ucp_am_lat"),
            "uct": partial(speed.ucx, "am_lat -x posix -d memory"),
        }, pair),
        "tcp": Experiment("Two workers over TCP", {
            "muster": partial(speed.calls, "tcp"),
            "grpc": partial(speed.peer, "peer-grpc", "headline"),
            "tensorpipe": partial(speed.peer, "peer-tensorpipe tcp", "headline"),
            "tuned": partial(speed.calls, "tcp", "--tuned"),
            "sockets": partial(speed.peer, "floor-sockets", "latency"),
        }, pair, rounds=3),
        "grpc": Experiment("Two workers over the gRPC transport", {
            "muster": partial(speed.calls, "grpc"),
            "grpc": partial(speed.peer, "peer-grpc", "headline"),
        }, pair),
        "busy": Experiment("Round trip while every core has other work", {
            transport + suffix: partial(speed.calls_while_busy, transport, MUSTER_POLL=poll)
            for transport in TRANSPORTS for suffix, poll in (("", ""), ("-no-poll", "0"))
        }, ("rtt_*",)),
        "callers": Experiment("64 callers on one server", {
            transport: partial(speed.callers, transport, 64) for transport in TRANSPORTS
        }, ("calls_per_s", "rtt_*", "least_share")),
        "sweep": Experiment("A push of so many bytes, and its answer", {
            "muster-shm": partial(speed.calls, "auto", "--measure sweep"),
            "tensorpipe-shm": partial(speed.peer, "peer-tensorpipe shm", "sweep"),
            "muster-tcp": partial(speed.calls, "tcp", "--measure sweep"),
            "tensorpipe-tcp": partial(speed.peer, "peer-tensorpipe tcp", "sweep"),
            "grpc": partial(speed.peer, "peer-grpc", "sweep"),
        }, ("push_*",)),
        "syscalls": Experiment("System calls in a round trip, both ends together", {
            transport + suffix: partial(speed.system_calls, transport, flags)
            for transport in TRANSPORTS for suffix, flags in (("", ""), ("-tuned", "--tuned"))
        }),
        **{f"ring{workers}": Experiment(f"A ring of {workers:,}, launch to exit", {
            "muster": partial(speed.launch, "ring", workers),
            "floor": partial(speed.launch_floor, workers),
        }, job) for workers in (1024, 4096)},
        "dense256": Experiment("256 workers, dense, launch to exit", {
            "muster": partial(speed.launch, "dense", 256),
            "gloo": partial(speed.launch_gloo, "dense", 256),
        }, job),
        **{case.name: Experiment(f"{case.title}, float32", {
            "muster-shm": partial(allreduce.muster, case, "auto"),
            "muster-tcp": partial(allreduce.muster, case, "tcp"),
            "gloo": partial(allreduce.gloo, case),
        }, ("ms", "GBps", "pipes")) for case in allreduce.CASES},
        "python": Experiment("Two Python workers", {
            library + suffix: partial(python.measure, library, "calls", 2, transport)
            for transport, suffix in (("auto", ""), ("tcp", "-tcp"))
            for library in ("muster", "torch")
        }, pair),
        "python256": Experiment("A ring of 256 Python workers, fork to exit", {
            "muster": partial(python.measure, "muster", "ring", 256, "auto"),
            "muster-tcp": partial(python.measure, "muster", "ring", 256, "tcp"),
            "muster-tcp-alone": partial(python.measure, "muster", "ring", 256, "tcp", "--rpc-only"),
            "torch-tcp": partial(python.measure, "torch", "ring", 256, "tcp"),
            "floor": partial(python.measure, "torch", "floor", 256, "tcp"),
        }, ("job_s", "join_s", "call_s", "shutdown_s"), once=("torch-tcp",)),
        "idle": Experiment("An idle ring of 1,024: each worker's size, and the CPU of all", {
            "muster": partial(footprint.idle_workers, 1024),
        }),
        "pipes": Experiment("One end of an idle pipe: PSS plus the kernel's slabs and buffers", {
            transport: partial(footprint.idle_pipes, transport, 32) for transport in TRANSPORTS
        }),
        "sessions": Experiment("Each session, when so many join through one store", {
            str(count): partial(footprint.sessions, count)
            for count in sorted({1000, min(4000, most_sessions), most_sessions})
        }),
    }


def add_arguments(parser: ArgumentParser) -> None:
    every = experiments(SESSIONS)
    parser.add_argument("--only", type=arguments.some_of(every), default=list(every),
                        metavar="NAME,...",
                        help=f"some of {', '.join(every)}; * matches any text")
    parser.add_argument("--repeats", type=arguments.count, default=5, metavar="N",
                        help="runs of each contender (%(default)s; three times that for tcp)")
    parser.add_argument("--sessions", type=arguments.count, default=SESSIONS, metavar="N",
                        help="the most sessions on one store (%(default)s, or as many as fit)")
    parser.add_argument("--python", type=Path, metavar="PROGRAM",
                        help="a Python with torch; without one, python and python256 are skipped")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def sample(name: str, experiment: Experiment, repeats: int, failures: list[str]) -> Samples:
    """Takes turns, in alternating order, so that a drift in the machine's speed favours nobody."""
    samples: Samples = {}
    contenders = list(experiment.contenders)
    repeats *= experiment.rounds
    start = time.monotonic()
    for repeat in range(repeats):
        for contender in contenders[::-1 if repeat % 2 else 1]:
            if repeat and contender in experiment.once:
                continue
            network.renew()
            try:
                for figure, value in experiment.contenders[contender]().items():
                    samples.setdefault(f"{name}/{contender}/{figure}", []).append(value)
            except (Failure, OSError) as error:
                failures.append(f"{name}/{contender}: {error}")
                note(f"FAILED {failures[-1]}")
                contenders.remove(contender)
    exceptions = "".join(f" (1 of {contender})" for contender in experiment.once)
    note(f"{name}: {repeats} of each{exceptions} in {time.monotonic() - start:.0f} s")
    return samples


def show_experiment(name: str, experiment: Experiment, samples: Samples) -> None:
    figures = dict.fromkeys(key.split("/")[2] for key in samples if key.startswith(f"{name}/"))
    rows = []
    for figure in figures:
        if any(fnmatch(figure, pattern) for pattern in experiment.shown):
            cells = (samples.get(f"{name}/{each}/{figure}") for each in experiment.contenders)
            rows.append([figure, *(tables.spread(cell) if cell else "" for cell in cells)])
    tables.show(experiment.title, [name, *experiment.contenders], rows)


def show_verdicts(verdicts: list[Verdict], samples: Samples) -> None:
    tables.show("Targets", ["work", "figure", "muster", "peer", "ratio", "target", ""], [[
        verdict.target.work,
        verdict.target.ours.split("/")[2],
        tables.spread(samples[verdict.target.ours]),
        f"{verdict.peer.split('/')[1]}: {tables.spread(samples[verdict.peer])}"
        if verdict.peer else "",
        tables.number(verdict.value) if verdict.peer else "",
        f"{verdict.target.relation} {verdict.target.bound:g}",
        "met" if verdict.met else "MISSED",
    ] for verdict in verdicts])


def as_json(verdicts: list[Verdict], samples: Samples, failures: list[str], load: float) -> str:
    return json.dumps({
        "machine": {"cores": len(os.sched_getaffinity(0)), "kernel": platform.release(),
                    "load_at_start": load},
        "targets": [{"work": verdict.target.work, "figure": verdict.target.ours,
                     "peer": verdict.peer, "value": verdict.value,
                     "relation": verdict.target.relation, "bound": verdict.target.bound,
                     "met": verdict.met} for verdict in verdicts],
        "figures": {key: {"median": statistics.median(values), "least": min(values),
                          "most": max(values), "samples": values}
                    for key, values in samples.items()},
        "failures": failures,
    }, indent=1)


def main(options: Namespace) -> bool:
    """A missed target is a result. Only a run that failed is an error."""
    load = os.getloadavg()[0]
    if load > 1:
        note(f"The load average is {load:.1f}; these figures mean little on a busy machine.")
    most_sessions = min(options.sessions, footprint.sessions_that_fit() // 500 * 500)
    if most_sessions < options.sessions and "sessions" in options.only:
        note(f"This machine has threads and descriptors for {most_sessions:,} sessions, "
             f"not {options.sessions:,}.")

    samples: Samples = {}
    failures: list[str] = []
    every = experiments(most_sessions, Interpreter(options.python, options.build))
    for name in options.only:
        if name.startswith("python") and not options.python:
            note(f"{name}: skipped; give --python a Python that has torch")
            continue
        experiment = every[name]
        samples |= sample(name, experiment, options.repeats, failures)
        if not options.json:
            show_experiment(name, experiment, samples)

    verdicts = list(filter(None, (judge(target, samples) for target in targets(most_sessions))))
    report = as_json(verdicts, samples, failures, load)
    path = options.output / "comparison.json"
    path.write_text(report + "\n")
    from . import headline  # matplotlib is large and starts threads, so not before the measuring
    headline.draw(verdicts, options.output / "headline.png")
    if options.json:
        print(report)
    else:
        show_verdicts(verdicts, samples)
    note(f"\n{sum(verdict.met for verdict in verdicts)} of {len(verdicts)} measured targets met; "
         f"{len(failures)} runs failed. Wrote {path}")
    return not failures
