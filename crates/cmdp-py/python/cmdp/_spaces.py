"""Gymnasium's spaces, and plain descriptions of the same, as state variables.

Gymnasium is not imported: a space is known by the names of its classes.
"""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._labels import number, plain

#: The most pairs of a table. Larger discrete spaces are learned by their variables alone.
MOST_PAIRS = 1_000_000
_MOST_VARIABLES = 100_000
#: Environments write the largest float32 for a bound that they do not have.
_NO_BOUND = 1e30

Builder = Callable[[Iterator[float]], Any]


class Variable(NamedTuple):
    """One of the numbers that describe a state. Either end may be infinite."""

    name: str
    low: float
    high: float
    whole: bool


def _kinds(space: Any) -> set[str]:
    return {kind.__name__ for kind in type(space).__mro__}


def _is_interval(space: Any) -> bool:
    """Two numbers are one, unless they are a list of two counts."""
    if not (isinstance(space, (tuple, list)) and len(space) == 2):
        return False
    are_counts = isinstance(space, list) and all(isinstance(it, numbers.Integral) for it in space)
    return not are_counts and all(isinstance(end, numbers.Real) for end in space)


class Layout:
    """The variables of a space, in the order in which its elements list them."""

    def __init__(self, space: Any, name: str) -> None:
        self.variables: list[Variable] = []
        self.keys: list[list[Any]] = []
        self._build = self._add(space, "")
        if not self.variables:
            raise ValueError(f"the {name} space is empty")
        # A built-in's arrays have names for their entries, some of which are whole numbers.
        self.variables = [Variable(*it) for it in getattr(space, "variables", self.variables)]
        is_finite = all(it.whole and math.isfinite(it.high - it.low) for it in self.variables)
        #: How many elements the space has, if they can be counted.
        self.size = math.prod(self._sizes()) if is_finite else None

    def _sizes(self) -> list[int]:
        return [int(it.high - it.low) + 1 for it in self.variables]

    def _add(self, space: Any, name: str) -> Builder:
        kinds = _kinds(space)
        if "Discrete" in kinds:
            space = range(int(space.start), int(space.start + space.n))
        elif isinstance(space, numbers.Integral):
            space = range(int(space))
        if isinstance(space, range):
            if space.step != 1 or space.start >= space.stop:
                raise ValueError(f"{space} must have a step of 1, and not be empty")
            self._push(name or ("" if self.variables else "state"), space[0], space[-1], True)
            return lambda values: int(next(values))
        if _is_interval(space):
            self._push(name, space[0], space[1], False)
            return next
        if "MultiDiscrete" in kinds:
            return self._add_array(space, name, space.start, space.start + space.nvec - 1)
        if "MultiBinary" in kinds:
            return self._add_array(space, name, np.zeros(space.shape), np.ones(space.shape))
        if "Box" in kinds:
            return self._add_array(space, name, space.low, space.high)
        if isinstance(space, Mapping):
            self.keys.append(list(space))
            prefix = name and f"{name}_"
            named = {key: self._add(part, f"{prefix}{key}") for key, part in space.items()}
            return lambda values: {key: build(values) for key, build in named.items()}
        if "Tuple" in kinds or isinstance(space, (tuple, list)):
            names = (f"{name}_{at}" if name else f"x{at}" for at in itertools.count())
            parts = [self._add(part, own) for part, own in zip(space, names, strict=False)]
            return lambda values: tuple(build(values) for build in parts)
        raise TypeError(
            f"{space!r} is not a Discrete, MultiDiscrete, MultiBinary or Box space, "
            "or a Tuple or Dict of them"
        )

    def _add_array(self, space: Any, name: str, low: Any, high: Any) -> Builder:
        dtype, shape, size = space.dtype, np.shape(low), np.size(low)
        if size > _MOST_VARIABLES:
            raise ValueError(f"{size} numbers are more than the limit of {_MOST_VARIABLES}")
        for at, ends in enumerate(zip(np.ravel(low), np.ravel(high), strict=True)):
            own = name if size == 1 or not name else f"{name}_{at}"
            self._push(own, ends[0], ends[1], dtype.kind in "biu")
        return lambda values: np.fromiter(values, float, size).astype(dtype).reshape(shape)

    def _push(self, name: str, low: Any, high: Any, whole: bool) -> None:
        limit = 2.0**53 if whole else _NO_BOUND
        low, high = float(low), float(high)
        low, high = -math.inf if low < -limit else low, math.inf if high > limit else high
        self.variables.append(Variable(name or f"x{len(self.variables)}", low, high, whole))

    def element(self, values: Sequence[float]) -> Any:
        """Return the element that has these values."""
        return self._build(iter(values))

    def rows(self) -> Iterator[tuple[int, ...]]:
        """Yield the values of every element of a finite space, the last changing fastest."""
        return itertools.product(*(range(int(it.low), int(it.high) + 1) for it in self.variables))


class Actions:
    """Numbers the actions of a discrete space, or of a list of any values."""

    def __init__(self, space: Any) -> None:
        self._reader: _native.Space | None = None
        self.labels: Sequence[Any]
        if isinstance(space, (list, tuple, np.ndarray)):
            self._values = self.labels = [plain(value) for value in space]
            self._numbers = {value: at for at, value in enumerate(self.labels)}
            if not self.labels or len(self._numbers) < len(self.labels):
                raise ValueError("a list of actions needs some, and none of them twice")
            return
        layout = Layout(space, "action")
        if layout.size is None:
            raise ValueError(
                f"actions must be discrete, and {space} is not; wrap it to offer a few values"
            )
        if layout.size > MOST_PAIRS:
            raise ValueError(f"{layout.size} actions are more than the limit of {MOST_PAIRS}")
        self._reader = _native.Space(layout.variables, True, layout.keys)
        self._values = [layout.element(row) for row in layout.rows()]
        first = self._values[0]
        is_plain = isinstance(first, int)
        self.labels = range(first, first + layout.size) if is_plain else list(layout.rows())

    def __len__(self) -> int:
        return len(self.labels)

    def value(self, index: int) -> Any:
        """Return the action of this number."""
        value = self._values[index]
        return value.copy() if isinstance(value, np.ndarray) else value

    def index(self, action: Any) -> int:
        """Return an action's number."""
        try:
            return self._reader.index(action) if self._reader else self._numbers[plain(action)]
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"{action!r} is not one of the {len(self)} actions") from None


class Spaces:
    """An observation space and an action space."""

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        self.given = observation_space, action_space
        self.layout, self.actions = Layout(observation_space, "observation"), Actions(action_space)
        self.is_table = (self.layout.size or math.inf) * len(self.actions) <= MOST_PAIRS
        self.native = _native.Space(self.layout.variables, self.is_table, self.layout.keys)
        self.labels = getattr(observation_space, "labels", None)
        is_count = isinstance(observation_space, numbers.Integral)
        is_bare = "Discrete" in _kinds(observation_space) and not hasattr(
            observation_space, "variables"
        )
        #: Whether an observation only labels a state, so that near numbers need not be alike.
        self.has_labels = self.is_table and (is_count or is_bare)

    def states(self) -> list[Any]:
        """Return a table's states: the values that a model gave them, or numbers or tuples."""
        if self.labels is not None:
            return list(self.labels)
        return [row if len(row) > 1 else number(float(row[0])) for row in self.layout.rows()]

    def __getstate__(self) -> tuple[Any, Any]:
        return self.given

    def __setstate__(self, given: tuple[Any, Any]) -> None:
        Spaces.__init__(self, *given)
