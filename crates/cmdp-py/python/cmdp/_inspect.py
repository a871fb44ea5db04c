"""A model, and a policy on it, described."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _frames, _native
from ._checks import Floats, floats
from ._display import Block, Preformatted, Shown
from ._goal import Bounds, Criterion, goal_text
from ._model import FilePath, Model, checked
from ._model_policy import ModelPolicy
from ._policy import Policy
from ._solve import read_answer
from ._table_policy import TablePolicy


class Inspection(Shown, Mapping[str, Any]):
    """The findings of `cmdp inspect --json`, as keys and as attributes.

    There are always `states`, `reachable_states`, `pairs`, `transitions` and `end_components`.
    A goal adds `status` and `optimum`. A policy, given or optimal, adds `averages`,
    `bounds_kept` and `occupancy`, and for an average `mixing_time`.
    """

    def __init__(self, model: Model, findings: dict[str, Any], text: str) -> None:
        self._model, self._findings, self._text = model, findings, text

    def __getitem__(self, key: str) -> Any:
        return self._findings[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._findings)

    def __len__(self) -> int:
        return len(self._findings)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._findings:
            raise AttributeError(f"the inspection has no `{name}`")
        return self._findings[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._findings]

    def _by_pair(self) -> Floats:
        if "occupancy" not in self:
            raise ValueError("there is no policy; give `inspect` one, or a goal")
        names = self._model._listed.state_names()
        _, actions, action_names = self._model._listed.pairs([])
        pairs = zip(self._model._pairs[0].tolist(), actions.tolist(), strict=True)
        visits = self["occupancy"]
        return np.array([visits.get(names[s], {}).get(action_names[a], 0) for s, a in pairs], float)

    def to_array(self) -> Floats:
        """Return the policy's occupancy, of shape (S, A)."""
        return self._model._matrix(self._by_pair())

    def to_frame(self, library: _frames.Library = None) -> Any:
        """Return each pair's state, `action` and `occupancy`."""
        columns = self._model._pair_columns(slice(None))
        columns[_frames.unused("occupancy", columns)] = self._by_pair()
        return _frames.to_frame(columns, library)

    def _blocks(self, pictures: bool) -> Iterable[Block]:
        yield Preformatted(self._text)


def _pair_values(model: Model) -> list[tuple[Any, Any]]:
    states, actions, values = model._pairs
    pairs = zip(states.tolist(), actions.tolist(), strict=True)
    return [(model.states[state], values[action]) for state, action in pairs]


def _on(model: Model, policy: Any) -> _native.Policy:
    """Return any policy as one on this model, matched by the values of states and actions."""
    if isinstance(policy, (str, os.PathLike)):
        policy = Policy.load(policy, model)
    if not isinstance(policy, Policy):
        return ModelPolicy(model, policy)._native
    if isinstance(policy, TablePolicy):
        return policy._native.on_model(model._listed)
    if not isinstance(policy, ModelPolicy):
        rows = np.array([policy.action_probabilities(state) for state in model.states])
        return ModelPolicy(model, _by_action(model, policy, rows))._native
    if policy._model is model or _pair_values(policy._model) == _pair_values(model):
        return policy._native
    is_drawn, weights, _, claims = policy._native.tables(0)
    if policy.horizon is not None or claims.size:
        raise ValueError("the policy is for another model; save it, and pass its file")
    places, (states, actions, _) = [policy._index(state) for state in model.states], model._pairs
    parts = (policy.to_array(component=at)[places] for at in range(len(weights)))
    tables = np.array([_by_action(model, policy, rows)[states, actions] for rows in parts])
    if policy._spaces is not None:
        # In the model's environment, an action that is not on offer stood for the first that is.
        for table in tables:
            missing = np.maximum(1 - np.bincount(states, table), 0)
            table[np.searchsorted(states, np.arange(len(places)))] += missing
    return _native.Policy.from_tables(model._listed, is_drawn, weights, floats(tables), claims)


def _by_action(model: Model, policy: Policy, rows: Floats) -> Floats:
    """Put a policy's columns in the model's order. An environment may have numbered them."""
    is_known = all(action in model.actions for action in policy.actions)
    if not is_known and list(policy.actions) != list(range(len(model.actions))):
        raise ValueError("the policy has actions that the model lacks")
    table = np.zeros((len(model.states), len(model.actions)))
    table[:, [model.actions.index(it) if is_known else it for it in policy.actions]] = rows
    return table


def inspect(
    model: Model,
    *,
    policy: Any = None,
    maximize: str | None = None,
    minimize: str | None = None,
    subject_to: Bounds = None,
    average: bool = False,
    per: str | None = None,
    total: bool = False,
    discount: float | None = None,
    horizon: int | None = None,
    start: Any = None,
    terminal: Any = None,
    features: FilePath | None = None,
) -> Inspection:
    """Describe a model, and evaluate a policy on it exactly.

    The keywords that are not listed here are those of `solve`, and the goal is optional.
    An infeasible goal is no error here, but a `status`.

    Args:
        policy: Any policy of ours, a policy's file, an array of shape (S, A), or a function from
            a state to its action. The default is the optimal one.
        features: A file of features, by which to judge the linear learners' assumptions.
    """
    criterion = Criterion(average, per, total, discount, horizon)
    text = goal_text(maximize, minimize, subject_to)
    has_goal = any(text) or checked(model)._about["has_default_goal"]
    goal = checked(model)._goal(text)._json() if has_goal else None
    model = model._adjusted(start, terminal)
    given = None if policy is None else _on(model, policy)
    found, summary = _native.inspect(model._source, model._listed, goal, criterion, given, features)
    findings = read_answer(found, model)
    del findings["signal_names"], findings["criterion_text"]
    return Inspection(model, findings, summary)
