"""What every policy can do."""

import random
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from . import _frames
from ._checks import Floats, count
from ._display import Shown
from ._model import FilePath, Model


class Policy(Shown):
    """What to do in each state. It pickles, and then begins a new run.

    `solve` gives a `ModelPolicy`, and `fit` a `TablePolicy`. A learner gives a `ModelPolicy` on a
    discrete space, a `GridPolicy` over continuous variables, and otherwise a `FeaturePolicy`.
    """

    @staticmethod
    def load(path: FilePath, model: Model | None = None) -> "Policy":
        """Read a policy of any kind, as `save` and the command line write them.

        With the model, states and actions have its values. Without it they are numbers, tuples of
        variables or text, and a policy on a grid is interpolated.
        """
        from ._policy_files import load

        return load(path, model)

    def save(self, path: FilePath) -> None:
        """Write it as CSV, in the command line's format."""
        raise TypeError(f"a {type(self).__name__} has no table to write; pickle it")

    def to_frame(self, library: _frames.Library = None) -> Any:
        """Return the rows of its file: the state, the `action` and its `probability`."""
        return _frames.to_frame(self._table(), library)

    def _table(self) -> dict[str, Any]:
        raise TypeError(f"a {type(self).__name__} has no table")

    def svg(self, title: str = "Policy") -> str | None:
        """Draw it as a map over the state variables, if it can be drawn."""
        return None

    @property
    def actions(self) -> Sequence[Any]:
        """The actions of all states, in the order of their probabilities."""
        raise NotImplementedError

    def action_probabilities(self, state: Any, step: int | None = None) -> Floats:
        """Return the probability of each of `actions` in a state."""
        raise NotImplementedError

    def _action(self, position: int) -> Any:
        return self.actions[position]

    @cached_property
    def _random(self) -> random.Random:
        return random.Random(0)

    def act(self, state: Any, step: int | None = None) -> Any:
        """Draw the action for a state. A policy for a horizon needs the `step`, from 0."""
        weights = self.action_probabilities(state).tolist()
        return self._action(self._random.choices(range(len(weights)), weights)[0])

    def reset(self, seed: int | None = None) -> None:
        """Begin a new run, as a mixture needs at each episode. A new policy has the seed 0."""
        if seed is not None:
            self._random.seed(count("seed", seed, 0))
