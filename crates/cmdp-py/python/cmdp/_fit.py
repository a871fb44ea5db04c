"""A policy from a log, with what the log can vouch for."""

import json
import math
import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from . import _frames, _native
from ._display import Block, Picture, Preformatted, Shown
from ._errors import InfeasibleError, as_keywords
from ._goal import Bounds, Criterion, Goal, goal_text
from ._labels import name_of
from ._learner import goal_to_learn
from ._listing import several
from ._policy import Policy
from ._table_policy import TablePolicy, cell_text

#: A path, or a frame's name in messages and its columns.
Source = str | tuple[str, list[_frames.Spelt]]


@dataclass
class Question:
    """All that the extension fits from."""

    logs: list[Source]
    state: list[str]
    start: list[str]
    terminal: list[str]
    goal: str | None
    criterion: Criterion
    confidence: float | None
    evaluate: Source | None
    features: Source | None


@dataclass(eq=False, repr=False)
class Fit(Shown):
    """A policy, and what a log says of it. Each dict is by signal, and then by the goal's ratios.

    Attributes:
        status: "optimal", or "evaluated" for a policy that was given, or "insufficient".
        objective: The objective's estimate, if there is a goal.
        averages: The estimates under the criterion.
        intervals: Their lower and upper confidence limits.
        logged: What the logged policy achieved.
        missed: The bounds that those limits do not keep.
        more_data: Where more steps would help most: a `state`, an `action` and its `tries`.
        notes: What the checks of the log found.
        steps: The steps in the log.
    """

    status: str
    goal: Goal | None
    criterion: str
    confidence: float | None
    objective: float | None
    averages: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    logged: dict[str, float]
    missed: list[str]
    more_data: list[dict[str, Any]]
    notes: list[str]
    steps: int
    _policy: TablePolicy | None
    _summary: str

    @property
    def policy(self) -> TablePolicy:
        """The policy that was found. It is defined in every state, even one that the log lacks."""
        if self._policy is None:
            raise AttributeError(f"a fit whose status is {self.status!r} has no policy of its own")
        return self._policy

    def to_frame(self, library: _frames.Library = None) -> Any:
        """Return a row for each signal: its `estimate`, `low`, `high` and `logged`."""
        names = list(self.averages)
        low, high = ([self.intervals[name][end] for name in names] for end in (0, 1))
        columns = {"signal": names, "estimate": list(self.averages.values()), "low": low}
        columns |= {"high": high, "logged": [self.logged[name] for name in names]}
        return _frames.to_frame(columns, library)

    def _blocks(self, pictures: bool) -> Iterable[Block]:
        yield Preformatted(self._summary)
        if pictures and self._policy is not None:
            yield Picture(self._policy.svg(f"Policy fitted to {self.goal}"))


class InsufficientDataError(InfeasibleError):
    """The log cannot vouch for any policy that keeps the bounds.

    Attributes:
        fit: The figures of the policy that comes closest, and where `more_data` would help.
    """

    def __init__(self, message: str, fit: Fit | None = None) -> None:
        super().__init__(message, conflict=fit.missed if fit else ())
        self.fit = fit


class _Sources:
    """Reads frames, and names the values in them alike."""

    def __init__(self, given: list[Any], state: list[str]) -> None:
        frames = [it for it in given if it is not None and not isinstance(it, (str, os.PathLike))]
        self._columns = {id(it): _frames.read_columns(it, splits=True) for it in frames}
        every = [column for columns in self._columns.values() for column in columns]
        self.actions = _frames.name_values(it for it in every if it.means(*_frames.ACTIONS))
        keys = [*_frames.STATES, *(prefix + name for name in state for prefix in ("", "next"))]
        self.states = _frames.name_values(it for it in every if it.means(*keys))
        #: The state's columns, of which one that held arrays has become several.
        self.state = [part for name in state for part in self._parts(name, every)]

    @staticmethod
    def _parts(name: str, columns: list[_frames.Column]) -> Iterable[str]:
        return dict.fromkeys(it.name for it in columns if it.whole == name) or [name]

    def source(self, given: Any, name: str) -> Source:
        if isinstance(given, (str, os.PathLike)):
            return os.fsdecode(given)
        return name, _frames.spell(self._columns[id(given)], self.states, self.actions)

    def name(self, state: Hashable) -> str:
        return name_of(state) if isinstance(state, tuple) else cell_text(state, self.states)


def fit(
    log: Any,
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    subject_to: Bounds = None,
    confidence: float | None = 0.95,
    state: str | Sequence[str] = (),
    evaluate: Any = None,
    features: Any = None,
    average: bool = False,
    per: str | None = None,
    total: bool = False,
    discount: float | None = None,
    horizon: int | None = None,
    start: Any = None,
    terminal: Any = None,
) -> Fit:
    """Find the best policy that a log shows to keep some bounds, with a stated confidence.

    With `P(J(c_i) <= b_i for every i) >= confidence` as its aim, it plans on an estimate of the
    system, and stays near what was logged wherever the log is thin. The goal and the criterion
    are as in `solve`, but a horizon is refused.

    Args:
        log: A pandas or polars frame, a dict of columns, a list of rows or a CSV file, or a
            list of those. It has a row for each step: `state` or its variables, `action`, and the signals. `next_state`,
            `terminated`, `truncated` and `episode` are optional. A column whose cells are arrays
            of one length counts as that many variables.
        confidence: The chance that every bound is kept. `None` takes the estimate for the truth.
        state: The state's columns, where there is no `state` and they have no `next_` twins.
        evaluate: A policy, or its frame or file, to give intervals for in place of finding one.
            The goal is then optional, and a log that is too thin is a `status` and no error.
        features: A frame or a file with a row for each pair: the state, `action` and each feature.
        start: A state or a list of them, where episodes begin in place of where the log's did.
        terminal: A state or a list of them, on entering which an episode ends.

    Raises:
        InsufficientDataError: The log cannot vouch for any policy that keeps the bounds.
    """
    criterion = Criterion(average, per, total, discount, horizon)
    has_goal = any(goal_text(maximize, minimize, subject_to))
    goal = goal_to_learn(maximize, minimize, subject_to, None) if has_goal else None
    is_many = isinstance(log, (list, tuple)) and not _frames.are_records(log)
    logs = list(log) if is_many else [log]
    if not logs or any(it is None for it in logs):
        raise TypeError("`log` is a frame or a file, or a list of them")
    if isinstance(evaluate, Policy):
        evaluate = evaluate._table()
    sources = _Sources([*logs, evaluate, features], [state] if isinstance(state, str) else [*state])
    numbered = ["the frame"] if len(logs) == 1 else [f"frame {at}" for at in range(len(logs))]
    question = Question(
        logs=[sources.source(*pair) for pair in zip(logs, numbered, strict=True)],
        state=sources.state,
        start=[sources.name(it) for it in several(start)],
        terminal=[sources.name(it) for it in several(terminal)],
        goal=goal._json() if goal else None,
        criterion=criterion,
        confidence=confidence,
        evaluate=None if evaluate is None else sources.source(evaluate, "the policy's frame"),
        features=None if features is None else sources.source(features, "the features' frame"),
    )
    with _frames.by_rows():
        text, summary, table = _native.fit(question)
    answer = json.loads(text)

    def known(value: float | None, otherwise: float = math.nan) -> float:
        return otherwise if value is None else value

    result = Fit(
        goal=goal,
        averages={name: known(it) for name, it in answer["averages"].items()},
        logged={name: known(it) for name, it in answer["logged"].items()},
        intervals={
            name: (known(low, -math.inf), known(high, math.inf))
            for name, (low, high) in answer["intervals"].items()
        },
        notes=[as_keywords(note) for note in answer["notes"]],
        _policy=TablePolicy(table, sources.states, sources.actions) if table else None,
        _summary=as_keywords(summary),
        **{
            it: answer[it]
            for it in (
                "status",
                "criterion",
                "confidence",
                "objective",
                "missed",
                "more_data",
                "steps",
            )
        },
    )
    if result.status == "insufficient" and evaluate is None:
        raise InsufficientDataError(f"the log is insufficient\n\n{result!r}", result)
    return result
