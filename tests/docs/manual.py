"""The manual's pages, split into prose and fenced blocks."""
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", "CONTRIBUTING.md",
         *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]

FENCE = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def blocks(page):
    return [Block(*found) for found in FENCE.findall(read(page))]


def prose(page):
    return FENCE.sub("", read(page))
