"""The one form in which a model reaches the extension."""

import dataclasses
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._checks import Floats, floats, real_array
from ._labels import fields, names_of, plain

Indices = NDArray[np.uint32]


@dataclass
class Listing:
    """A model as compressed sparse rows: states have pairs, and pairs have outcomes."""

    first_pair: Indices
    #: By pair: a position in `action_names`.
    actions: Indices
    first_outcome: Indices
    next_states: Indices
    #: By outcome: a probability, or a rate.
    weights: Floats
    signal_names: list[str]
    #: Each signal has one of these two. With rates it may have both: the first accrues.
    by_pair: list[Floats | None]
    by_outcome: list[Floats | None]
    action_names: list[str]
    state_names: list[str] | None = None
    #: By pair. A pair whose probabilities are all 0 is not on offer either.
    offered: NDArray[np.bool_] | None = None
    #: By outcome: whether it ends the episode.
    ends: NDArray[np.bool_] | None = None
    has_rates: bool = False
    #: By pair: whether it takes no time.
    instant: NDArray[np.bool_] | None = None
    starts: list[tuple[int, float]] = field(default_factory=lambda: [(0, 1.0)])
    terminal: list[int] = field(default_factory=list)
    variable_names: list[str] = field(default_factory=list)
    #: By state, then by variable.
    variables: Floats | None = None
    is_listed_by_variables: bool = False
    is_named_by_variables: bool = False

    def name_states(self, states: Sequence[Hashable], variables: Sequence[str] | None) -> None:
        """Name the states, and take their variables if each is a few numbers."""
        self.state_names = None if isinstance(states, range) else names_of(states)
        if variables is None and (not states or fields(states[0]) is None):
            return
        rows = [fields(state) or fields((state,)) or () for state in states]
        if variables is None:
            variables = _field_names(states[0], len(rows[0]))
            is_alike = len(set(map(type, states))) == 1 and len(set(map(len, rows))) == 1
            if not (is_alike and all(abs(value) < 2**53 for row in rows for value in row)):
                return
        names = [variables] if isinstance(variables, str) else list(variables)
        for state, row in zip(states, rows, strict=True):
            if len(row) != len(names):
                raise ValueError(f"state {state!r} is not one number for each of {names}")
        self.variable_names, self.variables = names, floats(rows)
        self.is_listed_by_variables = True


def _field_names(state: Any, size: int) -> list[str]:
    if dataclasses.is_dataclass(state):
        return [field.name for field in dataclasses.fields(state)]
    return list(getattr(state, "_fields", [f"x{position}" for position in range(size)]))


def indices(values: Any) -> Indices:
    """Return positions in the extension's type, without a copy if they are SciPy's usual."""
    array = np.ascontiguousarray(values)
    return array.view(np.uint32) if array.dtype == np.int32 else array.astype(np.uint32)


def offsets(rows: Any, size: int) -> Indices:
    """Return where each of `size` rows begins, given every entry's row."""
    counts = np.bincount(np.asarray(rows, np.intp), minlength=size)
    return indices(np.concatenate([[0], np.cumsum(counts)]))


def finder(states: Sequence[Hashable]) -> Callable[[Any], int]:
    """Return the function from a state to its position."""
    positions = None if isinstance(states, range) else {it: at for at, it in enumerate(states)}

    def find(state: Any) -> int:
        try:
            if positions is None:
                return states.index(operator.index(state))
            return positions[plain(state)]
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"{state!r} is not one of the {len(states)} states") from None

    return find


def _is_array(value: Any) -> bool:
    return bool(getattr(value, "shape", ()))


def start_weights(start: Any, size: int, find: Callable[[Any], int]) -> list[tuple[int, float]]:
    """Read a state, a vector of probabilities, a set of states or a weight for each of some."""
    if isinstance(start, Mapping):
        return [(find(state), float(weight)) for state, weight in start.items()]
    if isinstance(start, set):
        return sorted((find(state), 1.0) for state in start)
    if not (isinstance(start, list) or _is_array(start)):
        return [(find(start), 1.0)]
    vector = real_array("`start`", start).astype(float)
    if vector.shape != (size,) or abs(vector.sum() - 1) > 1e-3 or np.isnan(vector).any():
        raise ValueError(
            f"a list or an array as `start` must be {size} probabilities that sum to 1; "
            "for several states, give a set of them, or a dict of their weights"
        )
    return [(int(state), vector[state]) for state in np.flatnonzero(vector)]


def several(states: Any) -> list[Any]:
    """Read one state, or a list, a set, a range or an array of them."""
    if isinstance(states, (list, set, range)) or _is_array(states):
        return [plain(state) for state in states]
    return [] if states is None or states == () else [states]
