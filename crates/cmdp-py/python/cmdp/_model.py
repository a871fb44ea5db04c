"""Models."""

import dataclasses
import json
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _frames, _native, _rules
from ._checks import Floats, Integers, count, floats, settings
from ._display import Block, Shown, Table
from ._goal import Goal, GoalText
from ._labels import distinct, name_of, names_of, plain, states_of, take, value_of, values_of
from ._listing import Listing, finder, indices, several, start_weights

if TYPE_CHECKING:
    from .envs import ModelEnv

FilePath = str | os.PathLike[str]
Signals = Mapping[str, Any] | ArrayLike


class Model(Shown):
    """A system whose transitions are known. Each step emits named signals.

    Make one with `cmdp.read`, `cmdp.builtin`, `Model.explore` or a `Model.from_*` method.
    A model does not change, and has no goal: `cmdp.solve` takes that.
    """

    def __init__(
        self,
        source: _native.Model,
        states: Sequence[Hashable] | None = None,
        actions: Mapping[str, Hashable] | None = None,
    ) -> None:
        if not isinstance(source, _native.Model):
            raise TypeError("make a model with `cmdp.read`, `Model.explore` or `Model.from_*`")
        self._source = source
        self._given_states = states
        #: The value of each action's name.
        self._given_actions = dict(actions or {})
        self._builtin: tuple[str, list[tuple[str, str]]] | None = None

    @classmethod
    def _of(cls, listing: Listing, states: Sequence[Hashable], actions: Iterable[Any]) -> "Model":
        by_name = dict(zip(listing.action_names, actions, strict=True))
        return cls(_native.Model.from_listing("model", listing), states, by_name)

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        signals: Signals,
        *,
        axes: str,
        start: Any = None,
        terminal: Any = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        variables: Sequence[str] | None = None,
        pair_axes: str | None = None,
    ) -> "Model":
        """Make a model of S states and A actions from arrays of any real dtype and order.

        An action is not on offer where its row of `P` is all 0, or where a signal is `-inf`.

        Args:
            P: The transition probabilities, of shape (S, A, S) or (A, S, S). The latter may be a
                list of SciPy sparse matrices.
            signals: An array for each name: by state (S,), by pair (S, A), or shaped like `P`.
                A lone array is named `reward`.
            axes: "state,action,next" or "action,state,next", for `P`.
            start: A state, a vector of S probabilities, a set of states or a dict of weights.
                The default is the first state.
            terminal: A state, or a list of them, on entering which an episode ends.
            states: A label for each state. The default is its position.
            actions: A label for each action, likewise.
            variables: The names of the numbers that each state's label consists of.
            pair_axes: "state,action" or "action,state", for signals by pair. It is needed only
                where `P` is by action and S = A, so that their shape cannot tell.
        """
        listing, width = _arrays.dense(P, signals, axes, pair_axes)
        labels = range(width) if actions is None else distinct("actions", actions, width)
        listing.action_names = names_of(labels)
        return cls._labelled(listing, labels, states, variables, start, terminal)

    @classmethod
    def from_pairs(
        cls,
        Q: Any,
        signals: Signals,
        *,
        states: ArrayLike,
        actions: Iterable[Hashable],
        start: Any = None,
        terminal: Any = None,
    ) -> "Model":
        """Make a model from L state-action pairs in any order, as QuantEcon's `DiscreteDP` does.

        Args:
            Q: The transition probabilities, of shape (L, S), as a SciPy sparse or a dense array.
            signals: An array for each name: by pair (L,), by state (S,), or shaped like `Q`.
            states: Each row's state, from 0 to S - 1. QuantEcon calls it `s_indices`.
            actions: Each row's action, as any values. QuantEcon calls it `a_indices`.
            start: As in `from_arrays`.
            terminal: As in `from_arrays`.
        """
        listing, labels = _arrays.pairs(Q, signals, states, actions)
        return cls._labelled(listing, labels, None, None, start, terminal)

    @classmethod
    def _labelled(
        cls,
        listing: Listing,
        actions: Sequence[Hashable],
        states: Iterable[Hashable] | None,
        variables: Sequence[str] | None,
        start: Any,
        terminal: Any,
    ) -> "Model":
        size = len(listing.first_pair) - 1
        labels = range(size) if states is None else distinct("states", states, size)
        listing.name_states(labels, variables)
        find = finder(labels)
        if start is not None:
            listing.starts = start_weights(start, size, find)
        listing.terminal = [find(state) for state in several(terminal)]
        return cls._of(listing, labels, actions)

    @classmethod
    def from_frame(cls, frame: Any, *, start: Any = None, terminal: Any = None) -> "Model":
        """Make a model from a pandas or polars frame, or a dict of columns.

        It has a model file's columns, and a row for each outcome: `state`, `action`,
        `next_state`, `probability` or `rate`, and one for each signal. Columns with a `next_`
        twin may stand for the state. `terminated` and `start_probability` are optional.

        Args:
            frame: The rows. The first one's state is the default start.
            start: As in `from_arrays`.
            terminal: As in `from_arrays`. Such states need no rows.
        """
        columns = _frames.read_columns(frame)
        states = _frames.name_values(it for it in columns if it.means(*_frames.STATES))
        actions = _frames.name_values(it for it in columns if it.means(*_frames.ACTIONS))
        endings = [states.get(state) or name_of(state) for state in several(terminal)]
        with _frames.by_rows():
            model = cls(
                _native.Model.from_columns(_frames.spell(columns, states, actions), endings)
            )

        def values(names: list[str], given: dict[Hashable, str]) -> list[Hashable]:
            by_name = {name: value for value, name in given.items()}
            return [by_name[name] if name in by_name else value_of(name) for name in names]

        if not model.variables:
            model._given_states = values(model._source.state_names(), states)
        names = model._source.pairs([])[2]
        model._given_actions = dict(zip(names, values(names, actions), strict=True))
        return model._adjusted(start, None)

    @classmethod
    def from_gymnasium(
        cls,
        env: Any,
        *,
        signals: Callable[[int, int, int], Mapping[str, float]] | None = None,
        start: Any = None,
    ) -> "Model":
        """Make a model from the table `env.unwrapped.P`, with its endings and its starts.

        The signal is `reward`. A time limit is no part of the table: pass it to `cmdp.solve` as
        `horizon`. Wrappers are not applied.

        Args:
            env: An environment such as FrozenLake, Taxi or CliffWalking.
            signals: A function of (state, action, next_state) that gives more signals, by name.
            start: As in `from_arrays`. The default is `env.unwrapped.initial_state_distrib`.
        """
        listing, search = _rules.gymnasium_table(env, signals)
        if start is None:
            start = getattr(getattr(env, "unwrapped", env), "initial_state_distrib", None)
        if start is None:
            raise ValueError(f"{env} has no `initial_state_distrib`, so give `start`")
        return cls._labelled(listing, search.actions, search.states, None, start, None)

    @classmethod
    def explore(
        cls,
        start: Any,
        actions: Callable[[Any], Iterable[Hashable]] | Iterable[Hashable],
        outcomes: Callable[[Any, Any], Iterable[Sequence[Any]]],
        *,
        terminal: Any = None,
        variables: Sequence[str] | None = None,
        rates: bool = False,
        accrue: Callable[[Any, Any], Mapping[str, float]] | None = None,
        most_states: int = 5_000_000,
        most_transitions: int = 50_000_000,
    ) -> "Model":
        """Make a model of every state that some rules can reach. States and actions are hashable.

        Args:
            start: A state, a set of them, or a dict of their weights.
            actions: A function from a state to its actions, or one list for all states.
            outcomes: A function of (state, action) that yields
                `(next_state, probability, {signal: value})`. A signal that is left out is 0.
                A fourth item that is true ends the episode.
            terminal: States on entering which an episode ends, or a test for them.
            variables: The names of the numbers that each state consists of. A named tuple and a
                dataclass have their own.
            rates: Whether time is continuous. Outcomes then have rates in place of
                probabilities, and their signals are lump sums.
            accrue: With rates, a function of (state, action) that gives what each signal gains
                for each unit of time.
            most_states: The search gives up after finding this many.
            most_transitions: Likewise.
        """
        if accrue is not None and not rates:
            raise ValueError("`accrue` is for continuous time; add rates=True")
        if isinstance(start, (list, np.ndarray)):
            raise TypeError("a state must be hashable, so make `start` a tuple, or a set of states")
        if isinstance(start, set):
            start = dict.fromkeys(sorted(start, key=repr), 1.0)
        weights = start if isinstance(start, Mapping) else {start: 1.0}
        listed = [] if callable(actions) else list(actions)
        limits = count("most_states", most_states), count("most_transitions", most_transitions)
        search = _rules.Search([it for it, weight in weights.items() if weight != 0], *limits)
        offered = actions if callable(actions) else lambda _: listed
        listing = search.run(offered, outcomes, _rules.predicate(terminal), accrue)
        listing.has_rates = bool(rates)
        listing.starts = list(enumerate(float(it) for it in weights.values() if it != 0))
        listing.name_states(search.states, variables)
        return cls._of(listing, search.states, search.actions)

    @cached_property
    def _about(self) -> dict[str, Any]:
        return dict(json.loads(self._source.describe()))

    @cached_property
    def _listed(self) -> _native.Model:
        return self._source.listed()

    @cached_property
    def _about_listed(self) -> dict[str, Any]:
        return dict(json.loads(self._listed.describe()))

    @cached_property
    def _pairs(self) -> tuple[Integers, Integers, Sequence[Hashable]]:
        """Each pair's state and action, and the actions' values."""
        first_pair, actions, names = self._listed.pairs(list(self._given_actions))
        given = self._given_actions
        values = [given.get(name, name) for name in names] if given else values_of(names)
        return np.repeat(np.arange(len(first_pair) - 1), np.diff(first_pair)), actions, values

    @property
    def name(self) -> str:
        """The built-in's name, or the file's."""
        return str(self._about["name"])

    @property
    def signals(self) -> dict[str, tuple[float, float]]:
        """Each signal's least and greatest value."""
        return {it["name"]: (it["low"], it["high"]) for it in self._about["signals"]}

    @property
    def variables(self) -> list[str]:
        """The names of the numbers that describe a state. A goal may use them as signals."""
        return [name for name, *_ in self._about["variables"]]

    @cached_property
    def states(self) -> Sequence[Hashable]:
        """The states, in the order of the rows of every array.

        From a file they are integers if all can be, tuples of variables, or else text.
        A continuous built-in has those of its grid.
        """
        if self._given_states is not None:
            return self._given_states
        if self._about_listed["is_listed_by_variables"]:
            return states_of(self._variable_table())
        if len(self._about_listed["variables"]) > 1:
            tuples = states_of(self._variable_table())
            if len(set(tuples)) == len(tuples):
                return tuples
        return values_of(self._listed.state_names())

    @property
    def actions(self) -> Sequence[Hashable]:
        """The actions of all states, in the order of the columns of every array."""
        return self._pairs[2]

    @property
    def start(self) -> dict[Hashable, float]:
        """The probability of each state in which a run can begin."""
        return {self.states[state]: share for state, share in self._listed.starts()}

    @cached_property
    def _find(self) -> Callable[[Any], int]:
        return finder(self.states)

    def index(self, state: Any) -> int:
        """Return a state's position. It may be given by its name, or as a dict of variables."""
        try:
            return self._find(state)
        except ValueError:
            pass
        if isinstance(state, Mapping) and self.variables and set(self.variables) <= set(state):
            return self.index(tuple(state[name] for name in self.variables))
        state = plain(state)
        if isinstance(state, tuple) and len(state) == 1:
            return self.index(state[0])
        return self._listed.state_index(name_of(state))

    def _variable_table(self) -> Floats:
        return self._listed.variables().reshape(self._about_listed["states"], -1)

    def _goal(self, text: GoalText) -> Goal:
        return Goal._read(json.loads(self._source.goal(text)))

    def _adjusted(self, start: Any, terminal: Any) -> "Model":
        endings = [self.index(state) for state in several(terminal)]
        if start is None and not endings:
            return self
        starts = [] if start is None else start_weights(start, len(self.states), self.index)
        if start is not None and not starts:
            raise ValueError("`start` has no state")
        return Model(
            self._listed.adjusted(starts, endings), self._given_states, self._given_actions
        )

    def _matrix(self, by_pair: Floats, fill: float = 0.0) -> Floats:
        """Lay out values by pair as (states, actions)."""
        states, actions, values = self._pairs
        matrix = np.full((self._about_listed["states"], len(values)), fill)
        matrix[states, actions] = by_pair
        return matrix

    def _state_columns(self, states: Any, prefix: str = "") -> dict[str, Any]:
        if not self._about_listed["is_listed_by_variables"]:
            return {f"{prefix}state": take(self.states, states)}
        table = self._variable_table()[states]
        return {
            prefix + name: table[:, at].astype(np.int64 if is_whole and high < 2**53 else float)
            for at, (name, _, high, is_whole) in enumerate(self._about_listed["variables"])
        }

    def _pair_columns(self, pairs: Any) -> dict[str, Any]:
        states, actions, values = self._pairs
        return {**self._state_columns(states[pairs]), "action": take(values, actions[pairs])}

    def _listing(self) -> Listing:
        """List the model again, as the builder takes it."""
        native, about = self._listed, self._about_listed
        first_pair, actions, action_names = native.pairs(list(self._given_actions))
        first_outcome, next_states, weights = native.transitions()
        emitted = native.emissions().reshape(len(weights), len(about["signals"])).T
        own = [at for at in range(len(emitted)) if at not in (about["ending"], about["duration"])]
        listing = Listing(
            first_pair=indices(first_pair),
            actions=indices(actions),
            first_outcome=first_outcome,
            next_states=next_states,
            weights=weights,
            signal_names=[about["signals"][at]["name"] for at in own],
            by_pair=[None] * len(own),
            by_outcome=[floats(emitted[at]) for at in own],
            action_names=action_names,
            state_names=native.state_names(),
            ends=None if about["ending"] is None else emitted[about["ending"]] != 0,
            starts=native.starts(),
            terminal=native.terminal(),
            variable_names=[name for name, *_ in about["variables"]],
            variables=native.variables() if about["variables"] else None,
            is_listed_by_variables=about["is_listed_by_variables"],
            is_named_by_variables=about["is_named_by_variables"],
        )
        if about["duration"] is not None:
            durations = emitted[about["duration"]]
            listing.has_rates, listing.instant = True, durations[first_outcome[:-1]] == 0
            listing.weights = weights / np.where(durations == 0, 1, durations)
        return listing

    def to_frame(self, library: _frames.Library = None) -> Any:
        """Return a row for each outcome, which `from_frame` reads back.

        With rates, signals are lump sums for each event, and so have `_per_event` after them.

        Args:
            library: "pandas" or "polars". The default is the first of those that is installed.
        """
        listing = self._listing()
        pairs = np.repeat(np.arange(len(listing.actions)), np.diff(listing.first_outcome))
        states = self._pairs[0][pairs]
        is_live = ~np.isin(self._pairs[0], listing.terminal)
        if listing.instant is not None and listing.instant[is_live].any():
            raise ValueError("an action that takes no time has no rate; use `save`")
        suffix = "_per_event" if listing.has_rates else ""
        columns = self._pair_columns(pairs) | self._state_columns(listing.next_states, "next_")
        columns["rate" if listing.has_rates else "probability"] = listing.weights
        for name, values in zip(listing.signal_names, listing.by_outcome, strict=True):
            columns[_frames.unused(name + suffix, columns)] = values
        if listing.ends is not None:
            columns["terminated"] = listing.ends
        if listing.starts != [(0, 1.0)]:
            shares = np.zeros(len(listing.first_pair) - 1)
            shares[[state for state, _ in listing.starts]] = [it for _, it in listing.starts]
            columns["start_probability"] = shares[states]
        return _frames.to_frame(columns, library)

    def to_gymnasium(self) -> "ModelEnv":
        """Return a Gymnasium environment that simulates the model. See `cmdp.envs.ModelEnv`."""
        from .envs import ModelEnv

        return ModelEnv(self)

    def save(self, path: FilePath) -> None:
        """Write the model to a file that ends in `.csv` or `.drn`."""
        ending = Path(path).suffix.lower()
        if ending not in (".csv", ".drn"):
            raise ValueError(f"{os.fspath(path)} must end in .csv or .drn")
        self._listed.write(path, ending == ".drn")

    def __getstate__(self) -> dict[str, Any]:
        if self._builtin is not None:
            return {"builtin": self._builtin}
        listing = self._listing()
        return {
            "name": self.name,
            "listing": {it.name: getattr(listing, it.name) for it in dataclasses.fields(listing)},
            "states": self._given_states,
            "actions": self._given_actions,
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if "builtin" in stored:
            Model.__init__(self, _native.Model.builtin(*stored["builtin"]))
            self._builtin = stored["builtin"]
        else:
            source = _native.Model.from_listing(stored["name"], Listing(**stored["listing"]))
            Model.__init__(self, source, stored["states"], stored["actions"])

    def _blocks(self, pictures: bool) -> Iterable[Block]:
        sizes = [f"{self._about[it]} {it}" for it in ("states", "pairs") if it in self._about]
        size = ", ".join(sizes) or "continuous states"
        variables = f"\nVariables: {', '.join(self.variables)}" if self.variables else ""
        yield f"Model{'' if self.name == 'model' else ' ' + self.name}: {size}{variables}"
        yield Table(["signal", "least", "greatest"], [(k, *v) for k, v in self.signals.items()])


def checked(model: Any) -> Model:
    """Refuse what is not a model, with the way to make one."""
    if not isinstance(model, Model):
        raise TypeError(
            f"a `cmdp.Model` is needed, not a {type(model).__name__}; make one with `cmdp.read`, "
            "`cmdp.builtin` or `cmdp.Model.from_*`"
        )
    return model


def read(path: FilePath, *, start: Any = None, terminal: Any = None) -> Model:
    """Read a model from a CSV file, or from Storm's format if the name ends in `.drn`.

    Args:
        path: The file.
        start: A state, a vector of probabilities, a set of states or a dict of weights.
        terminal: A state, or a list of them, on entering which an episode ends.
    """
    source = _native.Model.read(path, [name_of(state) for state in several(terminal)])
    return Model(source)._adjusted(start, None)


def builtin(name: str, /, **parameters: Any) -> Model:
    """Build one of the `cmdp.builtins()`, as in `builtin("queue", buffer=20)`.

    It has a default goal.
    """
    model = Model(_native.Model.builtin(name, settings(parameters)))
    model._builtin = name, settings(parameters)
    return model
