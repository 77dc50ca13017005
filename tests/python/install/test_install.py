"""What pip makes of the sources, in a virtual environment outside the checkout.

One compilation serves all: the sdist becomes a git repository, pip installs from its URL, and the
wheel that pip then keeps is installed again.
"""
import base64
import csv
import hashlib
import os
import signal
import socket
import subprocess
import sys
import tarfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BUILT = Path(os.environ["MUSTER_BIN"])
MODULES = [name for name in ("grpc", "redis") if (BUILT / f"../lib/muster-{name}.so").exists()]
ENVIRONMENT = {name: value for name, value in os.environ.items()
               if not name.startswith(("PYTHON", "PIP_", "GIT_", "LD_LIBRARY_PATH"))}
ENVIRONMENT.update(PIP_NO_INDEX="1", PIP_DISABLE_PIP_VERSION_CHECK="1", PIP_CONFIG_FILE=os.devnull,
                   GIT_CONFIG_GLOBAL=os.devnull)

WORKER = """
import operator, os
from muster import rpc
rank = int(os.environ["MUSTER_RANK"])
rpc.init_rpc(f"w{rank}", rank=rank, world_size=2)
print(rpc.rpc_sync(f"w{1 - rank}", operator.add, (40, 2)))
rpc.shutdown()
"""


def run(*words, status=0, cwd="/", **variables):
    done = subprocess.run(words, cwd=cwd, env=ENVIRONMENT | variables, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == status, done.stdout
    return done.stdout


@contextmanager
def running(*words):
    with subprocess.Popen(words, cwd="/", env=ENVIRONMENT, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_a_job_runs(muster, python, **variables):
    output = run(muster, "run", "-n", "2", "--", python, "-c", WORKER, **variables)
    assert output.splitlines().count("42") == 2, output


class Site:
    def __init__(self, folder):
        build = f"import muster_backend; print(muster_backend.build_sdist({str(folder)!r}))"
        sdist = run(sys.executable, "-Bc", build, cwd=ROOT, PYTHONPATH="python/packaging").strip()
        with tarfile.open(folder / sdist) as archive:
            archive.extractall(folder)
        self.sources = folder / sdist.removesuffix(".tar.gz")
        git = ["git", "-C", self.sources, "-c", "user.name=Test", "-c", "user.email=test@localhost"]
        for command in "init", "add .", "commit -m Sources":
            run(*git, *command.split())

        self.prefix = folder / "a venv"
        run(sys.executable, "-m", "venv", self.prefix)
        self.python, self.muster = self.prefix / "bin/python", self.prefix / "bin/muster"
        self.bare = self.contents()
        self.pip("install", "--cache-dir", folder / "cache",
                 f"git+{self.sources.as_uri()}@{run(*git, 'rev-parse', 'HEAD').strip()}")
        [self.wheel] = (folder / "cache").rglob("*.whl")

    def pip(self, *words, **options):
        return run(self.python, "-m", "pip", *words, **options)

    def contents(self):
        return set(self.prefix.rglob("*"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


def test_a_git_url_brings_the_package_and_the_command(site):
    assert_a_job_runs(site.muster, site.python)


def test_everything_has_one_version(site):
    version = run(BUILT / "muster", "--version").split()[1]
    assert run(site.muster, "--version").split()[1] == version
    ask = "import muster, importlib.metadata as m; print(muster.__version__, m.version('muster'))"
    assert run(site.python, "-c", ask).split() == [version, version]
    assert site.wheel.name.startswith(f"muster-{version}-cp311-abi3-linux_")
    assert f"\nVersion: {version}\n" in (site.sources / "PKG-INFO").read_text()


def test_the_wheel_has_the_types_and_a_true_record(site):
    with zipfile.ZipFile(site.wheel) as wheel:
        names = set(wheel.namelist())
        [record] = (name for name in names if name.endswith(".dist-info/RECORD"))
        rows = {name: rest for name, *rest in csv.reader(wheel.read(record).decode().splitlines())}
        assert {"muster/py.typed", "muster/_native.pyi"} <= names == set(rows)
        for name in names - {record}:
            content = wheel.read(name)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode()
            assert rows[name] == [f"sha256={digest.rstrip('=')}", str(len(content))]


def test_the_command_is_the_c_program_and_passes_signals_on(site, tmp_path):
    assert site.muster.read_bytes().startswith(b"\x7fELF")
    (tmp_path / "muster").symlink_to(site.muster)  # as pipx does
    worker = ("import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]); "
              "print('ready', flush=True); signal.sigwait([signal.SIGUSR1])")
    with running(tmp_path / "muster", "run", "-n", "1", "--", site.python, "-c", worker) as job:
        assert job.stdout.readline() == b"ready\n"
        job.send_signal(signal.SIGUSR1)
        assert job.wait() == 0


@pytest.mark.skipif("grpc" not in MODULES, reason="this build has no gRPC module")
def test_the_package_and_the_command_find_the_grpc_module(site):
    assert_a_job_runs(site.muster, site.python, MUSTER_TRANSPORT="grpc")
    with running(site.muster, "store", "serve", "--listen", "grpc://127.0.0.1:0") as store:
        assert store.stdout.readline().startswith(b"grpc://127.0.0.1:")


@pytest.mark.skipif("redis" not in MODULES, reason="this build has no Redis module")
def test_the_package_finds_the_redis_module(site):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        url = f"redis://127.0.0.1:{server.getsockname()[1]}"
        join = f"import muster; muster.Agent(store={url!r}, rank=0, world_size=1).join()"
        with running(site.python, "-c", join):
            with server.accept()[0] as connection:
                assert connection.recv(1) == b"*"


def test_the_wheel_works_from_a_target_folder(site, tmp_path):
    site.pip("install", "--target", tmp_path, site.wheel)
    assert_a_job_runs(tmp_path / "bin/muster", sys.executable, PYTHONPATH=str(tmp_path))


def test_uninstalling_leaves_nothing_and_the_wheel_brings_all_back(site):
    site.pip("uninstall", "--yes", "muster")
    assert site.contents() == site.bare
    site.pip("install", site.wheel)
    assert_a_job_runs(site.muster, site.python)


def libraries_without(absent, folder):
    """Settings under which pkg-config finds all but one."""
    for path in run("pkg-config", "--variable", "pc_path", "pkg-config").strip().split(":"):
        for file in Path(path).glob("*.pc"):
            if file.stem != absent and not (folder / file.name).exists():
                (folder / file.name).write_bytes(file.read_bytes())
    return {"PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_PATH": ""}


def test_a_missing_library_is_named_with_its_package(site, tmp_path):
    output = site.pip("wheel", "--wheel-dir", tmp_path, site.sources, status=1,
                      **libraries_without("libsodium", tmp_path))
    assert "Muster needs libsodium" in output and "libsodium-dev" in output


def test_auto_leaves_out_a_module_whose_library_is_missing(tmp_path):
    output = run("cmake", "-S", ROOT, "-B", tmp_path / "build", "-DMUSTER_WHEEL=ON",
                 "-DMUSTER_BUILD_TESTS=OFF", "-DMUSTER_BUILD_EXAMPLES=OFF",
                 "-DMUSTER_WITH_GRPC=AUTO", "-DMUSTER_WITH_REDIS=AUTO",
                 "-DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON",
                 **libraries_without("hiredis", tmp_path))
    assert "MUSTER_WITH_GRPC is off" in output and "MUSTER_WITH_REDIS is off" in output
