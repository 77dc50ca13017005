"""What the door serves, and the codes that it answers with."""

import importlib
import struct
import unittest
from typing import Any

from harness import BEARER, MIB, SERVING, Case, Code, counter, health, worker

descriptors: Any = importlib.import_module("google.protobuf.descriptor_pb2")
CALL = "/muster.v1.Worker/Call"


class Calls(Case):
    def test_bodies_and_tensors_travel_both_ways(self) -> None:
        _, client = self.start()
        for body in b"", b"a\0b", bytes(range(256)) * (20 * MIB // 256):
            self.assertTrue(client.call("echo", body).body == body)
        matrix = worker.Tensor(data=struct.pack("6f", *range(6)), dtype="FLOAT32", shape=[2, 3])
        tensors = [matrix, worker.Tensor(), worker.Tensor(data=b"12", dtype=0x20801)]
        self.assertEqual(list(client.call("echo", tensors=tensors).tensors), tensors)
        self.assertEqual(list(client.call("sum", tensors=[matrix]).tensors),
                         [worker.Tensor(data=struct.pack("d", 15), dtype="FLOAT64")])

    def test_a_request_is_known_to_be_from_outside_wherever_it_runs(self) -> None:
        _, _, client = self.start_pair()
        self.assertRegex(client.call("describe").body, b"^worker0 worker0 outside")
        self.assertRegex(client.call("describe", worker="worker1").body,
                         b"^worker1 worker0 outside")
        self.assertRegex(client.call("relay", b"muster.describe").body, b"^worker0 worker0 inside")
        for name in "worker0", "worker1":
            self.fails(Code.PERMISSION_DENIED, "for the job alone",
                       lambda: client.call("muster.describe", worker=name))
            self.fails(Code.PERMISSION_DENIED, "for the job alone",
                       lambda: client.call("muster.collective", worker=name))
            for function in "hold", "drop", "fail", "confirm", "wait", "fetch":
                self.fails(Code.PERMISSION_DENIED, "for the job alone",
                           lambda: client.call("muster.reference." + function, worker=name))
        self.fails(Code.NOT_FOUND, '"worker7"', lambda: client.call("echo", worker="worker7"))

    def test_a_typed_service_is_served_on_any_worker(self) -> None:
        _, _, client = self.start_pair()
        self.assertEqual(client.add(2), counter.Total(value=2, worker="worker0"))
        self.assertEqual(client.add(3).value, 5)
        routed = self.connect(client.port, BEARER + (("muster-worker", "worker1"),))
        self.assertEqual(routed.add(7), counter.Total(value=7, worker="worker1"))
        self.fails(Code.OUT_OF_RANGE, "the amount is negative", lambda: routed.add(-1))
        self.fails(Code.INVALID_ARGUMENT, "door.Amount",
                   lambda: client.raw("/door.Counter/Add", b"\xff"))
        self.fails(Code.UNIMPLEMENTED, "/no.Such/Thing", lambda: client.raw("/no.Such/Thing", b""))

    def test_a_failure_says_whether_the_function_may_have_run(self) -> None:
        _, client = self.start()
        self.assertEqual(
            self.fails(Code.UNIMPLEMENTED, 'did you mean "echo"', lambda: client.call("ecko")),
            {"muster-delivery": "not-sent", "muster-status": "NO_FUNCTION"})
        self.assertEqual(
            self.fails(Code.UNKNOWN, "too cold", lambda: client.call("fail", b"too cold")),
            {"muster-delivery": "may-have-run", "muster-status": "HANDLER_FAILED",
             "muster-code": "1"})
        self.assertEqual(client.start("fail", "€".encode() * 5000).details(), "€" * 682)

    def test_bad_requests_are_refused_and_the_door_goes_on(self) -> None:
        _, client = self.start(grpc_max_message_size=2 * MIB, max_message_size=MIB)
        self.fails(Code.INTERNAL, "cannot be parsed", lambda: client.raw(CALL, b"\x0a\x7fshort"))
        self.fails(Code.INTERNAL, "no request",
                   lambda: client.channel.stream_unary(CALL)(iter(()), **client.options))
        self.fails(Code.INVALID_ARGUMENT, "function", lambda: client.call(""))
        for phrase, shape in ("shape and dtype make 24", [2, 3]), ("65 dimensions", [1] * 65):
            tensor = worker.Tensor(data=bytes(4), dtype="FLOAT32", shape=shape)
            self.fails(Code.INVALID_ARGUMENT, phrase, lambda: client.call("echo", tensors=[tensor]))
        for phrase, size in ("MUSTER_MAX_MESSAGE_SIZE", MIB + 1), (str(2 * MIB), 3 * MIB):
            self.fails(Code.RESOURCE_EXHAUSTED, phrase, lambda: client.call("echo", bytes(size)))
        self.fails(Code.RESOURCE_EXHAUSTED, "too many fields",
                   lambda: client.raw(CALL, b"\x1a\x00" * 900_000))
        self.fails(Code.INTERNAL, "NUL", lambda: client.call("echo\0more"))
        self.assertEqual(client.call("echo", b"still").body, b"still")

    def test_a_typed_request_may_not_unpack_to_many_times_its_size(self) -> None:
        _, _, client = self.start_pair()
        routed = self.connect(client.port, BEARER + (("muster-worker", "worker1"),))
        routed.raw("/door.Counter/Add", b"\x12\x00" * 10_000)
        trailers = self.fails(Code.RESOURCE_EXHAUSTED, "door.Amount has too many fields",
                              lambda: routed.raw("/door.Counter/Add", b"\x12\x00" * 600_000))
        self.assertEqual(trailers["muster-delivery"], "not-sent")

    def test_the_handler_sees_the_deadline(self) -> None:
        _, back, client = self.start_pair(call_timeout=1000)
        for timeout, limit in (5000, 5000), (None, 1000):
            left = client.call("describe", worker="worker1", timeout=timeout).body.split()[-1]
            self.assertAlmostEqual(float(left), limit, delta=limit / 10)
        # On a slow machine the call may not get there in time, or be read so late that the end of
        # the client's deadline looks like an early cancel.
        verdicts: list[str] = []
        for attempt in range(8):
            self.fails(Code.DEADLINE_EXCEEDED, "",
                       lambda: client.call("hold", worker="worker1", timeout=0.2 * 2**attempt))
            while len(verdicts) < back.output.count("held"):
                verdicts.append(back.expect(r"^cancelled (\w+)"))
            if "TIMED_OUT" in verdicts:
                break
        self.assertIn("TIMED_OUT", verdicts)

    def test_the_handler_sees_a_cancel(self) -> None:
        front, back, client = self.start_pair()
        for name, process in ("worker0", front), ("worker1", back):
            call = client.start("hold", worker=name)
            process.expect("^held")
            call.cancel()
            self.assertEqual(call.code(), Code.CANCELLED)
            self.assertEqual(process.expect(r"^cancelled (\w+)"), "CANCELLED")

    def test_calls_in_progress_are_bounded(self) -> None:
        process, client = self.start()
        calls = []
        for _ in range(8):
            sender = self.connect(client.port)
            calls += [sender.start("hold", timeout=500) for _ in range(128)]
        for _ in calls:
            process.expect("^held")
        trailers = self.fails(Code.RESOURCE_EXHAUSTED, "many calls", lambda: client.call("echo"))
        self.assertEqual(trailers["muster-delivery"], "not-sent")
        process.tell("release")
        self.assertEqual({call.code() for call in calls}, {Code.OK})

    def test_bytes_in_progress_are_bounded(self) -> None:
        process, client = self.start(grpc_max_message_size=16 * MIB)
        body = bytes(15 * MIB)
        calls = []
        for _ in range(4):
            calls.append(client.start("hold", body))
            process.expect("^held")
        self.fails(Code.RESOURCE_EXHAUSTED, "bytes of calls", lambda: client.call("echo", body))
        client.call("release")
        self.assertEqual({len(call.result().body) for call in calls}, {len(body)})

    def test_health_knows_the_services(self) -> None:
        _, client = self.start()
        for service in "", "muster.v1.Worker", "door.Counter":
            self.assertEqual(client.check(service), SERVING)
        self.fails(Code.NOT_FOUND, "no such service", lambda: client.check("door.Count"))
        self.assertEqual(next(client.watch("door.Count")).status,
                         health.HealthCheckResponse.SERVICE_UNKNOWN)

    def test_reflection_describes_every_service_in_both_versions(self) -> None:
        _, client = self.start()
        for version in "v1", "v1alpha":
            listing, typed, own, missing = client.reflect(
                {"list_services": ""}, {"file_containing_symbol": "door.Counter.Add"},
                {"file_by_filename": "muster/v1/worker.proto"},
                {"file_containing_symbol": "door.Nothing"}, version=version)
            self.assertCountEqual(
                [service.name for service in listing.list_services_response.service],
                ["muster.v1.Worker", "door.Counter", "grpc.health.v1.Health",
                 "grpc.reflection.v1.ServerReflection"])
            files = [descriptors.FileDescriptorProto.FromString(packed) for answer in (typed, own)
                     for packed in answer.file_descriptor_response.file_descriptor_proto]
            self.assertEqual(
                [file.name for file in files],
                ["counter.proto", "google/protobuf/empty.proto", "muster/v1/worker.proto"])
            self.assertEqual(files[2].service[0].method[0].name, "Call")
            self.assertEqual(missing.error_response.error_code, Code.NOT_FOUND.value[0])


if __name__ == "__main__":
    unittest.main()
