"""Single measurements of a Python program, on Muster and on PyTorch RPC."""
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from .children import Child, Figures, expect

SCRIPT = Path(__file__).parents[1] / "python_rpc.py"
LIMIT = 1800.0  # PyTorch can take minutes for a large ring


@dataclass(frozen=True)
class Interpreter:
    """A Python that has torch, if one was given, and the build that has Muster's package."""
    program: Optional[Path] = None
    build: Path = Path()

    def measure(self, library: str, work: str, workers: int, transport: str,
                *flags: str) -> Figures:
        with Child("env", self.program, "-B", SCRIPT, library, work, "--workers", workers,
                   "--transport", transport, *flags, limit=LIMIT,
                   PYTHONPATH=self.build / "python") as job:
            return expect(job.figures(), workers=workers)
