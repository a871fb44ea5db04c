"""The trade-off between the objective and one term."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from . import _frames, _native
from ._checks import Floats
from ._display import Block, Picture, Shown, Table
from ._goal import Bounds, Criterion, goal_text
from ._model import Model, checked
from ._model_policy import ModelPolicy
from ._solve import read_answer

#: How many corners' policies are built at once for a pickle.
_BATCH = 64


@dataclass(eq=False, repr=False)
class Frontier(Shown):
    """The best objective for every bound on one term. It is linear between its N corners.

    Attributes:
        against: That term's value at each corner, rising. Of shape (N,).
        objective: The objective's value at each corner.
        averages: Each signal's value at each corner.
        slopes: The objective's change for each unit of the term, to the next corner. (N - 1,).
        tolerance: How far the curve can be from those lines. It is 0 unless it was sampled.
        criterion: "average", "total", "discounted" or "horizon".
    """

    model: Model
    against: Floats
    objective: Floats
    averages: dict[str, Floats]
    slopes: Floats
    tolerance: float
    criterion: str
    _about: dict[str, Any]
    #: After a pickle, each corner's policy as it differs from the one before.
    _corners: _native.Corners | list[Any]

    def __len__(self) -> int:
        return len(self.against)

    def policy(self, corner: int) -> ModelPolicy:
        """Return the policy at a corner."""
        corner = range(len(self))[corner]
        if isinstance(self._corners, _native.Corners):
            return ModelPolicy._of(self.model, self._corners.policies(corner, 1)[0])
        listed, tables = self.model._listed, np.empty(0)
        if self.criterion == "horizon":
            return ModelPolicy._of(
                self.model, _native.Policy.from_changes(listed, *self._corners[corner])
            )
        for _, _, size, places, values in self._corners[: corner + 1]:
            tables = tables if len(tables) == size else np.zeros(size)
            tables[places] = values
        is_drawn, weights, *_ = self._corners[corner]
        native = _native.Policy.from_tables(listed, is_drawn, weights, tables, np.empty(0))
        return ModelPolicy._of(self.model, native)

    def __getstate__(self) -> dict[str, Any]:
        if not isinstance(self._corners, _native.Corners):
            return self.__dict__
        stored: list[Any] = []
        last = np.empty(0)
        for first in range(0, len(self), _BATCH):
            for policy in self._corners.policies(first, _BATCH):
                is_drawn, weights, tables, _ = policy.tables(0)
                places = np.flatnonzero(tables != (last if len(last) == len(tables) else 0))
                edit = is_drawn, weights, len(tables), places, tables[places]
                stored.append(policy.changes() or edit)
                last = tables
        return self.__dict__ | {"_corners": stored}

    def to_frame(self, library: _frames.Library = None) -> Any:
        """Return a row for each corner: the term, the objective, the other signals and `slope`."""
        against, objective = self._about["names"]
        columns = {against: self.against, objective: self.objective}
        columns |= {name: cells for name, cells in self.averages.items() if name not in columns}
        columns[_frames.unused("slope", columns)] = np.append(self.slopes, np.nan)
        return _frames.to_frame(columns, library)

    def svg(self) -> str:
        """Draw the curve."""
        return str(self._about["svg"])

    def _blocks(self, pictures: bool) -> Iterable[Block]:
        yield f"Frontier: {self._about['title']}\nCriterion: {self._about['criterion_text']}"
        yield Picture(self.svg())
        rows = zip(
            range(len(self)), self.against, self.objective, [*self.slopes, None], strict=True
        )
        yield Table(["corner", *self._about["names"], "slope to the next"], rows)


def frontier(
    model: Model,
    *,
    against: str,
    maximize: str | None = None,
    minimize: str | None = None,
    subject_to: Bounds = None,
    prefer: Literal["lower", "higher"] | None = None,
    between: tuple[float | None, float | None] = (None, None),
    average: bool = False,
    per: str | None = None,
    total: bool = False,
    discount: float | None = None,
    horizon: int | None = None,
    start: Any = None,
    terminal: Any = None,
) -> Frontier:
    """Trace `f(b) = max J(r)  subject to  J(c) <= b` for every b, under any other bounds.

    The keywords that are not listed here are those of `solve`, and so are the errors.

    Args:
        against: The term c. A bound on it is marked in the picture, and not enforced.
        prefer: Which way c improves. The default is as its bound says, or else the way that
            costs objective.
        between: The least and the greatest value of c to trace.
    """
    if prefer not in (None, "lower", "higher"):
        raise ValueError(f'`prefer` is "lower" or "higher", not {prefer!r}')
    low, high = between
    ends = -math.inf if low is None else low, math.inf if high is None else high
    criterion = Criterion(average, per, total, discount, horizon)
    goal = checked(model)._goal(goal_text(maximize, minimize, subject_to))
    model = model._adjusted(start, terminal)
    higher = None if prefer is None else prefer == "higher"
    text, corners = _native.frontier(model._listed, goal._json(), criterion, against, higher, ends)
    answer = read_answer(text, model)
    assert corners is not None
    points = answer.pop("points")
    signals = answer["signal_names"]
    return Frontier(
        model=model,
        against=np.array([it["against"] for it in points], float),
        objective=np.array([it["objective"] for it in points], float),
        averages={
            name: np.array([it["averages"][name] for it in points], float) for name in signals
        },
        slopes=np.array([it["slope"] for it in points[:-1]], float),
        tolerance=answer["tolerance"],
        criterion=answer["criterion"],
        _about=answer,
        _corners=corners,
    )
