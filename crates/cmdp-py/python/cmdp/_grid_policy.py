"""Policies over continuous state variables."""

import json
import math
import random
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from . import _frames, _native
from ._checks import Floats, count
from ._display import Block, Picture, Shown, Table
from ._labels import take
from ._model import FilePath
from ._spaces import Spaces


class Drawing:
    """Acts by its `action_probabilities`."""

    _spaces: Spaces

    @cached_property
    def _random(self) -> random.Random:
        return random.Random(0)

    @property
    def actions(self) -> Sequence[Any]:
        """The actions, in the order of their probabilities."""
        return self._spaces.actions.labels

    def action_probabilities(self, state: Any) -> Floats:
        """Return the probability of each of `actions` in a state."""
        raise NotImplementedError

    def act(self, state: Any) -> Any:
        """Draw the action for a state."""
        weights = self.action_probabilities(state).tolist()
        return self._spaces.actions.value(self._random.choices(range(len(weights)), weights)[0])

    def reset(self, seed: int | None = None) -> None:
        """Seed its draws. A new policy has the seed 0."""
        if seed is not None:
            self._random.seed(count("seed", seed, 0))


class GridPolicy(Drawing, Shown):
    """A table of probabilities at the points of a grid, interpolated between them."""

    def __init__(self, native: _native.GridPolicy, spaces: Spaces | None = None) -> None:
        self._native = native
        if spaces is None:
            unbounded = dict.fromkeys(self.variables, (-math.inf, math.inf))
            spaces = Spaces(unbounded, self._stored["actions"])
        self._spaces = spaces

    @classmethod
    def load(cls, path: FilePath) -> "GridPolicy":
        """Read what `save` has written. Actions are then numbered from 0."""
        return cls(_native.GridPolicy.read(path))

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

    def action_probabilities(self, state: Any) -> Floats:
        """Return the probability of each of `actions` in a state."""
        return np.array(self._native.probabilities(self._spaces.native.values(state)))

    def to_array(self) -> Floats:
        """Return the probabilities, with an axis for each variable and then one for the action."""
        return np.reshape(self._stored["probabilities"], [*map(len, self.axes), -1])

    def to_frame(self, library: _frames.Library = None) -> Any:
        """Return the variables, the `action` and its `probability`, wherever that is above 0."""
        table = self.to_array()
        *places, actions = np.nonzero(table)
        named = zip(self.variables, self.axes, places, strict=True)
        columns = {name: axis[place] for name, axis, place in named}
        columns |= {"action": take(self.actions, actions), "probability": table[table != 0]}
        return _frames.to_frame(columns, library)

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
