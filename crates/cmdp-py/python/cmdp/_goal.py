"""Goals and criteria."""

import json
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from ._checks import count

Bounds = str | Iterable[str] | None
GoalText = tuple[tuple[str, bool] | None, list[str]]


@dataclass(frozen=True)
class Bound:
    """A bound on a term, which is a signal or a ratio `a/b`."""

    term: str
    relation: Literal["<=", ">="]
    value: float

    def __str__(self) -> str:
        return f"{self.term}{self.relation}{self.value!r}".removesuffix(".0")


@dataclass(frozen=True)
class Goal:
    """A term to maximise or minimise, and bounds on others."""

    objective: str
    maximizes: bool
    bounds: tuple[Bound, ...]

    @classmethod
    def _read(cls, fields: dict[str, Any]) -> "Goal":
        bounds = (
            Bound(it["signal"], "<=" if it["relation"] == "at-most" else ">=", it["bound"])
            for it in fields["constraints"]
        )
        return cls(fields["objective"], fields["sense"] == "maximize", tuple(bounds))

    def _json(self) -> str:
        relations = {"<=": "at-most", ">=": "at-least"}
        constraints = [
            {"signal": it.term, "relation": relations[it.relation], "bound": it.value}
            for it in self.bounds
        ]
        sense = "maximize" if self.maximizes else "minimize"
        return json.dumps({"sense": sense, "objective": self.objective, "constraints": constraints})

    @property
    def terms(self) -> list[str]:
        """The objective and each bounded term, once each."""
        return list(dict.fromkeys([self.objective, *(bound.term for bound in self.bounds)]))

    @property
    def _keys(self) -> list[str]:
        """A name for each bound: its term, or its whole text where a term has two."""
        terms = [bound.term for bound in self.bounds]
        return [str(it) if terms.count(it.term) > 1 else it.term for it in self.bounds]

    def __str__(self) -> str:
        text = f"{'maximize' if self.maximizes else 'minimize'} {self.objective}"
        return f"{text} subject to {', '.join(map(str, self.bounds))}" if self.bounds else text


def goal_text(maximize: str | None, minimize: str | None, subject_to: Bounds) -> GoalText:
    """Check the types of a goal's keywords."""
    if maximize is not None and minimize is not None:
        raise ValueError("give `maximize` or `minimize`, not both")
    objective = minimize if maximize is None else maximize
    if objective is not None and not isinstance(objective, str):
        raise TypeError(f"the objective is a signal's name, not {objective!r}")
    is_list = isinstance(subject_to, Iterable) and not isinstance(subject_to, (str, dict))
    bounds: list[Any] = list(subject_to or ()) if is_list or subject_to is None else [subject_to]
    for bound in bounds:
        if not isinstance(bound, (str, Bound)):
            raise TypeError(f'a bound is text such as "cost<=0.2", not {bound!r}')
    named = None if objective is None else (objective, maximize is not None)
    return named, [str(bound) for bound in bounds]


@dataclass
class Criterion:
    """How a signal's steps add up to its value. With nothing set, it is the model's default."""

    average: bool = False
    per: str | None = None
    total: bool = False
    discount: float | None = None
    horizon: int | None = None

    def __post_init__(self) -> None:
        self.average, self.total = bool(self.average), bool(self.total)
        if self.per is not None and not isinstance(self.per, str):
            raise TypeError(f"`per` is a signal's name, not {self.per!r}")
        if self.discount is not None and not isinstance(self.discount, numbers.Real):
            raise TypeError(f"`discount` is a number, not {self.discount!r}")
        if self.horizon is not None:
            self.horizon = count("horizon", self.horizon, 1, 2**32 - 1)
        kinds = [("average", "per"), ("total",), ("discount", "horizon")]
        given = [[it for it in kind if self._is_set(it)] for kind in kinds]
        names = [of_kind[0] for of_kind in given if of_kind]
        if len(names) > 1:
            raise ValueError(f"`{names[0]}` and `{names[1]}` are two criteria; give one")

    def _is_set(self, name: str) -> bool:
        value = getattr(self, name)
        return value is not None and value is not False
