"""Every C and Python block of the manual is run, as a whole program or as part of one."""
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from manual import PAGES, ROOT, blocks, read

BUILD = Path(os.environ["BUILD"])

# The pages whose console blocks are run. The others' need a live job, a network or root.
PLAYED = ["README.md", "docs/tutorial.md", "docs/python.md", "docs/pytorch.md", "docs/planning.md"]

# Where fragments come from. The example is run by tests/service.
SOURCES = {"c": ["tests/docs/fragments.c", "examples/typed_service/greeter.c"],
           "python": ["tests/docs/fragments.py"]}

# Any other label, such as "py" or "C", would let code slip past.
OTHER_LANGUAGES = {"", "sh", "console", "cmake", "diff", "json", "proto", "text", "toml", "yaml"}


def file_name(block):
    found = re.match(r"(?:/\*|#) (\w+\.(?:c|py))\b", block.text)
    return found and block.language in SOURCES and found[1]


def commands(page):
    """Gives each command of the page's console blocks, with the lines shown after it."""
    return [(command, shown.splitlines())
            for block in blocks(page) if block.language == "console"
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.M)]


def is_excerpt(block, source):
    whole = "".join(read(source).split())
    return all("".join(paragraph.split()) in whole for paragraph in block.text.split("\n\n"))


def is_shown_by(shown, line):
    """A terminal would have labelled the line, and "..." stands for any text."""
    shown, line = (re.sub(r"^\[[a-z]+\d+\] ", "", text) for text in (shown, line))
    return re.fullmatch(".*".join(map(re.escape, shown.split("..."))), line)


@pytest.fixture
def shell(tmp_path):
    """Runs a command in what looks like a checkout, with the tutorial's variables."""
    (tmp_path / "include").symlink_to(ROOT / "include")
    (tmp_path / "build").symlink_to(BUILD)
    tools = tmp_path / "tools"
    tools.mkdir()
    for name, line in [("cc", f'env PATH="{os.environ["PATH"]}" "$CC" -std=c11 -Wall -Werror'),
                       ("python3", f'"{sys.executable}" -B')]:
        (tools / name).write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        (tools / name).chmod(0o755)
    environment = dict(os.environ, PATH=f"{tools}:{BUILD}/bin:{os.environ['PATH']}",
                       CPATH=f"{ROOT}/include", LIBRARY_PATH=f"{BUILD}/lib",
                       LD_LIBRARY_PATH=f"{BUILD}/lib")
    return lambda command: subprocess.run(
        command, shell=True, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL,
        capture_output=True, text=True)


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_covered(page):
    for block in blocks(page):
        if name := file_name(block):
            assert page in PLAYED and any(name in line for line, _ in commands(page)), \
                f"no console block that is played uses {name}"
        elif sources := SOURCES.get(block.language):
            assert any(is_excerpt(block, source) for source in sources), \
                f"this is no excerpt of {' or '.join(sources)}:\n{block.text}"
        else:
            assert block.language in OTHER_LANGUAGES


@pytest.mark.parametrize("page", PLAYED)
def test_commands_print_what_is_shown(page, shell, tmp_path):
    for block in blocks(page):
        if name := file_name(block):
            (tmp_path / name).write_text(block.text)
    assert commands(page)
    for command, shown in commands(page):
        done = shell(command)
        story = f"$ {command}\n{done.stdout}{done.stderr}"
        assert bool(done.returncode) == any(line.startswith("muster: ") for line in shown), story

        # Workers print in any order, and a slow machine adds lines to the log.
        for line in done.stdout.splitlines():
            matches = [text for text in shown if is_shown_by(text, line)]
            assert matches, story
            shown.remove(matches[0])
        for text in shown:
            assert any(is_shown_by(text, line) for line in done.stderr.splitlines()), story


@pytest.mark.parametrize("program", ["build/tests/bin/docs_fragments",
                                     f"python3 '{ROOT}/tests/docs/fragments.py'"],
                         ids=["c", "python"])
def test_fragments_run(program, shell):
    done = shell(f"muster run --role ps:2 --role trainer:1 -- {program}")
    assert done.returncode == 0, done.stderr
