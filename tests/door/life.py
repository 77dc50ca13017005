"""The door's port, and its part in shutdown."""

import socket
import unittest

from harness import MIB, MUSTER, NOT_SERVING, SERVING, WORKER, Case, Code


class Life(Case):
    def test_shutdown_waits_for_a_call_and_delivers_its_reply(self) -> None:
        front, back, client = self.start_pair()
        body = bytes(16 * MIB)
        call = client.start("hold", body, worker="worker1")
        back.expect("^held")
        front.tell("shutdown exit")
        back.tell("shutdown")
        self.assertEqual(client.check(), SERVING)
        client.call("release", worker="worker1")
        self.assertEqual(len(call.result().body), len(body))
        for process in front, back:
            self.assertEqual(process.expect("^shutdown (.*)"), "done")

    def test_a_call_that_is_never_answered_holds_up_shutdown(self) -> None:
        process, client = self.start(shutdown_timeout="100ms")
        call = client.start("hold")
        process.expect("^held")
        process.tell("shutdown")
        self.assertRegex(process.expect("^shutdown (.*)"), 'timed out.*"hold"')
        self.assertEqual(self.fails(Code.UNAVAILABLE, "", call.result)["muster-delivery"],
                         "may-have-run")

    def test_a_worker_that_has_ended_says_so_and_refuses_calls(self) -> None:
        for ending in "shutdown", "leave", "stop":
            process, client = self.start()
            watch = client.watch()
            self.assertEqual(next(watch).status, SERVING)
            process.tell(ending)
            self.assertEqual(next(watch).status, NOT_SERVING)
            self.assertEqual(client.check(), NOT_SERVING)
            self.assertEqual(next(client.watch()).status, NOT_SERVING)
            trailers = self.fails(Code.UNAVAILABLE, "shut down", lambda: client.call("echo"))
            self.assertEqual(trailers["muster-delivery"], "not-sent")
            self.assertEqual(process.expect(f"^{ending} (.*)"), "done")

    def test_a_leaving_worker_finishes_its_calls_and_takes_no_more(self) -> None:
        front, back, client = self.start_pair()
        call = client.start("hold", b"kept", worker="worker1")
        back.expect("^held")
        front.tell("leave")
        self.assertIn(NOT_SERVING, (news.status for news in client.watch()))
        self.fails(Code.UNAVAILABLE, "leaving", lambda: client.call("echo", worker="worker1"))
        back.tell("release")
        self.assertEqual(call.result().body, b"kept")
        self.assertEqual(front.expect("^leave (.*)"), "done")

    def test_freeing_the_agent_ends_the_calls_in_progress(self) -> None:
        process, client = self.start()
        call = client.start("hold")
        process.expect("^held")
        self.assertEqual(process.finish(), 0, process.output)
        self.assertEqual(call.code(), Code.UNAVAILABLE)

    def test_a_second_door_on_one_port_fails(self) -> None:
        _, client = self.start()
        second = self.spawn([WORKER], 1, grpc_listen=f"127.0.0.1:{client.port}")
        self.assertIn(f"127.0.0.1:{client.port}: the port is in use", second.expect("^failed.*"))
        self.assertEqual(client.check(), SERVING)

    def test_a_door_that_never_answered_is_closed_after_a_failed_join(self) -> None:
        process = self.spawn([WORKER], 1, store=self.start_store(), world_size=2, rank=1,
                             join_timeout="100ms")
        process.expect("^failed join")

    def launch(self, port: int) -> list[int]:
        launcher = self.spawn([MUSTER, "run", "-n", "3", "--", WORKER, "shutdown"], 0,
                              grpc_listen=f"127.0.0.1:{port}")
        self.assertEqual(launcher.finish(), 0, launcher.output)
        lines = [line.split() for line in launcher.output.splitlines() if line.startswith("port ")]
        return [int(words[1]) for words in sorted(lines, key=lambda words: words[-1])]

    def test_the_launcher_gives_a_fixed_port_to_its_first_worker_alone(self) -> None:
        with socket.socket() as reservation:  # bound but not listening, so the door may have it
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("127.0.0.1", 0))
            port = reservation.getsockname()[1]
            self.assertEqual(self.launch(port), [port, 0, 0])

    def test_with_port_zero_every_worker_has_a_door(self) -> None:
        self.assertEqual(len(set(self.launch(0)) - {0}), 3)


if __name__ == "__main__":
    unittest.main()
