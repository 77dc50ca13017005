"""Arrays and tensors among pickled values."""
import gc
import pickle
import weakref

import numpy
import pytest

import muster
import served
from muster import _pickling
from workers import eventually

GRID = numpy.arange(24_000.0).reshape(40, 600)
ARRAYS = {
    "plain": GRID,
    "fortran": GRID.T,
    "strided": GRID[::3, ::-2],
    "strided row": GRID[0, ::2],
    "broadcast": numpy.broadcast_to(numpy.int16(3), (500, 4)),
    "read-only": numpy.frombuffer(bytes(range(250)) * 8, "u2"),
    "empty": numpy.empty((3, 0, 2), "f4"),
    "0-d": numpy.array(2.5),
    "bool": GRID > 5,
    "big-endian": GRID.astype(">i4"),
    "dates": numpy.arange(900).astype("M8[s]"),
    "text": numpy.array(["ab", "c"] * 400),
    "records": numpy.ones(900, [("x", "f4"), ("y", "u1", 3)]),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_travels_beside_the_pickle_and_arrives_writable(agent, name):
    array = ARRAYS[name]
    body, tensors, *_ = _pickling.dump(array)
    assert len(body) < 500 and [tensor.nbytes for tensor in tensors] == [array.nbytes]
    future = agent.call_async("a", served.echo, array)
    for copy in agent.call("a", served.echo, array), future.wait():
        assert type(copy) is numpy.ndarray and copy.flags.writeable and copy.flags.aligned
        assert (copy.dtype, copy.shape) == (array.dtype, array.shape)
        assert numpy.array_equal(copy, array)


def test_contiguous_arrays_are_not_copied_at_either_end(agent):
    for array in GRID, GRID.T, ARRAYS["read-only"]:
        assert numpy.shares_memory(numpy.asarray(_pickling.dump(array)[1][0]), array)
    assert isinstance(agent.call("a", served.echo, GRID).base, muster.Tensor)


def test_a_handler_may_write_to_its_arrays(agent):
    assert (agent.call("a", served.scribble, ARRAYS["read-only"]) == 7).all()
    assert (agent.call("me", served.scribble, GRID) == 7).all() and GRID[0, 0] == 0


def test_arrays_may_be_anywhere(agent):
    objects = numpy.array([GRID, None], object)
    masked = numpy.ma.masked_greater(GRID, 3)
    value = [{"deep": (served.Counter(value=GRID),)}, GRID, objects, masked, numpy.float32(2)]
    (copy,), keywords = agent.call("a", served.both, value, keyword=GRID[1])
    assert copy[0]["deep"][0].value is copy[1] is copy[2][0]
    assert (copy[1] == GRID).all() and (keywords["keyword"] == GRID[1]).all()
    assert copy[3].sum() == 6 and type(copy[4]) is numpy.float32


def test_other_buffers_travel_as_segments_too(agent):
    tensor, buffer = agent.call("a", served.echo,
                                (muster.Tensor(GRID), pickle.PickleBuffer(bytearray(b"abc"))))
    assert (numpy.asarray(tensor) == GRID).all() and bytes(buffer) == b"abc"


def test_there_may_be_more_arrays_than_a_message_has_tensors(agent):
    rows = list(numpy.arange(66_000).reshape(-1, 1))
    assert (agent.call("a", numpy.concatenate, rows) == numpy.arange(66_000)).all()


def test_a_received_array_outlives_its_request_and_its_agent():
    kept = []
    with muster.Agent() as agent:
        agent.function(kept.append)
        agent.call(agent.name, "append", GRID)
        kept.append(agent.call(agent.name, numpy.copy, GRID))
        kept.append(agent.call_async(agent.name, numpy.copy, GRID).wait())
        for _ in range(4):
            agent.call(agent.name, numpy.negative, GRID)
    del agent
    gc.collect()
    assert len(kept) == 3 and all((array == GRID).all() for array in kept)


def test_a_lent_array_is_kept_while_it_is_sent_and_no_longer(agent):
    array = numpy.ones(4 << 20)
    watcher = weakref.ref(array)
    future = agent.call_async("a", numpy.sum, array)
    del array
    assert future.wait() == 4 << 20
    eventually(lambda: watcher() is None)


def test_a_one_way_call_takes_a_copy():
    sums = []
    with muster.Agent() as agent:
        agent.function(lambda array: sums.append(array.sum()), name="sum")
        array = numpy.ones(1 << 20)
        agent.call_one_way(agent.name, "sum", array)
        array[:] = 0
    assert sums == [1 << 20]


def test_tensors_travel_beside_the_pickle_and_arrive_writable(agent, torch):
    grid = torch.arange(24_000.0).reshape(40, 600)
    for tensor in (grid, grid.T, grid[5:, ::2], grid[3], grid[:1, :1].T, grid.bfloat16(), grid > 4,
                   grid.half(), grid.to(torch.complex64).conj(), torch.tensor(3),
                   torch.empty(0, 4), torch.ones(1).expand(300, 3)):
        body, tensors, *_ = _pickling.dump(tensor)
        assert len(body) < 500 and [t.nbytes for t in tensors] == [tensor.nbytes]
        copy = agent.call("a", served.echo, {"in": [tensor]})["in"][0]
        assert type(copy) is torch.Tensor and copy.dtype == tensor.dtype
        assert torch.equal(copy, tensor) and not copy.requires_grad
        copy.zero_()
    assert numpy.shares_memory(numpy.asarray(_pickling.dump(grid)[1][0]), grid.numpy())


def test_tensors_keep_what_autograd_and_their_users_put_on_them(agent, torch):
    leaf = torch.ones(3, requires_grad=True)
    leaf.label = "leaf"
    model = torch.nn.Linear(300, 200)
    sparse = torch.eye(3).to_sparse()
    copies = agent.call("a", served.echo, (leaf, leaf * 2, model, sparse))
    for copy in copies[:2]:
        assert copy.requires_grad and copy.is_leaf
        copy.sum().backward()
        assert torch.equal(copy.grad, torch.ones(3))
    assert copies[0].label == "leaf" and torch.equal(copies[3].to_dense(), torch.eye(3))
    assert type(copies[2].weight) is torch.nn.Parameter
    assert torch.equal(copies[2].weight, model.weight) and len(_pickling.dump(model)[0]) < 5000
    copies[2](torch.ones(300)).sum().backward()
    torch.optim.SGD(copies[2].parameters(), lr=1).step()
