"""Who is let in."""

import contextlib
import os
import resource
import socket
import unittest
from pathlib import Path
from typing import Any

from harness import BEARER, MIB, SCRATCH, SERVING, TOKEN, WORKER, Case, Client, Code, grpc

FILES = Path(os.environ["CERTIFICATES"])
DOOR_TLS = {"grpc_certificate": FILES / "worker.pem", "grpc_key": FILES / "worker.key"}


def tls(name: str = "") -> Any:
    files = ["authority.pem"] + ([f"{name}.key", f"{name}.pem"] if name else [])
    return grpc.ssl_channel_credentials(*((FILES / file).read_bytes() for file in files))


class Entry(Case):
    def assert_served(self, client: Client) -> None:
        self.assertEqual(client.call("echo", b"hello").body, b"hello")
        self.assertEqual(client.add(0).worker, "worker0")
        self.assertEqual(client.check("door.Counter"), SERVING)
        self.assertEqual(next(client.watch()).status, SERVING)
        self.assertTrue(client.reflect({"list_services": ""})[0].list_services_response.service)

    def assert_turned_away(self, client: Client, phrase: str) -> None:
        for call in (lambda: client.call("echo", bytes(8 * MIB)), lambda: client.add(1),
                     lambda: client.raw("/no.Such/Thing", b""), lambda: next(client.watch()),
                     lambda: client.reflect({"list_services": ""})):
            trailers = self.fails(Code.UNAUTHENTICATED, phrase, call)
            self.assertEqual(trailers["muster-delivery"], "not-sent")

    def test_only_the_token_opens_the_door(self) -> None:
        _, client = self.start(token="the-job's")
        self.assert_served(self.connect(client.port, [("authorization", f"bearer {TOKEN}")]))
        self.assert_turned_away(self.connect(client.port, ()), "authorization: Bearer")
        for wrong in TOKEN[:-1], TOKEN + "x", "the-job's":
            stranger = self.connect(client.port, [("authorization", f"Bearer {wrong}")])
            self.assert_turned_away(stranger, "token is not")
            self.fails(Code.UNAUTHENTICATED, "token is not", stranger.check)

    def test_a_probe_without_credentials_learns_only_whether_the_worker_serves(self) -> None:
        _, client = self.start()
        probe = self.connect(client.port, ())
        self.assertEqual([probe.check(), probe.check("no.Such")], [SERVING, SERVING])

    def test_the_door_recovers_from_strangers_who_took_every_descriptor(self) -> None:
        process, client = self.start()
        call = client.start("hold", b"kept")
        process.expect("^held")
        descriptors = Path(f"/proc/{process.child.pid}/fd")
        limit = max(int(path.name) for path in descriptors.iterdir()) + 10
        resource.prlimit(process.child.pid, resource.RLIMIT_NOFILE, (limit, limit))
        with contextlib.ExitStack() as strangers:
            for _ in range(limit):
                strangers.enter_context(socket.create_connection(("127.0.0.1", int(client.port))))
            while len(list(descriptors.iterdir())) < limit - 4:  # it may hold a few briefly
                self.assertEqual(client.check(), SERVING)
        latecomer = self.connect(client.port)
        latecomer.options["wait_for_ready"] = True
        latecomer.call("release")
        self.assertEqual(call.result().body, b"kept")

    def test_under_tls_the_token_is_still_needed_and_plain_text_is_not_served(self) -> None:
        _, plain = self.start(**DOOR_TLS)
        self.assert_served(self.connect(plain.port, BEARER, tls()))
        self.assert_turned_away(self.connect(plain.port, (), tls()), "Bearer")
        self.assert_turned_away(self.connect(plain.port, (), tls("worker")), "Bearer")
        self.fails(Code.UNAVAILABLE, "", plain.check)

    def test_a_client_certificate_opens_the_door_if_its_authority_is_the_doors(self) -> None:
        _, plain = self.start(grpc_token="", grpc_authority=FILES / "callers.pem", **DOOR_TLS)
        self.assert_served(self.connect(plain.port, (), tls("caller")))
        self.assert_turned_away(self.connect(plain.port, BEARER, tls()), "only client certificates")
        code = self.connect(plain.port, (), tls("worker")).start("echo").code()
        self.assertIn(code, (Code.UNAVAILABLE, Code.UNAUTHENTICATED))

    def test_with_both_configured_either_is_enough(self) -> None:
        _, plain = self.start(grpc_authority=FILES / "callers.pem", **DOOR_TLS)
        self.assert_served(self.connect(plain.port, (), tls("caller")))
        self.assert_served(self.connect(plain.port, BEARER, tls()))

    def test_the_door_is_open_to_all_only_if_authentication_is_off(self) -> None:
        self.spawn([WORKER], 1, grpc_token="").expect("^failed.*no way to authenticate")
        _, client = self.start(grpc_token="", grpc_auth="off")
        self.assert_served(self.connect(client.port, ()))

    def test_the_jobs_token_cannot_be_the_doors(self) -> None:
        file = SCRATCH / "token"
        file.write_text(f"{TOKEN}\n")
        self.spawn([WORKER], 1, token=TOKEN).expect("^failed.*is the job's token")
        self.spawn([WORKER], 1, token="", token_file=file).expect("^failed.*is the job's token")

    def test_the_doors_token_does_not_open_the_store(self) -> None:
        intruder = self.spawn([WORKER], 1, store=self.start_store(), elastic="on", token=TOKEN,
                              grpc_listen="", grpc_token="")
        intruder.expect("^failed.*token")


if __name__ == "__main__":
    unittest.main()
