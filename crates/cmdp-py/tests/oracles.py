"""Answers that owe nothing to the package."""

from typing import Any

import numpy as np
from scipy.optimize import linprog


def linear_programme(
    kernel: Any, reward: Any, cost: Any, bound: float, discount: float | None = None
) -> tuple[float, float]:
    """Return the optimum and the bound's price from state 0, by the occupancy programme."""
    states, actions, _ = kernel.shape
    leaving = np.repeat(np.eye(states), actions, axis=1)
    flow = leaving - (discount or 1) * kernel.reshape(-1, states).T
    sources = np.eye(states)[0]
    if discount is None:
        flow, sources = np.vstack([flow, np.ones(states * actions)]), np.eye(states + 1)[-1]
    result: Any = linprog(-reward.ravel(), [cost.ravel()], [bound], flow, sources)
    return -result.fun, -result.ineqlin.marginals[0]


def backward_induction(kernel: Any, reward: Any, steps: int, discount: float = 1) -> Any:
    """Return each state's best sum over so many steps."""
    values = np.zeros(len(kernel))
    for _ in range(steps):
        values = (reward + discount * kernel @ values).max(axis=1)
    return values
