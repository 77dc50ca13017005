"""The build backend (PEP 517): CMake builds and lays out a wheel's files, and this packs them.

pip downloads a packaged backend before each build, and the hosts of a cluster often reach no index.
This one needs the standard library alone. The frontend calls it in the root of the source tree.
"""
import base64
import csv
import hashlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

PROJECT: dict[str, Any] = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
VERSION: str = re.findall(r"^project\(muster VERSION (\S+)",
                          Path("CMakeLists.txt").read_text("utf-8"), re.MULTILINE)[0]
STEM = f"{PROJECT['name']}-{VERSION}"
TAG = "cp311-abi3-" + re.sub(r"\W", "_", sysconfig.get_platform())

SOURCES = ("CMakeLists.txt", "CONTRIBUTING.md", "README.md", "pyproject.toml", "bench", "cli",
           "cmake", "docs", "examples", "include", "proto", "python", "rpc", "store", "tests")


def _metadata() -> str:
    fields = [("Metadata-Version", "2.1"), ("Name", PROJECT["name"]), ("Version", VERSION),
              ("Summary", PROJECT["description"]), ("Requires-Python", PROJECT["requires-python"]),
              *(("Classifier", classifier) for classifier in PROJECT["classifiers"]),
              ("Description-Content-Type", "text/markdown")]
    heading = "".join(f"{name}: {value}\n" for name, value in fields)
    return heading + "\n" + Path(PROJECT["readme"]).read_text("utf-8")


def _cmake(*words: str) -> None:
    if not shutil.which("cmake"):
        sys.exit("Building Muster needs CMake 3.21 or later (Debian: cmake), which is not on PATH.")
    if subprocess.run(["cmake", *words]).returncode:
        sys.exit("Muster was not built; CMake gives the cause above. On Debian, "
                 "`cmake/install-dependencies build` installs all that a build needs.")


def _lay_out(tree: Path) -> None:
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory(prefix="muster-build-") as build:
        _cmake("-S", ".", "-B", build, "-DMUSTER_WHEEL=ON", "-DMUSTER_INSTALL=OFF",
               "-DMUSTER_BUILD_TESTS=OFF", "-DMUSTER_BUILD_EXAMPLES=OFF", "-DMUSTER_WITH_GRPC=AUTO",
               "-DMUSTER_WITH_REDIS=AUTO", f"-DPython3_EXECUTABLE={sys.executable}",
               # The default build's code, less the debugging data that would be stripped.
               "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_FLAGS_RELEASE=-O2 -DNDEBUG",
               *shlex.split(os.environ.get("CMAKE_ARGS", "")))
        _cmake("--build", build, "--parallel", jobs)
        _cmake("--install", build, "--prefix", str(tree), "--strip")


def _files(path: Path) -> list[Path]:
    return [file for file in (path, *sorted(path.rglob("*")))
            if file.is_file() and "__pycache__" not in file.parts]


def _pack(tree: Path, wheel: Path) -> None:
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(wheel, "w") as archive:
        def add(name: str, content: bytes, executable: bool = False) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if executable else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)

        for file in sorted(_files(tree), key=lambda file: file.parent.suffix == ".dist-info"):
            name, content = str(file.relative_to(tree)), file.read_bytes()
            add(name, content, bool(file.stat().st_mode & 0o100))
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            rows.writerow([name, f"sha256={digest.decode()}", len(content)])
        rows.writerow([f"{STEM}.dist-info/RECORD", "", ""])
        add(f"{STEM}.dist-info/RECORD", record.getvalue().encode())


def prepare_metadata_for_build_wheel(metadata_directory: str,
                                     config_settings: object = None) -> str:
    folder = Path(metadata_directory, f"{STEM}.dist-info")
    folder.mkdir(exist_ok=True)
    (folder / "METADATA").write_text(_metadata(), "utf-8")
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: muster_backend\nRoot-Is-Purelib: false\nTag: {TAG}\n")
    return folder.name


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    wheel = Path(wheel_directory, f"{STEM}-{TAG}.whl")
    with tempfile.TemporaryDirectory(prefix="muster-wheel-") as tree:
        _lay_out(Path(tree))
        prepare_metadata_for_build_wheel(tree)
        _pack(Path(tree), wheel)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    sdist = Path(sdist_directory, f"{STEM}.tar.gz")
    with tarfile.open(sdist, "w:gz", format=tarfile.PAX_FORMAT) as archive:
        def add(name: object, content: bytes, executable: bool = False) -> None:
            entry = tarfile.TarInfo(f"{STEM}/{name}")
            entry.size, entry.mode = len(content), 0o755 if executable else 0o644
            entry.mtime = int(Path("CMakeLists.txt").stat().st_mtime)
            archive.addfile(entry, io.BytesIO(content))

        add("PKG-INFO", _metadata().encode())
        for source in SOURCES:
            for file in _files(Path(source)):
                add(file, file.read_bytes(), bool(file.stat().st_mode & 0o100))
    return sdist.name
