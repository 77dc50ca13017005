"""The manual's sh and cmake blocks. test_text.py checks the MUSTER_ names in them."""
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from manual import PAGES, ROOT, blocks, read

BUILD = Path(os.environ["BUILD"])

# A block is known by its page and a piece of its text. One that runs is given commands to follow
# it, and something that must be printed. It must stay on loopback, and install nothing.
RUN = {
    ("CONTRIBUTING.md", "simulate"): ("", ""),
    ("docs/grpc.md", "MUSTER_TRANSPORT"): ("", "worker3"),
    ("docs/grpc.md", "openssl req"): ("", "worker3"),
    ("docs/tutorial.md", "export PATH"): (
        'test "$(command -v muster)" = "$PWD/build/bin/muster"\n'
        'ls "$CPATH/muster/job.h" "$PYTHONPATH/muster" "$LIBRARY_PATH/libmuster.so"', "job.h"),
}
WRAPPER = ("docs/planning.md", "# with-mps")

# Those that are never run, by what they would need.
CHECKED = {
    "a build, or to install": [
        ("README.md", "examples/run"), ("CONTRIBUTING.md", ".ci/run"),
        ("docs/installing.md", "cmake --install"), ("docs/installing.md", "pkg-config"),
        ("docs/installing.md", "cpack"), ("docs/installing.md", "pip wheel"),
        ("docs/testing.md", "update_records")],
    "a long time": [
        ("docs/examples.md", "parameter_server"), ("docs/examples.md", "allreduce_training"),
        ("docs/examples.md", "actors"), ("docs/performance.md", "bench/run --only"),
        ("docs/pytorch.md", "TORCH_BIN"), ("docs/testing.md", "--seeds")],
    "other hosts, or a cluster": [
        ("docs/launchers.md", "torchrun"), ("docs/launchers.md", "mpirun"),
        ("docs/launchers.md", "srun"), ("docs/launching.md", "node1"),
        ("docs/redis.md", "redis://"), ("docs/tutorial.md", "node1")],
    "GPUs": [("docs/launching.md", "./serve"), ("docs/planning.md", "mps-control")],
    "a fixed port, or a live job": [
        ("docs/grpc.md", "grpcurl"), ("docs/launching.md", "store serve"),
        ("docs/inspecting.md", "muster call"), ("docs/inspecting.md", "muster graph")],
}

# The projects that tests/install builds, and what they have in place of the reader's own names.
PROJECTS = {
    ("docs/installing.md", "find_package"): ("examples/typed_service", {"program": "greeter"}),
    ("docs/installing.md", "FetchContent"): (
        "tests/install/fetched", {"program": "shared", "file:///path/to/muster": "${REPOSITORY}"}),
    ("docs/services.md", "muster_protobuf"): ("examples/typed_service", {}),
}

LISTED = {"sh": [*RUN, WRAPPER, *(key for keys in CHECKED.values() for key in keys)],
          "cmake": list(PROJECTS)}

# Programs that are the system's or the reader's.
FOREIGN = {"$new", "cc", "cmake", "cpack", "dot", "exec", "export", "grpcurl", "mpirun",
           "nvidia-cuda-mps-control", "pip", "srun", "sudo", "torchrun",
           "./client", "./train", "./with-mps"}


def texts(page, language):
    return [block.text for block in blocks(page) if block.language == language]


def find(key, language="sh"):
    page, piece = key
    found = [text for text in texts(page, language) if piece in text]
    assert len(found) == 1, f"{len(found)} blocks of {page} have {piece}"
    return found[0]


def commands(script):
    """Gives the words of each command, less the assignments before it."""
    script = re.sub(r'\$\((?:"[^"]*"|[^()])*\)', "", script.replace("\\\n", ""))
    for line in re.split(r"\n| \| ", script):
        words = shlex.split(line, comments=True)
        while words and re.match(r"\w+=", words[0]):
            del words[0]
        if words:
            yield words


def flags(words):
    return {word for word in words if re.fullmatch(r"--?[A-Za-z][a-z-]*", word)}


def check_command(program, *words):
    if program == "muster":
        own = words[:words.index("--")] if "--" in words else words
        subcommand = own[:2 if own[0] == "store" else 1]
        usage = subprocess.check_output([BUILD / "bin/muster", *subcommand, "--help"], text=True)
        assert not flags(own) - flags(re.findall(r"[\w-]+", usage))
        if own != words:
            check_command(*words[len(own) + 1:])
    elif program in FOREIGN:
        if "muster" in words and program == "mpirun":
            check_command(*words[words.index("muster"):])
    else:
        path = ROOT / program if "/" in program else BUILD / "bin" / program
        if program.startswith("build/"):
            path = BUILD / program.removeprefix("build/")
        assert os.access(path, os.X_OK), f"{program} is no program"

        if program == "tests/run":  # Its flags are ctest's.
            return

        # Asking a script for --help could start a build.
        files = ROOT.glob("bench/harness/*.py") if program == "bench/run" else [path]
        content = b"".join(file.read_bytes() for file in files)
        assert not [flag for flag in flags(words) if flag.encode() not in content]


@pytest.mark.parametrize("language", LISTED)
def test_every_block_is_listed(language):
    listed = {(key[0], find(key, language)) for key in LISTED[language]}
    assert not {(page, text) for page in PAGES for text in texts(page, language)} - listed


@pytest.mark.parametrize("key", LISTED["sh"], ids=":".join)
def test_commands_parse_and_exist(key):
    subprocess.run(["sh", "-n"], input=find(key), text=True, check=True)
    for words in commands(find(key)):
        check_command(*words)


@pytest.mark.parametrize("key", RUN, ids=":".join)
def test_commands_run(key, tmp_path):
    if key[0] == "docs/grpc.md" and not any(BUILD.glob("lib/**/*muster*grpc*")):
        pytest.skip("the gRPC module is not built")
    (tmp_path / "include").symlink_to(ROOT / "include")
    (tmp_path / "build").symlink_to(BUILD)
    sequel, expected = RUN[key]
    done = subprocess.run(["sh", "-ec", find(key) + sequel], cwd=tmp_path, text=True,
                          env=dict(os.environ, PATH=f"{BUILD}/bin:{os.environ['PATH']}"),
                          stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0 and expected in done.stdout, done.stdout + done.stderr


def test_the_wrapper_turns_a_share_into_limits():
    lines = subprocess.check_output(["sh", "-ec", find(WRAPPER), "with-mps", "env"], text=True,
                                    env=dict(os.environ, MUSTER_GPU_SHARE="0.5")).splitlines()
    assert "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=50" in lines
    assert "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT=0=40000M" in lines


@pytest.mark.parametrize("key", PROJECTS, ids=":".join)
def test_cmake_is_part_of_a_project_that_is_built(key):
    folder, names = PROJECTS[key]
    text = find(key, "cmake")
    for shown, built in names.items():
        text = text.replace(shown, built)
    rest = map(str.strip, read(f"{folder}/CMakeLists.txt").splitlines())
    for line in text.splitlines():
        assert line.strip() in rest, f"{folder} lacks this, or has it earlier"
