"""A user's features, from an array or a function."""

import inspect
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._checks import Floats, real_array
from ._spaces import Spaces

#: The points, besides the corners, at which a function's longest vector is looked for.
_PROBES = 256
_MOST_CORNER_VARIABLES = 8


def _for_each_action(vectors: Floats, actions: int) -> Floats:
    """Give each action its own copy of features of the state: (..., d) to (..., A, A d)."""
    copies = np.eye(actions)[:, :, None] * vectors[..., None, None, :]
    return copies.reshape(*vectors.shape[:-1], actions, -1)


def _takes_action(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind("observation")
    except TypeError:
        return True
    except ValueError:
        pass
    return False


class Function:
    """Calls a feature function for every action, and brings its vectors to length 1 or less."""

    def __init__(self, function: Callable[..., Any], spaces: Spaces) -> None:
        self._function, self._actions = function, spaces.actions
        self._takes_action = _takes_action(function)
        variables = spaces.layout.variables
        first = [min(max(0.0, it.low), it.high) for it in variables]
        self._shape: tuple[int, ...] | None = None
        self._shape = self.vectors(spaces.layout.element(first)).shape
        self.dimension = self._shape[1]
        self._is_scaled = not spaces.is_table and all(
            math.isfinite(it.high - it.low) for it in variables
        )
        self._scale = 1 / self._longest(spaces) if self._is_scaled else 1.0

    def _longest(self, spaces: Spaces) -> float:
        variables = spaces.layout.variables
        ends = [(it.low, it.high) for it in variables]
        low, high = np.array(ends).T
        # `RandomState` never changes its numbers, so a restored learner gets the same scale.
        inside = np.random.RandomState(0).uniform(low, high, (_PROBES, len(ends)))
        points = np.where([it.whole for it in variables], inside.round(), inside).tolist()
        points += itertools.product(*ends) if len(ends) <= _MOST_CORNER_VARIABLES else []
        vectors = (self.vectors(spaces.layout.element(point)) for point in points)
        return max(float(np.linalg.norm(it, axis=1).max()) for it in vectors) or 1.0

    def vectors(self, observation: Any) -> Floats:
        """Return the function's own vectors, of shape (A, d)."""
        actions = len(self._actions)
        if self._takes_action:
            given = [self._function(observation, self._actions.value(at)) for at in range(actions)]
        else:
            given = self._function(observation)
        rows = np.ascontiguousarray(real_array("the feature function's result", given), float)
        if rows.ndim == 1 and not self._takes_action:
            rows = _for_each_action(rows, actions)
        is_usual = rows.ndim == 2 and len(rows) == actions and self._shape in (None, rows.shape)
        if not (is_usual and rows.size and np.isfinite(rows).all()):
            raise ValueError(
                f"the features of {observation!r} have the shape {rows.shape} over all actions; "
                f"they must be finite, and of the shape {self._shape or f'({actions}, d)'}"
            )
        return rows

    def __call__(self, observation: Any) -> Floats:
        rows = self.vectors(observation) * self._scale
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        if lengths.max() <= 1 + 1e-9:
            return rows
        if not self._is_scaled:
            raise ValueError(
                f"a feature vector of {observation!r} has length {lengths.max():.6g}; "
                "on a space without bounds, scale the features to length 1 or less"
            )
        return np.asarray(rows / np.maximum(lengths, 1)[:, None])


def table(features: Any, spaces: Spaces) -> Floats:
    """Return a row for each pair of a table."""
    if not spaces.is_table:
        raise ValueError("an array of features needs a discrete space; give a function")
    states, actions = spaces.layout.size or 0, len(spaces.actions)
    if callable(features):
        vectors = Function(features, spaces).vectors
        features = [vectors(spaces.layout.element(row)) for row in spaces.layout.rows()]
    given = real_array("`features`", features.toarray() if hasattr(features, "tocsr") else features)
    if given.ndim == 2 and len(given) == states:
        given = _for_each_action(given.astype(float), actions)
    if given.shape[:-1] not in ((states, actions), (states * actions,)) or not given.size:
        raise ValueError(
            f"`features` has the shape {given.shape}, and needs ({states}, {actions}, d) or "
            f"({states * actions}, d) by pair, or ({states}, d) by state"
        )
    return np.require(given.reshape(states * actions, -1), np.float64, ["C", "A", "E"])
