"""The best policy for a known model."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _frames, _native
from ._checks import Floats
from ._display import Block, Picture, Shown, Table, spell
from ._errors import InfeasibleError, UnboundedError, as_keywords, warn
from ._goal import Bounds, Criterion, Goal, goal_text
from ._labels import name_of
from ._model import Model, checked
from ._model_policy import ModelPolicy


def read_answer(text: str, model: Model) -> dict[str, Any]:
    """Read the planner's JSON, pass on its hints, and raise the reason if it has no optimum."""
    answer: dict[str, Any] = json.loads(text)
    for hint in answer["hints"]:
        warn(hint)
    answer["hints"] = [as_keywords(hint) for hint in answer["hints"]]
    if "message" not in answer:
        return answer
    message = f"for the {answer['criterion_text']}, {answer['message']}"
    if answer["status"] == "infeasible":
        best = {key: math.nan if it is None else it for key, it in answer["best_alone"].items()}
        raise InfeasibleError(message, best, answer["conflict"])
    states = dict(zip(model._listed.state_names(), model.states, strict=True))
    actions = {name_of(action): action for action in model.actions} | model._given_actions
    cycle = [(it["state"], it["action"]) for it in answer["cycle"]]
    raise UnboundedError(message, [(states.get(s, s), actions.get(a, a)) for s, a in cycle])


def with_ratios(values: dict[str, float], terms: Iterable[str]) -> dict[str, float]:
    """Add to each signal's value those of the terms that are ratios."""
    ratios = {}
    for term in terms:
        halves = ((term[:at], term[at + 1 :]) for at, mark in enumerate(term) if mark == "/")
        for above, below in halves:
            if term not in values and above in values and below in values:
                ratios[term] = values[above] / values[below] if values[below] else math.nan
    return values | ratios


@dataclass(eq=False, repr=False)
class Solution(Shown):
    """An optimal policy, and what it achieves from the model's start.

    Attributes:
        objective: The objective's value.
        averages: The value under the criterion of each signal, and of each ratio in the goal.
        prices: For each bound, the objective gained for each unit by which it is relaxed. The
            key is its term, or its whole text where a term has two bounds.
        gap: The duality gap: no policy that keeps the bounds is better by more.
        criterion: "average", "total", "discounted" or "horizon".
        policy_kind: "stationary", "time-shared" or "lottery".
        settling_steps: About how long a run needs to come within 3% of the averages.
        explanation: What the policy guarantees, in words.
        hints: Signs that the goal is not what was meant.
    """

    model: Model
    goal: Goal
    policy: ModelPolicy
    objective: float
    averages: dict[str, float]
    prices: dict[str, float]
    gap: float
    criterion: str
    policy_kind: str
    settling_steps: float
    explanation: str
    hints: list[str]
    _chosen: Criterion
    _criterion_text: str
    _occupancy: Floats
    #: Each pair's value, once it has been found.
    _values: list[Floats] = field(default_factory=list)

    @property
    def occupancy(self) -> Floats:
        """The share of time at each pair, or for a sum the expected visits. Of shape (S, A)."""
        return self.model._matrix(self._occupancy)

    @property
    def action_values(self) -> Floats:
        """Q(s, a) for the objective plus the priced bounds, of shape (S, A).

        For a sum it is the best sum from that pair on. For an average it is the bias, with 0 at
        the start's best action. It is infinitely bad for an action that is not on offer. The
        first use takes a second solve, unless `solve` had `values=True`.
        """
        if not self._values:
            self._values = _solve(self.model, self.goal, self._chosen, True)[2][2:3]
        return self.model._matrix(self._values[0], -np.inf if self.goal.maximizes else np.inf)

    @property
    def values(self) -> Floats:
        """V(s), the best of each state's `action_values`. Of shape (S,)."""
        table = self.action_values
        return np.asarray(table.max(axis=1) if self.goal.maximizes else table.min(axis=1))

    def to_frame(self, library: _frames.Library = None) -> Any:
        """Return each pair's state, `action` and `occupancy`, and its `value` if that was found."""
        columns = self.model._pair_columns(slice(None))
        for name, cells in zip(("occupancy", "value"), (self._occupancy, *self._values)):
            columns[_frames.unused(name, columns)] = cells
        return _frames.to_frame(columns, library)

    def _blocks(self, pictures: bool) -> Iterable[Block]:
        grid = ", on a grid over the states" if self.model._about["is_continuous"] else ""
        yield (
            f"Goal: {self.goal}\nCriterion: {self._criterion_text}\n"
            f"Optimum: {spell(self.objective)}{grid}"
        )
        yield Table(["signal", "value"], self.averages.items())
        yield Table(["bound", "price"], zip(self.goal.bounds, self.prices.values(), strict=True))
        yield f"Policy: {self.policy_kind}. {self.explanation}"
        yield from self.policy._blocks(pictures=False)
        yield Picture(self.policy.svg(f"Optimal policy to {self.goal}") if pictures else None)


def _solve(
    model: Model, goal: Goal, criterion: Criterion, values: bool
) -> tuple[str, _native.Policy | None, list[Floats]]:
    return _native.solve(model._listed, goal._json(), criterion, values)


def solve(
    model: Model,
    *,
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
    values: bool = False,
) -> Solution:
    """Find the best policy within some bounds, exactly.

    It solves `max J(r)  subject to  J(c_i) <= b_i` over all policies, as in Altman's
    *Constrained Markov Decision Processes* (1999). The criterion gives a signal's value J:

        average     lim E[r_0 + ... + r_(T-1)] / T
        per="d"     lim E[sum r_t / sum d_t]
        total       E[r_0 + ... + r_end], over one episode
        discount=G  E[sum G^t r_t], which is not normalised
        horizon=N   E[r_0 + ... + r_(N-1)], which may be discounted too

    The default is the total if the model has endings, and otherwise the average.

    Args:
        model: The model. A built-in has a default goal.
        maximize: A term, which is a signal, a state variable or a ratio "a/b".
        minimize: The same, in place of `maximize`.
        subject_to: Bounds such as "cost<=0.2" or "sold/demand>=98%".
        average: Choose the long-run average for each step, or with rates for each unit of time.
        per: Choose the long-run average for each unit of this signal.
        total: Choose the expected sum over an episode.
        discount: Choose the expected discounted sum.
        horizon: Choose the expected sum over this many steps.
        start: In place of the model's: a state, a vector of probabilities, a set or a dict.
        terminal: More states on entering which an episode ends.
        values: Find `Solution.action_values` in the same solve.

    Raises:
        InfeasibleError: No policy keeps the bounds.
        UnboundedError: The objective has no best value.
    """
    criterion = Criterion(average, per, total, discount, horizon)
    goal = checked(model)._goal(goal_text(maximize, minimize, subject_to))
    model = model._adjusted(start, terminal)
    text, policy, arrays = _solve(model, goal, criterion, bool(values))
    answer = read_answer(text, model)
    assert policy is not None
    averages = dict(zip(answer["signal_names"], arrays[0].tolist(), strict=True))
    copied = [
        "objective",
        "gap",
        "criterion",
        "policy_kind",
        "settling_steps",
        "explanation",
        "hints",
    ]
    return Solution(
        model=model,
        goal=goal,
        policy=ModelPolicy._of(model, policy, arrays[1]),
        averages=with_ratios(averages, goal.terms),
        prices={key: math.inf if it is None else it for key, it in answer["prices"].items()},
        _chosen=criterion,
        _criterion_text=answer["criterion_text"],
        _occupancy=arrays[1],
        _values=arrays[2:3],
        **{name: answer[name] for name in copied},
    )
