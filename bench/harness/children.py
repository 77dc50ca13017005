"""Starts programs. Each has a deadline, is ended by its id, and dies if the harness does."""
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Optional

Figures = dict[str, float]

LIBC = ctypes.CDLL(None, use_errno=True)
PR_SET_PDEATHSIG = 1
LIMIT = 120.0


class Failure(Exception):
    """A program failed, overran, or gave a wrong answer."""


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def expect(figures: Figures, **wanted: float) -> Figures:
    for name, value in wanted.items():
        if figures.get(name) != value:
            raise Failure(f"{name} is {figures.get(name)}, not {value}")
    return figures


def _die_with_parent() -> None:
    LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Child:
    """A running program, for use in a `with` block. Keyword arguments join its environment."""

    def __init__(self, command: str, *words: object, limit: float = LIMIT, **variables: object):
        """`command` is split at spaces, and `words` follow as they are."""
        self._words = command.split() + [str(word) for word in words]
        self._limit = limit
        self._output = b""
        self._errors = tempfile.TemporaryFile()
        try:
            self._process = subprocess.Popen(
                self._words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=self._errors,
                env=os.environ | {name: str(value) for name, value in variables.items()},
                start_new_session=True, preexec_fn=_die_with_parent)
        except OSError as error:
            self._errors.close()
            raise Failure(f"cannot start {self._words[0]}: {error.strerror}") from error
        self.started = time.monotonic()
        self.pid = self._process.pid
        self._ended = os.pidfd_open(self.pid)

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *exception: object) -> None:
        # It is reaped only here, so until now its id cannot have passed to another process.
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.communicate()
        self._errors.close()
        os.close(self._ended)

    def _failure(self, cause: str) -> Failure:
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").splitlines()
        said = lines if len(lines) <= 6 else [*lines[:3], "...", *lines[-3:]]
        return Failure("\n    ".join([f"{' '.join(self._words)} {cause}", *said]))

    def _ready(self, descriptor: int, patience: Optional[float] = None) -> bool:
        left = max(0, self.started + self._limit - time.monotonic())
        poller = select.poll()
        poller.register(descriptor, select.POLLIN)
        if poller.poll(1000 * (left if patience is None else min(left, patience))):
            return True
        if patience is None or left <= patience:
            raise self._failure(f"did not finish within {self._limit:.0f} s")
        return False

    def _read(self) -> bool:
        assert self._process.stdout
        self._ready(self._process.stdout.fileno())
        data = os.read(self._process.stdout.fileno(), 1 << 16)
        self._output += data
        return bool(data)

    def line(self) -> str:
        while b"\n" not in self._output:
            if not self._read():
                self.wait()
                raise self._failure("ended early")
        line, self._output = self._output.split(b"\n", 1)
        return line.decode()

    def await_hold(self) -> None:
        while self.line() != "holding":
            pass

    def release(self) -> None:
        """Ends a hold. A launcher passes the signal on to its workers."""
        os.kill(self.pid, signal.SIGUSR1)

    def has_ended(self, patience: float = 0) -> bool:
        return self._ready(self._ended, patience)

    def wait(self) -> str:
        """Waits for it to exit with status 0, and gives the rest of its output."""
        while self._read():
            pass
        self._ready(self._ended)
        end = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        assert end
        if end.si_code != os.CLD_EXITED:
            raise self._failure(f"was killed by signal {end.si_status}")
        if end.si_status:
            raise self._failure(f"exited with status {end.si_status}")
        return self._output.decode()

    def figures(self) -> Figures:
        """Waits, and gives the numbers in its closing line of JSON, and `wall_s`."""
        output = self.wait()
        seconds = time.monotonic() - self.started
        try:
            fields = json.loads(output.splitlines()[-1])
        except (IndexError, ValueError) as error:
            raise self._failure("did not end with a line of JSON") from error
        numbers = {name: value for name, value in fields.items() if type(value) in (int, float)}
        return numbers | {"wall_s": seconds}


def run(command: str, *words: object, **variables: object) -> Figures:
    with Child(command, *words, limit=LIMIT, **variables) as child:
        return child.figures()
