"""Models that several tests use."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest

import cmdp

ROOT = Path(__file__).resolve().parents[3]
Arrays = tuple[Any, Any, Any]


@pytest.fixture
def arrays() -> Arrays:
    """P by state, action and next state, and a reward and a cost by pair."""
    random = np.random.default_rng(0)
    kernel = random.random((6, 3, 6)) * (random.random((6, 3, 6)) < 0.6) + np.eye(6)[1] * 0.1
    return kernel / kernel.sum(axis=2, keepdims=True), *random.random((2, 6, 3))


@pytest.fixture
def model(arrays: Arrays) -> cmdp.Model:
    kernel, reward, cost = arrays
    return cmdp.Model.from_arrays(
        kernel, {"reward": reward, "cost": cost}, axes="state,action,next"
    )


@pytest.fixture
def battery() -> Path:
    return ROOT / "docs/examples/battery.csv"
