"""Models as Gymnasium environments.

Importing this module registers each built-in, so that `speed-queue` is `cmdp/SpeedQueue-v0`.
`gymnasium.make("cmdp.envs:cmdp/Queue-v0", buffer=20)` does the import itself.
"""

import copy
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from . import _native
from ._catalogue import builtins
from ._model import Model, builtin, checked

__all__ = ["ModelEnv"]

#: The most elements that a space may have for each one that the model uses.
_SPARSEST = 16


def _integer_space(values: Any) -> spaces.Space[Any] | None:
    """Return the space of these integers, or of these tuples of integers, if that is what they are."""
    rows = [value if type(value) is tuple else (value,) for value in values]
    if len(set(map(len, rows))) > 1 or not all(type(it) is int for row in rows for it in row):
        return None
    low, high = np.min(rows, axis=0), np.max(rows, axis=0)
    if math.prod((high - low + 1).tolist()) > _SPARSEST * len(rows):
        return None
    if type(values[0]) is int:
        return spaces.Discrete(int(high[0] - low[0] + 1), start=int(low[0]))
    return spaces.MultiDiscrete(high - low + 1, start=low)


class ModelEnv(gymnasium.Env[Any, Any]):
    """Simulates a model.

    An observation is the state itself where that is an integer or a tuple of them, an array of
    the variables where it is continuous, and otherwise its position in `model.states`. An action
    is likewise its value or its position, and `step` takes any action's value too.

    `info` holds every signal. The reward is the signal `reward` if there is one, and otherwise a
    built-in's objective, negated if that is minimised. Where states differ in their actions,
    `info["action_mask"]` marks those on offer, and any other stands for the first of them.

    Args:
        model: A model, or a built-in's name.
        parameters: That built-in's.
    """

    def __init__(self, model: Model | str, render_mode: None = None, **parameters: Any) -> None:
        self.model = builtin(model, **parameters) if isinstance(model, str) else checked(model)
        #: The least and greatest value of each signal.
        self.ranges = self.model.signals
        self._names = list(self.ranges)
        self._choose_reward()
        self._state, actions = _native.first_state(self.model._source, 0)
        self._seed = self._steps = 0
        self._observations: Any = None
        self._offers: Any = None
        self._numbers: dict[Any, int] = {}
        self.action_space = spaces.Discrete(actions)
        about = self.model._about
        if about["is_continuous"]:
            variables = about["variables"] or [("x0", 0.0, 1.0, False)]
            _, low, high, _ = zip(*variables, strict=True)
            self.observation_space = spaces.Box(np.array(low), np.array(high), dtype=np.float64)
            self.observation_space.variables = variables  # type: ignore[attr-defined]
        elif "pairs" in about:
            self._list_states()
            self._list_actions()
        else:
            self.observation_space = spaces.Discrete(about["states"])

    def _choose_reward(self) -> None:
        self._reward = "reward", 1.0
        if "reward" not in self.ranges and self.model._about["has_default_goal"]:
            goal = self.model._goal((None, []))
            self._reward = goal.objective, 1.0 if goal.maximizes else -1.0
        name, sign = self._reward
        low, high = sorted(sign * end for end in self.ranges.get(name, (0.0, 0.0)))
        self.ranges["reward"] = low, high

    def _list_states(self) -> None:
        states, about = self.model.states, self.model._about
        space = _integer_space(states)
        self.observation_space = spaces.Discrete(len(states)) if space is None else space
        if space is not None:
            self._observations = np.array(states)
            table = self.model._variable_table() if about["variables"] else np.empty(0)
            if np.array_equal(table.ravel(), self._observations.ravel()):
                space.variables = about["variables"]  # type: ignore[attr-defined]

    def _list_actions(self) -> None:
        states, actions, values = self.model._pairs
        space = _integer_space(values)
        columns = np.arange(len(values))
        self.action_space = spaces.Discrete(len(values))
        if isinstance(space, spaces.Discrete):
            self.action_space, columns = space, np.array(values) - space.start
        else:
            self._numbers = {it: at for at, it in enumerate(values) if not isinstance(it, int)}
        # By state and by action: its position among the state's own, or -1.
        self._offers = np.full((len(self.model.states), self.action_space.n), -1)
        self._offers[states, columns[actions]] = np.arange(len(states)) - np.searchsorted(
            states, states
        )
        self._is_uneven = bool((self._offers < 0).any())

    def _labelled_spaces(self) -> tuple[Any, Any]:
        """Return the spaces, with the values of any states and actions that they only number."""
        observations: Any = copy.copy(self.observation_space)
        if self._offers is not None and self._observations is None:
            observations.labels = self.model.states
        are_values = len(self._numbers) == self.action_space.n  # type: ignore[attr-defined]
        return observations, list(self._numbers) if are_values else self.action_space

    def _observe(self, info: dict[str, Any]) -> Any:
        if self.model._about["is_continuous"]:
            return np.array(self._state)
        state = int(self._state[0])
        if self._offers is not None and self._is_uneven:
            info["action_mask"] = (self._offers[state] >= 0).astype(np.int8)
        if self._observations is None:
            return state
        observation = self._observations[state]
        return observation.copy() if observation.ndim else int(observation)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Draw a start."""
        super().reset(seed=seed)
        self._seed, self._steps = int(self.np_random.integers(2**63)), 0
        self._state, _ = _native.first_state(self.model._source, self._seed)
        info: dict[str, Any] = {}
        return self._observe(info), info

    def _position(self, action: Any) -> int:
        """Return an action's position among those of the present state."""
        space: Any = self.action_space
        number = -1
        if isinstance(action, (int, np.integer)) or getattr(action, "shape", None) == ():
            number = int(action) - int(space.start) if action == int(action) else -1
        elif self._numbers:
            number = self._numbers.get(action, -1)
        if not 0 <= number < space.n:
            raise ValueError(f"{action!r} is not an action of {space}")
        if self._offers is None:
            return number
        return max(int(self._offers[int(self._state[0]), number]), 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action. After an ending, the observation is a new start."""
        position = self._position(action)
        self._steps += 1
        self._state, values = _native.next_state(
            self.model._source, self._state, position, self._seed, self._steps
        )
        info: dict[str, Any] = dict(zip(self._names, values, strict=True))
        ending, (name, sign) = self.model._about.get("ending"), self._reward
        terminated = ending is not None and values[ending] != 0
        return self._observe(info), sign * info.get(name, 0.0), terminated, False, info


for _name in builtins():
    gymnasium.register(
        f"cmdp/{_name.title().replace('-', '')}-v0", f"{__name__}:ModelEnv", kwargs={"model": _name}
    )
