"""The manual's Python fragments, in a job of ps0, ps1 and trainer0."""
import asyncio

import numpy

import muster

agent = muster.Agent()
batch, result = [], muster.Future()


@agent.handler
def step(request):
    return muster.Message(tensors=[-numpy.asarray(request.tensors[0])])


@agent.function(serial=True)
def push(gradient):
    """Answers three callers at once, and holds no thread meanwhile."""
    global batch, result
    answer = result
    batch.append(gradient)
    if len(batch) == 3:
        answer.set_result(sum(batch) / 3)
        batch, result = [], muster.Future()
    return answer


@agent.function
async def relay(worker, gradient):
    return await agent.call_async(worker, "push", gradient)


def call_with_a_message(gradient):
    reply = agent.call("ps0", "step", muster.Message(b"sgd", [gradient]))
    weights = numpy.asarray(reply.tensors[0])  # or torch.from_dlpack(), or memoryview()
    assert (weights == -gradient).all()


def use_a_group(weights, gradient, loss, losses):
    with agent.group("trainers") as group:
        group.broadcast(weights, root=0)
        group.all_reduce(gradient, "mean")  # or "sum", "min", "max"; also reduce
        group.all_gather(loss, losses)      # also gather
    assert (weights[0], gradient[0], list(losses)) == (0, 1, [0, 1, 2])


async def main():
    async with agent:
        assert await agent.call_async("ps1", "relay", "ps0", agent.rank) == 1
        own = [numpy.full(1, float(agent.rank)) for _ in range(4)]
        await asyncio.to_thread(call_with_a_message, own[0])
        await asyncio.to_thread(use_a_group, *own[1:], numpy.zeros(3))


asyncio.run(main())
