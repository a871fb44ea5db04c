"""Policies over continuous state variables."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from . import _native
from ._checks import Floats
from ._display import Block, Picture, Table
from ._labels import take
from ._model import FilePath
from ._policy import Policy
from ._spaces import Spaces


class GridPolicy(Policy):
    """A table of probabilities at the points of a grid, interpolated between them.

    Its file numbers the actions from 0.
    """

    def __init__(self, native: _native.GridPolicy, spaces: Spaces) -> None:
        self._native, self._spaces = native, spaces

    @property
    def actions(self) -> Sequence[Any]:
        """The actions, in the order of their probabilities."""
        return self._spaces.actions.labels

    def _action(self, position: int) -> Any:
        return self._spaces.actions.value(position)

    def save(self, path: FilePath) -> None:
        """Write it as CSV, in the command line's format."""
        self._native.write(path)

    @cached_property
    def _stored(self) -> dict[str, Any]:
        return dict(json.loads(self._native.to_json()))

    @property
    def variables(self) -> list[str]:
        """The names of the state variables."""
        return list(self._stored["variables"])

    @property
    def axes(self) -> list[Floats]:
        """Each variable's values on the grid."""
        return [np.array(axis) for axis in self._stored["grid"]]

    def action_probabilities(self, state: Any, step: int | None = None) -> Floats:
        """Return the probability of each of `actions` in a state."""
        return np.array(self._native.probabilities(self._spaces.native.values(state)))

    def to_array(self) -> Floats:
        """Return the probabilities, with an axis for each variable and then one for the action."""
        return np.reshape(self._stored["probabilities"], [*map(len, self.axes), -1])

    def _table(self) -> dict[str, Any]:
        table = self.to_array()
        *places, actions = np.nonzero(table)
        named = zip(self.variables, self.axes, places, strict=True)
        columns = {name: axis[place] for name, axis, place in named}
        columns |= {"action": take(self.actions, actions), "probability": table[table != 0]}
        return columns

    def svg(self, title: str = "Policy") -> str | None:
        """Draw it as a map."""
        return self._native.svg(title)

    def _blocks(self, pictures: bool) -> Iterable[Block]:
        yield f"A policy on a grid, with {len(self.actions)} actions"
        named = zip(self.variables, self.axes, strict=True)
        rows = [(name, axis[0], axis[-1], len(axis)) for name, axis in named]
        yield Table(["variable", "from", "to", "points"], rows)
        yield Picture(self.svg() if pictures else None)

    def __getstate__(self) -> dict[str, Any]:
        return {"policy": self._native.to_json(), "spaces": self._spaces}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self._native = _native.GridPolicy.from_json(stored["policy"])
        self._spaces = stored["spaces"]
