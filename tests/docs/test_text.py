"""What the manual points at exists, and its lists are complete."""
import os
import re
import subprocess

import pytest

import muster
from manual import PAGES, ROOT, blocks, prose, read

FOLDERS = ["bench", "cli", "cmake", "examples", "include", "proto", "python", "rpc", "store",
           "tests", ".ci"]
FLAG = r"--[a-z][a-z-]*"


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def words_in_code(page):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose(page)))))


@pytest.fixture(scope="module")
def names():
    """Every name of Muster's that the sources have, or that their macros make."""
    files = [ROOT / "CMakeLists.txt",
             *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.is_file())]
    found = {name for path in files
             for name in re.findall(r"(?:muster|MUSTER)_\w+", path.read_text(encoding="latin-1"))}
    made = [*re.findall(r"X\(\d+, (\w+),", read("include/muster/error.h")), *options()]
    return found | {f"MUSTER_{name.upper()}" for name in made}


def options():
    header = re.sub(r"/\*.*?\*/", "", read("include/muster/options.h"), flags=re.S)
    fields = re.search(r"struct muster_options \{(.*?)\}", header, re.S)[1]
    return [name for name in re.findall(r"(\w+);", fields) if not name.startswith("reserved")]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("page", PAGES)
def test_paths_exist(page):
    paths = re.findall(r"`([\w.]+)(/[\w./-]*)[` ]", prose(page))
    assert not [folder + rest for folder, rest in paths
                if folder in FOLDERS and not (ROOT / (folder + rest)).exists()]


@pytest.mark.parametrize("page", PAGES)
def test_names_exist(page, names):
    used = set(re.findall(r"(?<![\w/])(?:muster|MUSTER)_\w*[^\W_]\b", read(page)))
    assert not used - names
    assert not {name for name in re.findall(r"\bmuster\.([A-Z][a-z]\w+)\b(?!/)", read(page))
                if not hasattr(muster, name)}


def test_the_readme_lists_every_page():
    assert not [page for page in PAGES[1:] if f"]({page})" not in read("README.md")]


def test_the_c_reference_maps_every_header():
    assert not [path.name for path in ROOT.glob("include/muster/*.h")
                if f"](../include/muster/{path.name})" not in read("docs/c.md")]


def test_configuration_has_every_option_and_no_other():
    rows = re.findall(r"^\| (`[a-z].*?) \|", read("docs/configuration.md"), re.M)
    assert sorted(re.findall(r"\w+", " ".join(rows))) == sorted(options())


@pytest.mark.parametrize("command, pages", [
    ("run", ["launching"]), ("plan", ["planning", "launching"]), ("store serve", ["launching"]),
    ("status", ["inspecting"]), ("call", ["inspecting"]), ("graph", ["inspecting"])])
def test_every_flag_is_described(command, pages):
    program = os.path.join(os.environ["MUSTER_BIN"], "muster")
    usage = subprocess.check_output([program, *command.split(), "--help"], text=True)
    described = re.findall(FLAG, " ".join(read(f"docs/{page}.md") for page in pages))
    assert not set(re.findall(FLAG, usage)) - set(described)


@pytest.mark.parametrize("kind", [muster.Agent, muster.Future, muster.Reference, muster.Store])
def test_the_python_reference_has_every_member(kind):
    assert not {name for name in vars(kind) if name[0] != "_"} - words_in_code("docs/python.md")


def test_the_architecture_draws_every_layer():
    layers = [f"rpc/{path.name}" for path in ROOT.glob("rpc/*") if path.is_dir()]
    diagrams = "".join(block.text for block in blocks("docs/architecture.md"))
    assert not [layer for layer in layers if layer not in diagrams]
