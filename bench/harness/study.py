"""Sweeps shape, size and pipe policy, beside Gloo's mesh, and writes a CSV file and plots."""
import csv
import time
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Optional

from . import arguments, jobs, network, proc
from .children import Child, Failure, Figures, expect, note

SHAPES = ("star", "ring", "tree", "random", "dense")
POLICIES = ("on-demand", "pool", "mesh", "gloo")
GLOO_SHAPES = ("ring", "dense")
FIGURES = ("connections", "descriptors", "descriptors_most", "threads_most", "pss_MiB",
           "kernel_MiB", "join_s", "call_s", "shutdown_s", "total_s", "calls", "pipes", "evictions")

# Rough costs, which only decide what is attempted.
WORKER_IN_CALLS = 15
FIRST_SECONDS_FOR_A_CALL = 200e-6
WORKER_BYTES = 2 * proc.MIB
END_BYTES = 12 * proc.KIB


@dataclass
class Series:
    """One shape under one policy, at growing sizes."""
    shape: str
    policy: str
    options: Namespace
    sizes: list[int]  # still to run
    seconds_for_work: float = FIRST_SECONDS_FOR_A_CALL
    results: dict[int, Figures] = field(default_factory=dict)
    omissions: dict[int, str] = field(default_factory=dict)

    def calls(self, workers: int) -> int:
        return jobs.calls_in(self.shape, workers, self.options.degree)

    def ends(self, workers: int) -> int:
        """Of the pipes that are open at once, at most."""
        if self.policy in ("mesh", "gloo"):
            return workers * (workers - 1)
        each = int(self.options.pool) if self.policy == "pool" else workers - 1
        return min(2 * self.calls(workers), workers * each)

    def work(self, workers: int) -> int:
        return WORKER_IN_CALLS * workers + self.calls(workers) + self.ends(workers)

    def estimate(self) -> float:
        """Seconds for the next size, at the pace of the last."""
        return self.seconds_for_work * self.work(self.sizes[0])

    def obstacle(self, seconds_left: float) -> Optional[str]:
        workers, room = self.sizes[0], proc.room()
        ends = self.ends(workers)
        for needed, available, unit in (
                (3 * workers + 64, room.descriptors, "descriptors in the launcher"),
                (ends + 16 * workers, room.files, "open files"),
                (4 * workers, room.threads, "threads"),
                ((WORKER_BYTES * workers + END_BYTES * ends) / proc.MIB,
                 0.7 * room.memory / proc.MIB, "MiB of memory"),
                (self.estimate(), max(0, seconds_left), "s of the time budget")):
            if needed > available:
                return f"{workers} workers need about {needed:,.1f} {unit}; {available:,.1f} left"
        return None

    def omit_the_rest(self, reason: str) -> None:
        note(f"{self.shape}, {self.policy}, {', '.join(map(str, self.sizes))}: {reason}")
        self.omissions = dict.fromkeys(self.sizes, reason.splitlines()[0])
        self.sizes = []

    def start(self, workers: int, limit: float) -> AbstractContextManager[Child]:
        options = self.options
        if self.policy == "gloo":
            return jobs.gloo(workers, self.shape, options.rounds, jobs.HOLD, limit)
        return jobs.muster(
            workers, f"--shape {self.shape} --degree {options.degree} --rounds {options.rounds} "
            f"--hold {jobs.HOLD}", limit, MUSTER_TRANSPORT=options.transport,
            MUSTER_MESH="on" if self.policy == "mesh" else "off",
            MUSTER_MAX_PIPES=options.pool if self.policy == "pool" else "")

    def run_next(self) -> None:
        workers, start = self.sizes[0], time.monotonic()
        network.renew()
        kernel = proc.kernel_memory()
        with self.start(workers, 30 + 4 * self.estimate()) as job:
            job.await_hold()
            held = time.monotonic()
            figures = jobs.stock(job, workers, kernel)
            stock_seconds = time.monotonic() - held
            job.release()
            figures |= expect(job.figures(), calls=self.calls(workers) * self.options.rounds)
        figures["total_s"] = figures["wall_s"] - stock_seconds
        self.results[self.sizes.pop(0)] = figures
        self.seconds_for_work = (time.monotonic() - start) / self.work(workers)
        note(f"{self.shape}, {self.policy}, {workers}: {figures['connections']:,.0f} connections, "
             f"{figures['total_s']:.2f} s")

    def rows(self) -> list[dict[str, object]]:
        outcomes: dict[int, dict[str, object]] = {
            workers: {name: round(figures[name], 4) for name in FIGURES if name in figures}
            for workers, figures in self.results.items()}
        outcomes |= {workers: {"omitted": reason} for workers, reason in self.omissions.items()}
        return [{"shape": self.shape, "policy": self.policy, "workers": workers, **outcome}
                for workers, outcome in outcomes.items()]


def add_arguments(parser: ArgumentParser) -> None:
    for flag, choices in ("--shapes", SHAPES), ("--policies", POLICIES):
        parser.add_argument(flag, type=arguments.some_of(choices), default=",".join(choices),
                            metavar="NAME,...", help="some of %(default)s")
    parser.add_argument("--sizes", type=arguments.counts, default="16,32,64,128,256,512,1024",
                        metavar="N,...", help="workers (%(default)s)")
    for flag, default, meaning in (("--degree", 8, "how many others each calls in a random shape"),
                                   ("--pool", 4, "pipes in the small pool"),
                                   ("--rounds", 3, "calls to each target"),
                                   ("--budget", 330, "seconds for the whole sweep")):
        parser.add_argument(flag, type=arguments.count, default=default, metavar="N",
                            help=f"{meaning} (%(default)s)")
    parser.add_argument("--transport", choices=("tcp", "shm"), default="tcp",
                        help="Muster's (%(default)s, which Gloo uses)")


def main(options: Namespace) -> bool:
    every = [Series(shape, policy, options, list(options.sizes))
             for shape in options.shapes for policy in options.policies
             if policy != "gloo" or shape in GLOO_SHAPES]
    end, failed = time.monotonic() + options.budget, False

    # Cheapest first, so that what the budget leaves out is the largest meshes.
    while waiting := [series for series in every if series.sizes]:
        series = min(waiting, key=Series.estimate)
        if obstacle := series.obstacle(end - time.monotonic()):
            series.omit_the_rest(f"skipped: {obstacle}")
            continue
        try:
            series.run_next()
        except (Failure, OSError) as error:
            series.omit_the_rest(f"failed: {error}")
            failed |= series.policy != "gloo"

    with open(options.output / "study.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, ["shape", "policy", "workers", *FIGURES, "omitted"],
                                lineterminator="\n")
        writer.writeheader()
        writer.writerows(row for series in every for row in series.rows())

    from . import plots  # matplotlib is large and starts threads, so not before the measuring
    plots.draw({(series.shape, series.policy): series.results for series in every}, options)
    note(f"Wrote study.csv and study-*.png in {options.output}")
    return not failed
