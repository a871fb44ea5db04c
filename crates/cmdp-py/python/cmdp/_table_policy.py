"""Policies that go by the names of states, with no model beside them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._checks import Floats
from ._display import Block, Picture, Table
from ._labels import fields, name_of, plain, take, value_of
from ._model import FilePath
from ._policy import Policy


class TablePolicy(Policy):
    """One table, as its file has it: the states that it lists, and `*` for all others.

    Where there is no `*` and the states fill a grid, it is interpolated between them. A state
    with several variables is a sequence of their values, or a mapping from their names.
    """

    def __init__(
        self,
        native: _native.PolicyTable,
        states: Mapping[Hashable, str] | None = None,
        actions: Mapping[Hashable, str] | None = None,
    ) -> None:
        self._native = native
        #: The names of the values that are not numbers.
        self._states, self._given = dict(states or {}), dict(actions or {})
        self._columns, names = native.header()
        by_name = {name: value for value, name in self._given.items()}
        self._actions = [by_name[it] if it in by_name else value_of(it) for it in names]

    @property
    def columns(self) -> list[str]:
        """The state's variables, or just `state`."""
        return list(self._columns)

    @property
    def actions(self) -> Sequence[Any]:
        """The actions of all states, in the order of their probabilities."""
        return self._actions

    def action_probabilities(self, state: Any, step: int | None = None) -> Floats:
        """Return the probability of each of `actions` in a state."""
        if hasattr(state, "keys"):
            state = [state[column] for column in self._columns]
        state = plain(state)
        parts = fields(state) or (state if isinstance(state, tuple) else (state,))
        parts = parts if len(parts) == len(self._columns) else (state,)
        return np.array(self._native.probabilities([cell_text(it, self._states) for it in parts]))

    def save(self, path: FilePath) -> None:
        """Write it as CSV, in the command line's format."""
        self._native.write(path)

    def _table(self) -> dict[str, Any]:
        states, actions, probabilities = zip(*self._native.rows(), strict=True)
        by_name = {name: value for value, name in self._states.items()}
        columns = {
            column: take([by_name[it] if it in by_name else value_of(it) for it in cells], ...)
            for column, cells in zip(self._columns, zip(*states, strict=True), strict=True)
        }
        return columns | {
            "action": take(self.actions, list(actions)),
            "probability": np.array(probabilities),
        }

    def svg(self, title: str = "Policy") -> str | None:
        """Draw it as a map over the state variables, if it can be drawn."""
        return self._native.svg(title)

    def _blocks(self, pictures: bool) -> Iterable[Block]:
        table = self._table()
        yield Picture(self.svg() if pictures else None)
        yield Table(list(table), zip(*table.values(), strict=True))

    def __getstate__(self) -> dict[str, Any]:
        return {"csv": self._native.to_csv(), "states": self._states, "actions": self._given}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        native = _native.PolicyTable.from_csv(stored["csv"])
        TablePolicy.__init__(self, native, stored["states"], stored["actions"])


def cell_text(value: Any, names: Mapping[Hashable, str]) -> str:
    """Spell a state, or one of its variables, as the log did."""
    return names.get(value) or name_of(value)
