"""The command line."""
import argparse
import os
import resource
import secrets
import signal
import sys
from pathlib import Path

from . import comparison, network, ports, study
from .children import Failure, note


def parse() -> argparse.Namespace:
    commands = {"compare": comparison, "study": study, "ports": ports}
    setup = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    setup.add_argument("--build", type=Path, required=True)
    known, words = setup.parse_known_args()
    name = words.pop(0) if words and words[0] in commands else "compare"

    parser = argparse.ArgumentParser(
        prog=f"bench/run {name}", description=commands[name].__doc__,
        epilog="The commands are compare (the default), study and ports; "
               "each has its own --help.")
    parser.add_argument("--output", type=Path, default=known.build / "results", metavar="FOLDER",
                        help="where the results go (%(default)s)")
    commands[name].add_arguments(parser)
    parser.set_defaults(main=commands[name].main, build=known.build)
    return parser.parse_args(words)


def prepare(build: Path) -> None:
    """Gives every program default settings, a token, and as many descriptors as it may have."""
    for name in [name for name in os.environ if name.startswith("MUSTER_")]:
        del os.environ[name]
    os.environ["MUSTER_TOKEN"] = secrets.token_hex(16)
    os.environ["PATH"] = f"{build / 'bin'}:{os.environ['PATH']}:/usr/sbin:/sbin"
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    if not network.isolate():
        note("No network namespace can be made, so runs share this host's loopback, and the "
             "closed connections of one may slow the next.")


def main() -> int:
    arguments = parse()
    prepare(arguments.build)
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
        return 0 if arguments.main(arguments) else 1
    except (Failure, OSError) as error:
        note(f"bench/run: {error}")
        return 1
    except KeyboardInterrupt:
        return 130


sys.exit(main())
