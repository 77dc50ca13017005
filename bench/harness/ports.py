"""Runs jobs on test hosts that are short of ports, and reports the ports that the busiest used.
The hosts are network namespaces on a bridge, which is in a namespace of its own."""
import json
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import ExitStack, closing
from pathlib import Path

from . import arguments, jobs, network, proc, tables
from .children import Child, Failure, Figures, expect, note

SHAPES = ("ring", "star", "random")
FIRST_PORT = 40000
SUBNET = "10.77.0"
STORE_ADDRESS = f"{SUBNET}.254"
SAMPLE_SECONDS = 0.2
COLUMNS = ("ports", "ports_with_time_wait", "sockets", "calls", "pipes", "evictions", "wall_s")


def make_host(number: int, switch: network.Namespace, ports: int) -> network.Namespace:
    host = network.Namespace()
    Path("/proc/sys/net/ipv4/ip_local_port_range").write_text(
        f"{FIRST_PORT} {FIRST_PORT + ports - 1}")
    network.ip(f"link add name eth0 type veth peer name host{number} netns {switch.path}")
    network.ip(f"address add {SUBNET}.{number}/24 dev eth0")
    network.ip("link set dev eth0 up")
    switch.enter()
    network.ip(f"link set dev host{number} master switch up")
    return host


def usage(host: network.Namespace) -> Figures:
    """Sockets outnumber ports: the kernel gives one port to connections with different far ends."""
    host.enter()
    sockets = proc.tcp_sockets()
    live = [socket for socket in sockets if socket.state != proc.TIME_WAIT]
    return {"ports": len({socket.port for socket in live}),
            "ports_with_time_wait": len({socket.port for socket in sockets}),
            "sockets": len(live)}


def watch(hosts: list[network.Namespace], workers: list[Child]) -> Figures:
    """The peaks on any host, sampled until rank 0 has ended. A worker's failure ends the watch."""
    peaks: Figures = {}
    pause = 0.0
    while not workers[0].has_ended(pause):
        start = time.monotonic()
        for host in hosts:
            peaks |= {name: max(value, peaks.get(name, 0)) for name, value in usage(host).items()}
        for worker in workers:
            if worker.has_ended():
                worker.wait()
        pause = max(SAMPLE_SECONDS, min(1, time.monotonic() - start))
    return peaks


def run_job(shape: str, options: Namespace) -> Figures:
    size = options.hosts * options.workers
    with ExitStack() as stack:
        switch = stack.enter_context(closing(network.Namespace()))
        network.ip("link add name switch type bridge")
        network.ip(f"address add {STORE_ADDRESS}/24 dev switch")
        network.ip("link set dev switch up")
        hosts = [stack.enter_context(closing(make_host(number + 1, switch, options.ports)))
                 for number in range(options.hosts)]
        _, url = stack.enter_context(jobs.store(STORE_ADDRESS, options.limit))

        # The hold lets a sample see every pipe that the job ends with.
        workers = []
        for rank in range(size):
            hosts[rank // options.workers].enter()
            workers.append(stack.enter_context(Child(
                f"muster-bench topology --shape {shape} --degree {options.degree} --hold 2",
                limit=options.limit, MUSTER_STORE=url, MUSTER_STORE_HOST="no", MUSTER_RANK=rank,
                MUSTER_WORLD_SIZE=size, MUSTER_TRANSPORT=options.transport,
                MUSTER_MAX_PIPES=options.pool if shape == "random" else "")))
        peaks = watch(hosts, workers)
        figures = expect(workers[0].figures(), calls=jobs.calls_in(shape, size, options.degree))
        for worker in workers:
            worker.wait()
    return figures | peaks


def host_count(text: str) -> int:
    if arguments.count(text) > 250:
        raise ArgumentTypeError("the test network has room for 250 hosts")
    return int(text)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--shapes", type=arguments.some_of(SHAPES), default=",".join(SHAPES),
                        metavar="NAME,...", help="some of %(default)s")
    parser.add_argument("--hosts", type=host_count, default=32, metavar="N",
                        help="test hosts (%(default)s)")
    for flag, default, meaning in (("--workers", 32, "workers on each host"),
                                   ("--ports", 1000, "ephemeral ports on each host"),
                                   ("--degree", 64, "how many others each calls in a random shape"),
                                   ("--pool", 8, "pipes in the pool, in a random shape"),
                                   ("--limit", 180, "seconds for each job")):
        parser.add_argument(flag, type=arguments.count, default=default, metavar="N",
                            help=f"{meaning} (%(default)s)")
    parser.add_argument("--transport", choices=("tcp", "auto"), default="tcp",
                        help="(%(default)s, so that pipes within a host need ports too)")


def main(options: Namespace) -> bool:
    if not network.is_isolated():
        raise Failure("test hosts are network namespaces; run as root, or allow user namespaces")
    results = {}
    for shape in options.shapes:
        try:
            results[shape] = run_job(shape, options)
            note(f"{shape}: completed in {results[shape]['wall_s']:.0f} s")
        except Failure as error:
            note(f"FAILED {shape}: {error}")
    tables.show(f"{options.hosts} hosts of {options.workers} workers and {options.ports:,} ports: "
                "sampled peaks on the busiest host, then totals of the job", ["shape", *COLUMNS],
                [[shape, *(tables.number(figures[name]) for name in COLUMNS)]
                 for shape, figures in results.items()])
    (options.output / "ports.json").write_text(json.dumps(results, indent=1) + "\n")
    return len(results) == len(options.shapes)
