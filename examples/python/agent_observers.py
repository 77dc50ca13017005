"""Reinforcement learning: observers walk a corridor, and ask one agent for each step to take.

    muster run -n 5 -- python3 agent_observers.py
"""
from __future__ import annotations

import collections
import os
import random
import threading

from muster import rpc

ROUNDS, GOAL, LONGEST_WALK = 20, 7, 200
MOVES = -1, 1
RATE, EXPLORATION = 0.5, 0.05


class Observer:
    """Has the environment: a corridor, in which every step costs 1 until the goal is reached."""

    def run_episode(self, agent: rpc.RRef[Agent]) -> int:
        position = steps = 0
        while position != GOAL and steps < LONGEST_WALK:
            move = agent.rpc_sync().choose(position)
            after = max(0, position + move)
            agent.rpc_sync().learn(position, move, -1.0, after)
            position, steps = after, steps + 1
        return steps


class Agent:
    """Has the policy, which it improves by Q-learning. Observers call it at the same time."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.values: dict[tuple[int, int], float] = collections.defaultdict(float)

    def best(self, position: int) -> int:
        return max(MOVES, key=lambda move: self.values[position, move])

    def choose(self, position: int) -> int:
        with self.lock:
            return random.choice(MOVES) if random.random() < EXPLORATION else self.best(position)

    def learn(self, position: int, move: int, reward: float, after: int) -> None:
        with self.lock:
            target = reward + self.values[after, self.best(after)]
            self.values[position, move] += RATE * (target - self.values[position, move])


def main() -> None:
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if size < 2:
        raise SystemExit(__doc__)
    rpc.init_rpc(f"observer{rank}" if rank else "agent", rank=rank, world_size=size)
    if rank == 0:
        agent = rpc.RRef(Agent())
        observers = [rpc.remote(to, Observer) for to in range(1, size)]
        for number in range(1, ROUNDS + 1):
            episodes = [observer.rpc_async().run_episode(agent) for observer in observers]
            steps = sum(episode.wait() for episode in episodes) / len(episodes)
            print(f"round {number}: {len(observers)} observers, {steps:.1f} steps to the goal")
        print("policy:", *(f"{agent.local_value().best(position):+}" for position in range(GOAL)))
    rpc.shutdown()  # the observers do their work in here


if __name__ == "__main__":
    main()
