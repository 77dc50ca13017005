"""Workers in processes of their own, and the stubs that a user of Python would generate."""

import importlib
import os
import queue
import re
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path
from typing import Any, Callable

grpc: Any = importlib.import_module("grpc")
Code = grpc.StatusCode

PATIENCE = 50  # seconds after which a wait counts as a hang; under the default call timeout
TOKEN = "door-test-token"
BEARER = (("authorization", f"Bearer {TOKEN}"),)
MIB = 1 << 20
ROOT = Path(__file__).resolve().parents[2]
MUSTER = f"{os.environ['MUSTER_BIN']}/muster"
WORKER = os.environ["DOOR_WORKER"]

_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)
sys.path.append(str(SCRATCH))


def generate(schema: Path) -> tuple[Any, Any]:
    """Gives the modules of messages and of stubs."""
    protoc: Any = importlib.import_module("grpc_tools.protoc")
    assert protoc.main(["protoc", f"-I{schema.parent}", "-I/usr/include", f"--python_out={SCRATCH}",
                        f"--grpc_python_out={SCRATCH}", schema.name]) == 0
    importlib.invalidate_caches()
    return (importlib.import_module(f"{schema.stem}_pb2"),
            importlib.import_module(f"{schema.stem}_pb2_grpc"))


# Health and reflection come from gRPC's own files, so that ours are checked against them.
STANDARD = Path(os.environ["GRPC_PROTO_DIR"]) / "grpc"
health, health_stubs = generate(STANDARD / "health/v1/health.proto")
reflection, _ = generate(STANDARD / "reflection/v1/reflection.proto")
worker, worker_stubs = generate(ROOT / "proto/muster/v1/worker.proto")
counter, counter_stubs = generate(ROOT / "tests/door/counter.proto")
SERVING = health.HealthCheckResponse.SERVING
NOT_SERVING = health.HealthCheckResponse.NOT_SERVING


def environment(**options: object) -> dict[str, str]:
    """Options are spelled as in C, and one that is empty is unset."""
    options = {"grpc_listen": "127.0.0.1:0", "grpc_token": TOKEN, **options}
    merged = {**os.environ, **{f"MUSTER_{name.upper()}": str(options[name]) for name in options}}
    return {name: value for name, value in merged.items() if value}


class Process:
    def __init__(self, command: list[str], **options: object) -> None:
        self.child = subprocess.Popen(command, env=environment(**options), text=True,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                      stderr=subprocess.STDOUT)
        self.lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.output = ""
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def _read(self) -> None:
        assert self.child.stdout
        with self.child.stdout:
            for line in self.child.stdout:
                self.output += line
                self.lines.put(line)
        self.lines.put("")

    def expect(self, pattern: str) -> str:
        """Reads on to a line that matches, and gives its last group."""
        while line := self.lines.get(timeout=PATIENCE):
            if match := re.search(pattern, line):
                return match[match.lastindex or 0]
        raise AssertionError(f"no {pattern!r} in:\n{self.output}")

    def tell(self, commands: str) -> None:
        assert self.child.stdin
        print(commands, file=self.child.stdin, flush=True)

    def finish(self) -> int:
        assert self.child.stdin
        self.child.stdin.close()
        try:
            return self.child.wait(PATIENCE)
        finally:
            self.child.kill()
            self.reader.join()


class Client:
    def __init__(self, port: str, metadata: Any, tls: Any) -> None:
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1),
                   ("grpc.max_receive_message_length", -1)]
        self.port = port
        self.channel = (grpc.secure_channel(f"127.0.0.1:{port}", tls, options) if tls else
                        grpc.insecure_channel(f"127.0.0.1:{port}", options))
        self.options: dict[str, Any] = {"metadata": metadata, "timeout": PATIENCE}
        self.worker = worker_stubs.WorkerStub(self.channel)
        self.health = health_stubs.HealthStub(self.channel)
        self.counter = counter_stubs.CounterStub(self.channel)

    def start(self, function: str, body: bytes = b"", **fields: Any) -> Any:
        options = {**self.options, "timeout": fields.pop("timeout", PATIENCE)}
        request = worker.CallRequest(function=function, body=body, **fields)
        return self.worker.Call.future(request, **options)

    def call(self, function: str, body: bytes = b"", **fields: Any) -> Any:
        return self.start(function, body, **fields).result()

    def raw(self, path: str, request: bytes) -> Any:
        return self.channel.unary_unary(path)(request, **self.options)

    def add(self, value: int) -> Any:
        return self.counter.Add(counter.Amount(value=value), **self.options)

    def check(self, service: str = "") -> Any:
        return self.health.Check(health.HealthCheckRequest(service=service), **self.options).status

    def watch(self, service: str = "") -> Any:
        return self.health.Watch(health.HealthCheckRequest(service=service), **self.options)

    def reflect(self, *questions: dict[str, str], version: str = "v1") -> list[Any]:
        method = self.channel.stream_stream(
            f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
            reflection.ServerReflectionRequest.SerializeToString,
            reflection.ServerReflectionResponse.FromString)
        requests = [reflection.ServerReflectionRequest(**question) for question in questions]
        return list(method(iter(requests), **self.options))


class Case(unittest.TestCase):
    """Every process that a test starts must end well, which under a sanitizer says much."""

    def spawn(self, command: list[str], status: int, **options: object) -> Process:
        process = Process(command, **options)
        self.addCleanup(lambda: self.assertEqual(process.finish(), status, process.output))
        return process

    def connect(self, port: str, metadata: Any = BEARER, tls: Any = None) -> Client:
        client = Client(port, metadata, tls)
        self.addCleanup(client.channel.close)
        return client

    def start(self, **options: object) -> tuple[Process, Client]:
        process = self.spawn([WORKER], 0, **options)
        return process, self.connect(process.expect(r"^port (\d+)"))

    def start_store(self) -> str:
        store = Process([MUSTER, "store", "serve", "--listen", "tcp://127.0.0.1:0"])
        self.addCleanup(store.finish)
        self.addCleanup(store.child.terminate)
        return store.expect(r"tcp://[\d.:]+")

    def start_pair(self, **options: object) -> tuple[Process, Process, Client]:
        """Only the first has a door."""
        options.update(store=self.start_store(), world_size=2, store_host="no")
        back = self.spawn([WORKER], 0, rank=1, grpc_listen="", **options)
        front, client = self.start(rank=0, **options)
        back.expect("^port 0 ")
        return front, back, client

    def fails(self, code: Any, phrase: str, call: Callable[[], object]) -> dict[str, str]:
        """Gives the trailing metadata."""
        with self.assertRaises(grpc.RpcError) as caught:
            call()
        error: Any = caught.exception
        self.assertEqual(error.code(), code, error.details())
        self.assertIn(phrase, error.details())
        return dict(error.trailing_metadata() or ())
