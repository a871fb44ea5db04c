"""Solves a discounted MDP from SciPy arrays, with the package or QuantEcon. All of it is timed."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import cmdp
import numpy as np
from job import answer, read_job, setting
from scipy import sparse

EPSILON = 1e-6
REPEATS = 7


def arrays(name: str) -> tuple[Any, Any, Any, Any]:
    """Return the model of a `values-*` row: its kernel, rewards, states and actions, by pair."""
    if name == "garnet":
        rows = cmdp.builtin(name, states=100_000, constraints=0).to_frame()
    else:
        rows = cmdp.builtin(name, size=200).to_frame()
        rows["reward"] = -(rows["power"] + 0.1 * rows["length"])
    states, labels = rows["state"].factorize()
    actions, names = rows["action"].factorize()
    _, first, pairs = np.unique(states * len(names) + actions, True, True)
    entries = rows["probability"], (pairs, labels.get_indexer(rows["next_state"]))
    return sparse.csr_matrix(entries), rows["reward"].to_numpy()[first], states[first], actions[first]


def main() -> None:
    """Time the package, or QuantEcon with as many sweeps for each policy as the setting names."""
    job = read_job()
    kernel, rewards, states, actions = arrays(job["model"])

    def ours() -> float:
        model = cmdp.Model.from_pairs(kernel, rewards, states=states, actions=actions)
        return cmdp.solve(model, maximize="reward", discount=job["discount"]).objective

    def theirs() -> float:
        from quantecon.markov import DiscreteDP

        problem: Any = DiscreteDP(rewards, kernel, job["discount"], states, actions)
        sweeps = int(setting().split()[-1])
        return float(problem.solve("mpi", epsilon=EPSILON, max_iter=10**6, k=sweeps).v[0])

    def timed(work: Callable[[], float]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    solve = ours if setting() == "ours" else theirs
    # The first call compiles QuantEcon's kernels.
    value = solve()
    answer(statistics.median(timed(solve) for _ in range(REPEATS)), value)


if __name__ == "__main__":
    main()
