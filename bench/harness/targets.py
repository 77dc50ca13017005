"""The targets, and how the samples are held against them."""
import statistics
from dataclasses import dataclass
from typing import Optional

from . import allreduce

# Keyed "experiment/contender/figure".
Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Target:
    """Muster's median, or its ratio to the best median of the peers, must stay within the bound."""
    work: str
    ours: str
    relation: str
    bound: float
    peers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    target: Target
    peer: Optional[str]
    value: float
    met: bool


def _against(work: str, experiment: str, figure: str, ours: str, relation: str, bound: float,
             *peers: str) -> Target:
    return Target(work, f"{experiment}/{ours}/{figure}", relation, bound,
                  tuple(f"{experiment}/{peer}/{figure}" for peer in peers))


def targets(most_sessions: int) -> list[Target]:
    transports = ("shm", "tcp")
    return [
        _against("Same host, round trip", "shm", "rtt_us", "muster", "<=", 0.5, "tensorpipe"),
        _against("Same host, round trip, tuned", "shm", "rtt_us", "tuned", "<=", 0.1, "tensorpipe"),
        _against("Same host, round trip, tuned", "shm", "rtt_us", "tuned", "<=", 3, "ucp", "uct"),
        _against("Same host, 64 in flight, tuned", "shm", "calls_per_s", "tuned", ">=", 25,
                 "tensorpipe"),
        _against("Same host, 64 MiB push", "shm", "push_GBps", "muster", ">=", 1.7, "tensorpipe"),
        _against("TCP, round trip", "tcp", "rtt_us", "muster", "<=", 0.25, "grpc"),
        _against("TCP, round trip, tuned", "tcp", "rtt_us", "tuned", "<=", 1.3, "sockets"),
        _against("TCP, 64 in flight", "tcp", "calls_per_s", "muster", ">=", 15, "grpc"),
        _against("TCP, 64 MiB push", "tcp", "push_GBps", "muster", ">=", 1.1, "grpc", "tensorpipe"),
        _against("gRPC transport, round trip", "grpc", "rtt_us", "muster", "<=", 1, "grpc"),
        _against("1,024-worker ring", "ring1024", "wall_s", "muster", "<=", 2.5, "floor"),
        _against("4,096-worker ring", "ring4096", "wall_s", "muster", "<=", 3, "floor"),
        _against("256 workers, dense", "dense256", "wall_s", "muster", "<=", 1, "gloo"),
        *(_against(f"{case.title}, {where}", case.name, "GBps", ours, ">=", bound, "gloo")
          for case in allreduce.CASES
          for where, ours, bound in (("same host", "muster-shm", 1.5), ("TCP", "muster-tcp", 1))),
        *(_against(f"Python, {work}", "python", figure, "muster", relation, bound, "torch",
                   "torch-tcp")
          for work, figure, relation, bound in (("round trip", "rtt_us", "<=", 0.1),
                                                ("64 in flight", "calls_per_s", ">=", 15),
                                                ("64 MiB tensor", "push_GBps", ">=", 5))),
        *(_against(f"256 Python workers, TCP, {imports}", "python256", "job_s", ours, "<=", 1 / 20,
                   "torch-tcp")
          for imports, ours in (("importing torch", "muster-tcp"),
                                ("importing rpc alone", "muster-tcp-alone"))),
        Target("Idle worker among 1,024", "idle/muster/pss_MiB", "<=", 1.5),
        Target("Idle worker among 1,024", "idle/muster/threads", "<=", 4),
        Target("1,024 idle workers together", "idle/muster/cpu_percent", "<=", 5),
        *(Target(f"Idle pipe, {transport}, each end", f"pipes/{transport}/{state}_{figure}", "<=",
                 bound)
          for transport in transports for state in ("fresh", "warmed")
          for figure, bound in (("KiB", 64), ("descriptors", 1))),
        *(_against(f"Each of {most_sessions:,} sessions", "sessions", figure, str(most_sessions),
                   "<=", 1.5, "1000") for figure in ("store_cpu_us", "store_KiB")),
        *(_against(f"Cores busy, {transport}", "busy", figure, transport, "<=", 1,
                   f"{transport}-no-poll")
          for transport in transports for figure in ("rtt_us", "rtt_mean_us", "rtt_p99_us")),
    ]


def judge(target: Target, samples: Samples) -> Optional[Verdict]:
    """None if something that the target needs was not measured."""
    if any(key not in samples for key in (target.ours, *target.peers)):
        return None
    at_most = target.relation == "<="
    value, peer = statistics.median(samples[target.ours]), None
    if target.peers:
        medians = sorted((statistics.median(samples[key]), key) for key in target.peers)
        best, peer = medians[0 if at_most else -1]
        value /= best
    return Verdict(target, peer, value, value <= target.bound if at_most else value >= target.bound)
