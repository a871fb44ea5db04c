"""Every source of a model gives the same answers, and bad input names its cause."""

import itertools
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import Arrays
from oracles import backward_induction, linear_programme
from scipy import sparse

import cmdp

BY_STATE, BY_ACTION = "state,action,next", "action,state,next"


def optimum(model: cmdp.Model) -> float:
    return cmdp.solve(model, maximize="reward", subject_to=["cost<=0.4"]).objective


@pytest.fixture
def expected(arrays: Arrays) -> Any:
    return pytest.approx(linear_programme(*arrays, 0.4)[0], rel=1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f8", np.longdouble, object])
@pytest.mark.parametrize("order", ["C", "F"])
def test_any_dtype_and_order(arrays: Arrays, expected: Any, dtype: Any, order: Any) -> None:
    kernel, reward, cost = (np.array(it, dtype, order=order) for it in arrays)
    signals = {"reward": reward, "cost": cost}
    assert optimum(cmdp.Model.from_arrays(kernel, signals, axes=BY_STATE)) == expected
    assert (
        optimum(cmdp.Model.from_arrays(kernel.swapaxes(0, 1), signals, axes=BY_ACTION)) == expected
    )


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16])
def test_narrow_dtypes(dtype: Any) -> None:
    kernel = np.array([[[0, 1], [1, 0]], [[1, 0], [0, 1]]], dtype)
    model = cmdp.Model.from_arrays(kernel, np.array([0, 1], dtype), axes=BY_STATE)
    assert cmdp.solve(model, maximize="reward").objective == 1


def test_half_precision_may_miss_a_sum_of_one() -> None:
    model = cmdp.Model.from_arrays(np.full((3, 1, 3), 1 / 3, np.float16), [0, 0, 3], axes=BY_STATE)
    assert cmdp.solve(model, maximize="reward").objective == pytest.approx(1)


def test_a_sparse_matrix_for_each_action(arrays: Arrays, expected: Any) -> None:
    kernel, reward, cost = arrays
    like_kernel = [sparse.coo_matrix(np.tile(column[:, None], 6)) for column in cost.T]
    matrices = [sparse.csr_matrix(it) for it in kernel.swapaxes(0, 1)]
    model = cmdp.Model.from_arrays(
        matrices, {"reward": reward.T, "cost": like_kernel}, axes=BY_ACTION
    )
    assert optimum(model) == expected


def test_a_signal_may_depend_on_the_next_state(arrays: Arrays) -> None:
    kernel, _, cost = arrays
    reward = np.random.default_rng(1).random(kernel.shape)
    value, _ = linear_programme(kernel, (kernel * reward).sum(axis=2), cost, 0.4)
    signals = {"reward": reward.swapaxes(0, 1), "cost": cost}
    model = cmdp.Model.from_arrays(kernel.swapaxes(0, 1), signals, axes=BY_ACTION)
    assert optimum(model) == pytest.approx(value)


def test_axes_are_never_guessed() -> None:
    kernel, reward = np.full((2, 2, 2), 0.5), np.array([[0, 4], [1, 0]]) + [[0], [2]]
    with pytest.raises(TypeError, match="axes"):
        cmdp.Model.from_arrays(kernel, reward)  # type: ignore[call-arg]
    with pytest.raises(ValueError, match="pair_axes"):
        cmdp.Model.from_arrays(kernel, reward, axes=BY_ACTION)
    for pair_axes, value in (("state,action", 4), ("action,state", 3)):
        model = cmdp.Model.from_arrays(kernel, reward, axes=BY_ACTION, pair_axes=pair_axes)
        best = cmdp.solve(model, maximize="reward", horizon=1)
        assert best.objective == value


def test_actions_that_are_not_on_offer(arrays: Arrays) -> None:
    kernel, reward, _ = arrays
    reward[0, reward[0].argmax()] = reward[2, 1] = -np.inf
    values = backward_induction(kernel, reward, 300, 0.9)
    kernel[2, 1], reward[2, 1] = 0, np.nan
    best = cmdp.solve(
        cmdp.Model.from_arrays(kernel, reward, axes=BY_STATE), maximize="reward", discount=0.9
    )
    assert best.values == pytest.approx(values)
    assert np.isinf(best.action_values).sum() == 2


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.lil_matrix, np.array])
def test_pairs_in_any_order(arrays: Arrays, expected: Any, form: Any) -> None:
    kernel, reward, cost = arrays
    order = np.random.default_rng(2).permutation(18)
    states, actions = np.divmod(order, 3)
    signals = {
        "reward": reward.ravel()[order],
        "cost": form(np.tile(cost.reshape(-1, 1), 6)[order]),
    }
    model = cmdp.Model.from_pairs(
        form(kernel.reshape(18, 6)[order]), signals, states=states, actions=actions
    )
    assert optimum(model) == expected
    assert list(model.actions) == [0, 1, 2]


def test_a_vector_of_starts(arrays: Arrays) -> None:
    kernel, reward, _ = arrays
    start = np.arange(6) / 15
    model = cmdp.Model.from_arrays(kernel, reward, axes=BY_STATE, start=start)
    value = start @ backward_induction(kernel, reward, 4)
    assert cmdp.solve(model, maximize="reward", horizon=4).objective == pytest.approx(value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"P": np.ones((2, 1, 2))}, "sum to 2"),
        ({"P": np.zeros((2, 1, 2))}, "no action"),
        ({"P": np.array([[[1.5, -0.5]], [[1, 0]]])}, "-0.5 is not a probability"),
        ({"P": np.full((2, 1, 2), np.nan)}, "NaN"),
        ({"P": np.ones((2, 1, 3))}, "does not fit"),
        ({"P": np.ones((0, 0, 0))}, "does not fit"),
        ({"P": np.ones((2, 1, 2), complex)}, "real numbers"),
        ({"P": [[[1, 0]], [[1]]]}, "not an array"),
        ({"signals": [1, np.inf]}, "state `1`, action `0`: signal `reward` is inf"),
        ({"signals": np.ma.masked_array([1, 2], [False, True])}, "NaN"),
        ({"signals": np.ones(5)}, r"needs \(2,\) by state"),
        ({"signals": {}}, "maps names to arrays"),
        ({"axes": "state,next,action"}, "must be"),
        ({"start": 2}, "not one of the 2 states"),
        ({"start": -1}, "not one of the 2 states"),
        ({"start": [1, 1]}, "sum to 1"),
        ({"start": {0: -1}}, "weights"),
        ({"states": ["a", "a"]}, "same label"),
    ],
)
def test_bad_arrays(change: dict[str, Any], message: str) -> None:
    given: dict[str, Any] = {"P": np.full((2, 1, 2), 0.5), "signals": [1, 2], "axes": BY_STATE}
    with pytest.raises(ValueError, match=message):
        cmdp.Model.from_arrays(**given | change)


@pytest.mark.parametrize(
    ("states", "actions", "message"),
    [([0, 0], [1, 1], "two rows"), ([0, 2], [0, 0], "from 0 to 1"), ([0, 0], [0, 1], "no action")],
)
def test_bad_pairs(states: list[int], actions: list[int], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        cmdp.Model.from_pairs(sparse.eye(2), [1, 2], states=states, actions=actions)


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, pl.scan_csv])
def test_a_frame_is_its_file(battery: Path, read: Any) -> None:
    models = cmdp.read(battery), cmdp.Model.from_frame(read(battery))
    ours, theirs = (cmdp.solve(it, maximize="readings", subject_to="mains<=0.2") for it in models)
    assert ours.averages == theirs.averages
    assert ours.model.states == theirs.model.states == [0, 1, 2, 3, 4, 5]


class Move(Enum):
    STAY = 1
    GO = 2


def test_a_frame_keeps_python_values() -> None:
    states: list[Any] = [("hall", 1), "1", 1]
    rows = [
        (state, move, states[(at + (move is Move.GO)) % 3], Fraction(1), float(at == 2))
        for at, state in enumerate(states)
        for move in Move
    ]
    frame = pd.DataFrame(rows, columns=["State", "Action", "Next State", "probability", "pay"])
    best = cmdp.solve(cmdp.Model.from_frame(frame.set_index(["State", "Action"])), maximize="pay")
    assert [best.policy.act(state) for state in states] == [Move.GO, Move.GO, Move.STAY]
    assert list(best.policy.to_frame()["state"]) == states


def test_a_frame_names_the_row_at_fault(battery: Path) -> None:
    frame = pd.read_csv(battery)
    frame.loc[7, "wear"] = np.nan
    with pytest.raises(ValueError, match="row 7.*wear"):
        cmdp.Model.from_frame(frame)
    with pytest.raises(ValueError, match="next_state"):
        cmdp.Model.from_frame(frame.drop(columns="next_state"))


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1"])
def test_a_gymnasium_table(name: str) -> None:
    env: Any = gymnasium.make(name)
    table, size = env.unwrapped.P, env.observation_space.n
    kernel, reward = np.zeros((size, 4, size)), np.zeros((size, 4))
    for state, action in np.ndindex(size, 4):
        for chance, following, pay, ends in table[state][action]:
            kernel[state, action, following] += chance * (not ends)
            reward[state, action] += chance * pay
    model, start = cmdp.Model.from_gymnasium(env), env.unwrapped.initial_state_distrib
    for steps, criterion in ((100, {"horizon": 100}), (3000, {})):
        best = cmdp.solve(model, maximize="reward", **criterion)  # type: ignore[arg-type]
        assert best.objective == pytest.approx(start @ backward_induction(kernel, reward, steps))


class Shelf(NamedTuple):
    stock: int
    due: bool


def shelf(state: Shelf, order: bool) -> Iterator[tuple[Shelf, float, dict[str, float]]]:
    for demand in (0, 1):
        have = min(state.stock + state.due, 3)
        yield Shelf(max(have - demand, 0), order), 0.5, {"orders": order, "lost": demand > have}


def test_rules_keep_their_values_and_give_variables(tmp_path: Path) -> None:
    model = cmdp.Model.explore(Shelf(0, False), [False, True], shelf)
    best = cmdp.solve(model, minimize="stock", subject_to="lost<=0.1")
    assert model.variables == ["stock", "due"]
    assert isinstance(model.states[1], Shelf)
    assert best.policy.act({"stock": 3, "due": True}) is False
    model.save(tmp_path / "shelf.csv")
    for copy in (
        cmdp.read(tmp_path / "shelf.csv"),
        cmdp.Model.from_frame(model.to_frame("polars")),
    ):
        again = cmdp.solve(copy, minimize="stock", subject_to="lost<=0.1")
        assert again.objective == pytest.approx(best.objective)


def test_rules_with_endings() -> None:
    @dataclass(frozen=True)
    class Tries:
        left: int

    def attempt(state: Tries, _: str) -> list[Any]:
        return [(None, 0.25, {"won": 1}, True), (Tries(state.left - 1), 0.75, {})]

    model = cmdp.Model.explore(Tries(3), ["try"], attempt, terminal=lambda it: it.left == 0)
    assert cmdp.solve(model, maximize="won").objective == pytest.approx(1 - 0.75**3)


def desk() -> cmdp.Model:
    def events(jobs: int, door: str) -> list[Any]:
        return [(jobs + 1, door == "open", {"admitted": 1}), (jobs - 1, 2 * (jobs > 0), {})]

    return cmdp.Model.explore(
        0,
        lambda jobs: ["open", "closed"][jobs == 3 :],
        events,
        rates=True,
        accrue=lambda jobs, _: {"jobs": jobs},
    )


def test_rules_with_rates() -> None:
    # With room for one, the server is free two thirds of the time, and a job stays for a half.
    for model in (
        desk(),
        pickle.loads(pickle.dumps(desk())),
        cmdp.Model.from_frame(desk().to_frame()),
    ):
        best = cmdp.solve(model, maximize="admitted", subject_to="jobs/admitted<=0.5")
        assert best.objective == pytest.approx(2 / 3)


def test_bad_rules() -> None:
    with pytest.raises(ValueError, match="more than 50 states"):
        cmdp.Model.explore(0, [0], lambda s, _: [(s + 1, 1, {})], most_states=50)
    with pytest.raises(ValueError, match="more than 100 transitions"):
        cmdp.Model.explore(0, [0], lambda *_: itertools.repeat((0, 1, {})), most_transitions=100)
    with pytest.raises(TypeError, match="state 0, action 'a': an outcome is"):
        cmdp.Model.explore(0, ["a"], lambda *_: [(0, 1, 5.0)])
    with pytest.raises(ValueError, match="use `terminal`"):
        cmdp.Model.explore(0, [], lambda *_: [])


def test_a_missing_file(tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError) as raised:
        cmdp.read(tmp_path / "none.csv")
    assert raised.value.filename == str(tmp_path / "none.csv")


def test_built_ins_take_parameters() -> None:
    assert len(cmdp.builtin("queue", buffer=20).states) == 21
    assert (2, 3) in cmdp.builtin("tandem", size=5).states
    with pytest.raises(ValueError, match="did you mean `buffer`"):
        cmdp.builtin("queue", bufer=20)
