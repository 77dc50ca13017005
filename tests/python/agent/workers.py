"""Running the functions of programs.py as processes."""
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

PATIENCE = 50  # seconds after which a wait counts as a hang; under the default call timeout


def eventually(condition):
    """For what gives no notice of a change."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Process:
    def __init__(self, arguments, environment):
        program = Path(__file__).with_name("programs.py")
        self.child = subprocess.Popen([sys.executable, program, *arguments], env=environment,
                                      text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                      stderr=subprocess.STDOUT)
        self.output = ""
        self._lines = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.child.stdout:
            for line in self.child.stdout:
                self.output += line
                self._lines.put(line)
        self._lines.put(None)

    def expect(self, text):
        """Reads on to a line that holds the text."""
        while (line := self._lines.get(timeout=PATIENCE)) is not None:
            if text in line:
                return
        raise AssertionError(f"no {text!r} in:\n{self.output}")

    def finish(self, status=0):
        self.child.stdin.close()
        self.child.wait(PATIENCE)
        self._reader.join(PATIENCE)
        assert self.child.returncode == status, self.output
        return self.output


class Job:
    """Its workers meet through a file, and none outlives it."""

    def __init__(self, directory):
        self.store = f"file://{directory}/store"
        self._processes = []

    def environment(self, **options):
        options = {"store": self.store, "join_timeout": PATIENCE, **options}
        return {**os.environ, **{f"MUSTER_{name.upper()}": str(options[name]) for name in options}}

    def start(self, *arguments, **options):
        self._processes.append(Process(arguments, self.environment(**options)))
        return self._processes[-1]

    def start_all(self, count, *arguments, **options):
        return [self.start(*arguments, rank=rank, world_size=count, **options)
                for rank in range(count)]

    def run(self, count, *arguments, **options):
        return [worker.finish() for worker in self.start_all(count, *arguments, **options)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self._processes:
            process.child.kill()
            process.child.wait()
            process.child.stdin.close()
