"""A Gymnasium environment's steps, as named signals."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._goal import Bounds
from ._model import Model

SignalFunction = Callable[[Any, Any, Any], Mapping[str, Any]]


def _own(observation: Any) -> Any:
    """An environment may write each observation over the last."""
    if isinstance(observation, (int, float, np.generic)):
        return observation
    return observation.copy() if isinstance(observation, np.ndarray) else copy.deepcopy(observation)


class Stepper:
    """Takes signals from the reward, from `info`, from a six-value step and from a function."""

    def __init__(self, env: Any, signals: SignalFunction | None) -> None:
        self._keeps_values = isinstance(env, Model)
        env = env.to_gymnasium() if isinstance(env, Model) else env
        self.env: Any = env
        needed = ("observation_space", "action_space", "reset", "step")
        if not all(hasattr(env, name) for name in needed):
            raise TypeError(f"a Gymnasium environment is needed, not {env!r}; see `gymnasium.make`")
        if hasattr(env, "single_observation_space"):
            raise TypeError("a learner follows one run, so give one environment and not a vector")
        if signals is not None and not callable(signals):
            raise TypeError("`signals` is a function of (observation, action, next_observation)")
        self._signals = signals
        self.observation: Any = None

    @property
    def spaces(self) -> tuple[Any, Any]:
        """The observations and the actions. A model's own values are kept for its policy."""
        if self._keeps_values:
            observations, actions = self.env._labelled_spaces()
            return observations, actions
        return self.env.observation_space, self.env.action_space

    def _layers(self) -> list[Any]:
        layers = [self.env]
        while "env" in getattr(layers[-1], "__dict__", ()) and layers[-1].env not in layers:
            layers.append(layers[-1].env)
        return layers

    @property
    def time_limit(self) -> int | None:
        """The steps after which the first of any `TimeLimit` wrappers truncates an episode."""
        limits = [getattr(it, "__dict__", {}).get("_max_episode_steps") for it in self._layers()]
        return min(filter(None, limits), default=None)

    @property
    def model(self) -> Model | None:
        """The model, if this is its own environment."""
        model = getattr(getattr(self.env, "unwrapped", None), "model", None)
        return model if isinstance(model, Model) else None

    @property
    def ranges(self) -> dict[str, Any]:
        """Each signal's range, where a model tells them and no wrapper can change a step."""
        harmless = ("OrderEnforcing", "PassiveEnvChecker", "TimeLimit")
        is_bare = all(type(layer).__name__ in harmless for layer in self._layers()[:-1])
        return dict(self.env.unwrapped.ranges) if self.model is not None and is_bare else {}

    def goal(
        self, maximize: str | None, minimize: str | None, subject_to: Bounds
    ) -> dict[str, Any]:
        """Complete a goal's keywords by a built-in's default, or else by maximising the reward."""
        if maximize is None and minimize is None:
            maximize = "reward"
            if self.model is not None and self.model._about["has_default_goal"]:
                default = self.model._goal((None, []))
                maximize, minimize = (default.objective, None)[:: 1 if default.maximizes else -1]
                subject_to = subject_to or [str(bound) for bound in default.bounds]
        return {"maximize": maximize, "minimize": minimize, "subject_to": subject_to}

    def reset(self, seed: int | None = None) -> Any:
        """Begin an episode, and return its first observation."""
        first = self.env.reset() if seed is None else self.env.reset(seed=seed)
        if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], Mapping)):
            raise TypeError("`reset` must return (observation, info), as in Gymnasium")
        self.observation = _own(first[0])
        return self.observation

    def step(self, action: Any) -> tuple[dict[str, Any], Any, bool, bool]:
        """Return the signals, the next observation, `terminated` and `truncated`."""
        result = self.env.step(action)
        if len(result) == 5:
            following, reward, terminated, truncated, info = result
            signals = {**info, "reward": reward}
        elif len(result) == 6:
            following, reward, cost, terminated, truncated, info = result
            signals = {**info, "reward": reward, "cost": cost}
        else:
            raise TypeError(
                f"`step` returned {len(result)} values, and must return Gymnasium's five "
                "(observation, reward, terminated, truncated, info), or Safety-Gymnasium's six"
            )
        if self._signals is not None:
            signals.update(self._signals(self.observation, action, following))
        self.observation = _own(following)
        return signals, self.observation, terminated, truncated
