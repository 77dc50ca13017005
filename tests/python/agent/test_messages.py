"""Bytes and tensors, between Python and C."""
import array

import numpy
import pytest

import muster
from muster import Message, Tensor


def described(agent, tensor):
    return agent.call("c", "describe", Message(tensors=[tensor])).body.decode()


def test_c_sees_the_type_and_the_shape(agent):
    assert described(agent, numpy.ones((2, 3), "f4").T) == "code 2, 32 bits, 24 bytes, shape 3 2"
    assert described(agent, numpy.array(1)) == "code 0, 64 bits, 8 bytes, shape"
    assert described(agent, array.array("H", [1, 2])) == "code 1, 16 bits, 4 bytes, shape 2"
    retyped = Tensor(bytes(4), "bfloat16", (2,))
    assert described(agent, retyped) == "code 4, 16 bits, 4 bytes, shape 2"


@pytest.mark.parametrize("target", [("c", "echo"), ("a", "mirror")])
def test_a_message_comes_back_as_it_went(agent, target):
    arrays = [numpy.arange(60_000).astype(kind).reshape(3, -1)[:, ::2]
              for kind in "?bBhHiIlLefdFD"] + [numpy.empty((0, 2)), numpy.array(1.5)]
    message = Message(bytearray(b"a\0b"), arrays)
    for reply in agent.call(*target, message), agent.call_async(*target, message).wait():
        assert reply.body == b"a\0b" and len(reply.tensors) == len(arrays)
        for tensor, sent in zip(reply.tensors, arrays):
            got = numpy.asarray(tensor)
            assert (tensor.dtype, tensor.shape) == (sent.dtype.name, sent.shape)
            assert got.dtype == sent.dtype and got.flags.writeable and numpy.array_equal(got, sent)


def test_c_calls_a_python_handler(agent):
    seen = []

    @agent.handler
    def double(request):
        seen.append(request)
        return Message(request.caller.encode(), [numpy.asarray(request.tensors[0]) * 2])

    reply = agent.call("c", "call_back", Message(b"double"))
    assert reply.body == b"c"
    assert numpy.asarray(reply.tensors[0]).tolist() == [[2, 4, 6], [8, 10, 12]]
    request, = seen
    assert request.body == b"from C" and not request.from_outside and not request.cancelled()
    assert [(tensor.dtype, memoryview(tensor).tolist()) for tensor in request.tensors[1:]] == [
        ("int32", [7, 8]), ("bytes", list(b"raw"))]
    assert agent.call("c", "call_back", Message(b"shout")).body == b"FROM C"


@pytest.mark.parametrize("function, code, text", [
    (b"refuse", 42, "HANDLER_FAILED: not today$"),
    (b"crash", 0, "HANDLER_FAILED: KeyError: 'oops'\nOn worker \"me\":\nTraceback"),
    (b"misanswer", 0, "TypeError: expected a muster.Message"),
    (b"add", 0, "NO_FUNCTION"),
])
def test_c_is_told_why_a_python_handler_failed(agent, function, code, text):
    with pytest.raises(muster.HandlerError, match=text) as caught:
        agent.call("c", "call_back", Message(function))
    assert caught.value.code == code


def test_references_cross_between_python_and_c(agent):
    theirs = agent.call_remote("c", "echo", Message(b"kept", [numpy.arange(3)]))
    theirs.wait()
    assert numpy.asarray(theirs.fetch_message().tensors[0]).tolist() == [0, 1, 2]
    assert agent.import_reference(theirs.export()) == theirs
    ours = agent.call_remote("a", "mirror", Message(b"four"))
    assert agent.call("c", "fetch", Message(ours.export())).body == b"four"
    assert ours.call("subject_size", Message()).body == b"4"
    not_a_message = agent.reference([])
    with pytest.raises(muster.HandlerError, match="not list"):
        agent.call("c", "fetch", Message(not_a_message.export()))


def test_what_a_c_worker_keeps_or_returns_is_never_unpickled(agent):
    bomb = Message(b"cbuiltins\nexit\n)R.")
    assert agent.call("c", "echo", bomb).body == bomb.body
    with pytest.raises(muster.NoFunctionError):
        agent.call_remote("c", "echo", bomb).fetch()
    assert agent.call_remote("a", "mirror", bomb).fetch().body == bomb.body


def test_python_and_c_share_a_collective(agent):
    theirs = agent.call_async("c", "all_reduce", Message(tensors=[numpy.arange(4.0)]))
    mine = numpy.ones(4)
    with agent.group("mixed", ["me", "c"]) as group:
        group.all_reduce(mine)
    assert mine.tolist() == [1, 2, 3, 4] and theirs.wait().body == b""


class OnlyDLPack:
    def __init__(self, source):
        self.__dlpack__ = source.__dlpack__


def test_a_tensor_shares_memory_through_dlpack():
    grid = numpy.arange(12.0).reshape(3, 4)
    assert numpy.shares_memory(numpy.from_dlpack(Tensor(OnlyDLPack(grid))), grid)
    assert numpy.array_equal(Tensor(OnlyDLPack(grid[1:, ::2])), grid[1:, ::2])
    Tensor(grid).__dlpack__()  # and nobody takes it


def test_a_tensor_refuses_what_it_cannot_stand_for():
    for source in [1], numpy.ones(2, ">f4"), numpy.array([None]), numpy.ones(1, "f4,f4"):
        with pytest.raises(TypeError):
            Tensor(source)
    for dtype, shape in ("float32", (3,)), ("float32", (-1, -2)), ("float3", (2,)):
        with pytest.raises(ValueError):
            Tensor(bytes(8), dtype, shape)
    assert memoryview(Tensor(b"fixed")).readonly
    with pytest.raises(BufferError):
        Tensor(b"fixed").__dlpack__()


def test_one_array_is_not_taken_for_a_list_of_its_rows():
    with pytest.raises(TypeError, match="list of tensors"):
        Message(b"", numpy.ones((2, 2)))


def test_torch_tensors_go_to_c_and_back(agent, torch):
    sent = [torch.arange(6.0).reshape(2, 3).T.bfloat16(), torch.ones(2, requires_grad=True),
            torch.tensor(True), torch.empty(0, 2), torch.tensor([1j]).conj()]
    assert described(agent, sent[0]) == "code 4, 16 bits, 12 bytes, shape 3 2"
    for tensor, original in zip(agent.call("c", "echo", Message(tensors=sent)).tensors, sent):
        copy = torch.from_dlpack(tensor)
        assert copy.dtype == original.dtype and torch.equal(copy, original)
