"""Single measurements of an all-reduce, by Muster and by Gloo."""
from dataclasses import dataclass
from functools import cache

from . import jobs
from .children import Figures, expect, note, run

GLOO_ALGORITHMS = ("ring", "ring-4MiB", "bcube", "ring-chunked", "halving-doubling")


@dataclass(frozen=True)
class Case:
    mebibytes: int
    workers: int

    @property
    def name(self) -> str:
        return f"allreduce{self.mebibytes}x{self.workers}"

    @property
    def title(self) -> str:
        return f"All-reduce of {self.mebibytes} MiB on {self.workers} workers"

    @property
    def elements(self) -> int:
        return (self.mebibytes << 20) // 4


CASES = [Case(mebibytes, workers) for mebibytes in (4, 64) for workers in (2, 8)]


def _speed(case: Case, figures: Figures) -> Figures:
    """`GBps` is one worker's data over the time."""
    seconds = expect(figures, workers=case.workers, elements=case.elements)["seconds"]
    return figures | {"ms": 1e3 * seconds, "GBps": (case.mebibytes << 20) / seconds / 1e9}


def muster(case: Case, transport: str) -> Figures:
    return _speed(case, run(f"muster run -n {case.workers} -- muster-bench allreduce --elements",
                            case.elements, MUSTER_TRANSPORT=transport))


def _gloo_with(case: Case, algorithm: str) -> Figures:
    with jobs.gloo_work(case.workers, "allreduce", case.elements, algorithm) as job:
        return _speed(case, job.figures())


@cache
def _best_of_gloo(case: Case) -> str:
    """Tries each, and then the two fastest again, since one run may be unlucky."""
    times = {algorithm: _gloo_with(case, algorithm)["ms"] for algorithm in GLOO_ALGORITHMS}
    for algorithm in sorted(times, key=times.__getitem__)[:2]:
        times[algorithm] = min(times[algorithm], _gloo_with(case, algorithm)["ms"])
    ranking = sorted(times, key=times.__getitem__)
    note(f"{case.name}: Gloo uses the first of "
         + ", ".join(f"{algorithm} ({times[algorithm]:.3g} ms)" for algorithm in ranking))
    return ranking[0]


def gloo(case: Case) -> Figures:
    return _gloo_with(case, _best_of_gloo(case))
