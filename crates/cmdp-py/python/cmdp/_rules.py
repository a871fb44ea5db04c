"""Models from Python functions, and from Gymnasium's tables."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from ._checks import Floats, floats
from ._labels import names_of
from ._listing import Listing, indices, several

_MOST_ACTIONS = 1_000_000
_FORM = "(next_state, probability, {signal: value}), with True after it for an ending"


class _Columns:
    """Signals by row. One that a row leaves out is 0 there."""

    def __init__(self) -> None:
        self.columns: dict[str, tuple[array[int], array[float]]] = {}

    def add(self, row: int, signals: Mapping[str, float]) -> None:
        for name, value in signals.items():
            if name not in self.columns:
                if not isinstance(name, str):
                    raise TypeError(f"a signal's name is text, not {name!r}")
                self.columns[name] = array("I"), array("d")
            rows, values = self.columns[name]
            rows.append(row)
            values.append(value)

    def dense(self, name: str, size: int) -> Floats | None:
        if name not in self.columns:
            return None
        rows, values = self.columns[name]
        column = np.zeros(size)
        column[np.asarray(rows)] = values
        return column


class Search:
    """Lists every state that can be reached from those that it is given, breadth first."""

    def __init__(self, states: Iterable[Hashable], most_states: int, most_transitions: int) -> None:
        self.states = list(states)
        self._numbers = {state: at for at, state in enumerate(self.states)}
        self._actions: dict[Hashable, int] = {}
        self._limits = most_states, most_transitions
        self._first_pair, self._first_outcome = array("I", [0]), array("I", [0])
        self._pair_actions, self._next_states = array("I"), array("I")
        self._weights, self._endings = array("d"), array("I")
        self._emitted, self._accrued = _Columns(), _Columns()

    @property
    def actions(self) -> list[Hashable]:
        """The actions that have been met."""
        return list(self._actions)

    def run(
        self,
        actions: Callable[[Any], Iterable[Any]],
        outcomes: Callable[[Any, Any], Iterable[Any]],
        is_terminal: Callable[[Any], object],
        accrue: Callable[[Any, Any], Mapping[str, float]] | None = None,
    ) -> Listing:
        """Visit each state, while the list of them grows."""
        terminal = []
        for number, state in enumerate(self.states):
            if is_terminal(state):
                terminal.append(number)
            else:
                self._add_state(state, actions(state), outcomes, accrue)
            self._first_pair.append(len(self._pair_actions))
        names = list({**self._emitted.columns, **self._accrued.columns})
        ends = np.zeros(len(self._weights), bool)
        ends[np.asarray(self._endings)] = True
        return Listing(
            first_pair=indices(self._first_pair),
            actions=indices(self._pair_actions),
            first_outcome=indices(self._first_outcome),
            next_states=indices(self._next_states),
            weights=floats(self._weights),
            signal_names=names,
            by_pair=[self._accrued.dense(name, len(self._pair_actions)) for name in names],
            by_outcome=[self._emitted.dense(name, len(self._weights)) for name in names],
            action_names=names_of(self.actions),
            ends=ends,
            terminal=terminal,
        )

    def _add_state(
        self,
        state: Hashable,
        actions: Iterable[Any],
        outcomes: Callable[[Any, Any], Iterable[Any]],
        accrue: Callable[[Any, Any], Mapping[str, float]] | None,
    ) -> None:
        first = len(self._pair_actions)
        for action in actions:
            if accrue is not None:
                self._accrued.add(len(self._pair_actions), accrue(state, action))
            self._pair_actions.append(self._actions.setdefault(action, len(self._actions)))
            for outcome in outcomes(state, action):
                try:
                    self._add_outcome(*outcome)
                except (TypeError, AttributeError) as error:
                    raise TypeError(
                        f"state {state!r}, action {action!r}: an outcome is {_FORM}, and a state "
                        f"can be hashed; {outcome!r} does not fit"
                    ) from error
            self._first_outcome.append(len(self._weights))
            if len(self._pair_actions) - first > _MOST_ACTIONS:
                raise ValueError(f"state {state!r} has more than {_MOST_ACTIONS} actions")
        own = self._pair_actions[first:]
        if not own:
            raise ValueError(
                f"state {state!r} has no action; if it ends an episode, use `terminal`"
            )
        if len(set(own)) < len(own):
            raise ValueError(f"state {state!r} lists an action twice")

    def _add_outcome(
        self, state: Hashable, weight: float, signals: Mapping[str, float], ends: bool = False
    ) -> None:
        if weight == 0:
            # An impossible outcome must not bring its state into the model.
            return
        row = len(self._weights)
        self._weights.append(weight)
        self._emitted.add(row, signals)
        if ends:
            self._endings.append(row)
        number = 0 if ends else self._numbers.setdefault(state, len(self.states))
        self._next_states.append(number)
        if number == len(self.states):
            self.states.append(state)
        if number >= self._limits[0] or row >= self._limits[1]:
            what = "states" if number >= self._limits[0] else "transitions"
            raise ValueError(
                f"more than {self._limits[what == 'transitions']} {what} can be reached, the "
                f"latest state being {state!r}; cap any counter that grows for ever, or raise "
                f"`most_{what}`"
            )


def predicate(states: Any) -> Callable[[Any], object]:
    """Return a test for being among some states, unless they are given as one."""
    return states if callable(states) else set(several(states)).__contains__


def gymnasium_table(
    env: Any, signals: Callable[[int, int, int], Mapping[str, float]] | None
) -> tuple[Listing, Search]:
    """List `env.unwrapped.P`, whose outcomes are (probability, next state, reward, terminated)."""
    table: Any = getattr(getattr(env, "unwrapped", env), "P", None)
    if not isinstance(table, (Mapping, list)):
        raise TypeError(f"{env} has no table `P` of its transitions; `cmdp.learn` needs none")

    def keys(rows: Any) -> Iterable[Any]:
        return rows.keys() if isinstance(rows, Mapping) else range(len(rows))

    def outcomes(state: int, action: int) -> Iterable[Any]:
        for probability, following, reward, terminated in table[state][action]:
            more = {} if signals is None else signals(state, action, following)
            yield following, probability, {"reward": reward, **more}, terminated

    search = Search(sorted(keys(table)), 100_000_000, 500_000_000)
    return search.run(lambda state: sorted(keys(table[state])), outcomes, lambda _: False), search
