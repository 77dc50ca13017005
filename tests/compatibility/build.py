"""The build under test, as CMakeLists.txt describes it."""
import configparser
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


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


def output(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def sources(*folders, suffixes=(".c", ".h", ".cc")):
    return sorted(file for folder in folders for file in (ROOT / folder).rglob("*")
                  if file.suffix in suffixes)
