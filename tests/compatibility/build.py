"""The build under test, as CMakeLists.txt describes it."""
import configparser
import contextlib
import importlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

PATIENCE = 120  # seconds


class NotApplicable(Exception):
    """A guard cannot judge this build, and says why."""


class Build:
    def __init__(self, description):
        parser = configparser.ConfigParser(interpolation=None)
        parser.read(description)
        self._values = parser["build"]

    def paths(self, name):
        return [Path(text) for text in self._values[name].split(";") if text]

    def path(self, name):
        return Path(self._values[name])

    def headers(self):
        return sorted(file for each in self.paths("includes") for file in each.glob("muster/*.h"))

    def package(self, name="muster"):
        sys.path.insert(0, str(self.path("extension").parents[1]))
        sys.modules["torch"] = None  # The facts must not depend on whether it is installed.
        return importlib.import_module(name)

    @contextlib.contextmanager
    def store(self):
        """Serves one, and gives its URL."""
        with running(self.path("command"), "store", "serve", "tcp://127.0.0.1:0") as server:
            yield server.stdout.readline().strip()


@contextlib.contextmanager
def running(*command, stdout=subprocess.PIPE, stderr=None):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
                          text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def output(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def sources(*folders, suffixes=(".c", ".h", ".cc")):
    return sorted(file for folder in folders for file in (ROOT / folder).rglob("*")
                  if file.suffix in suffixes)
