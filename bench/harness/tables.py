"""Prints figures as Markdown tables that also line up on a terminal."""
import statistics
from typing import Sequence


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: Sequence[float]) -> str:
    """The median, then the least and the most."""
    median = number(statistics.median(values))
    return f"{median} ({number(min(values))} to {number(max(values))})" if values[1:] else median


def show(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    widths = [max(map(len, column)) for column in zip(heading, *rows)]
    print(f"\n{title}\n")
    for row in heading, ["-" * width for width in widths], *rows:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |", flush=True)
