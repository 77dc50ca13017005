"""A parameter server that takes one step for each batch of gradients, one from every trainer.

    muster run -n 5 -- python3 parameter_server.py
"""
import os
import threading

import numpy
from numpy.typing import NDArray

from muster import rpc

Vector = NDArray[numpy.float64]

STEPS, BATCH, RATE = 100, 32, 0.1
TRUTH = numpy.linspace(-1, 1, 20)  # the weights of the linear model that is to be learnt


class Server:
    def __init__(self, trainers: int) -> None:
        self.trainers = trainers
        self.weights: Vector = numpy.zeros_like(TRUTH)
        self.updates = 0
        self.lock = threading.Lock()
        self.gradients: list[Vector] = []
        self.next_weights = rpc.Future()

    @rpc.functions.async_execution
    def push(self, gradient: Vector) -> rpc.Future:
        """Answers with the new weights once the batch is full. No thread waits for that."""
        with self.lock:
            answer = self.next_weights
            self.gradients.append(gradient)
            if len(self.gradients) == self.trainers:
                self.weights = self.weights - RATE * numpy.mean(self.gradients, axis=0)
                self.updates += 1
                self.gradients, self.next_weights = [], rpc.Future()
                answer.set_result(self.weights)
        return answer


def train(server: rpc.RRef[Server], weights: Vector) -> None:
    random = numpy.random.default_rng(rpc.get_worker_info().id)
    for _ in range(STEPS):
        inputs = random.normal(size=(BATCH, len(TRUTH)))
        targets = inputs @ TRUTH + random.normal(scale=0.1, size=BATCH)
        weights = server.rpc_sync().push(inputs.T @ (inputs @ weights - targets) / BATCH)


def main() -> None:
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if size < 2:
        raise SystemExit(__doc__)
    rpc.init_rpc(f"trainer{rank}" if rank else "server", rank=rank, world_size=size)
    if rank == 0:
        server = Server(trainers=size - 1)
        arguments = rpc.RRef(server), server.weights
        for run in [rpc.rpc_async(to, train, arguments, timeout=0) for to in range(1, size)]:
            run.wait()
        error = numpy.abs(server.weights - TRUTH).max()
        print(f"{server.trainers} trainers, {server.updates} updates, error {error:.4f}")
    rpc.shutdown()  # the trainers do their work in here


if __name__ == "__main__":
    main()
