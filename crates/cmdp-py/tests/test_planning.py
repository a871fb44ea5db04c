"""`solve`, `frontier` and `inspect`, and the policies that they give."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import Arrays
from oracles import backward_induction, linear_programme

import cmdp


def copied(value: Any) -> Any:
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(("discount", "bound"), [(None, 0.4), (0.9, 3.8)])
def test_optimum_and_price(model: cmdp.Model, arrays: Arrays, discount: Any, bound: float) -> None:
    best = cmdp.solve(model, maximize="reward", subject_to=[f"cost<={bound}"], discount=discount)
    value, price = linear_programme(*arrays, bound, discount)
    assert price > 0
    assert (best.objective, best.prices["cost"]) == pytest.approx((value, price))
    assert (best.occupancy * arrays[2]).sum() == pytest.approx(bound)
    assert best.to_frame("polars")["occupancy"].sum() == pytest.approx(10 if discount else 1)


def test_a_horizon(model: cmdp.Model, arrays: Arrays) -> None:
    kernel, reward, _ = arrays
    best = cmdp.solve(model, maximize="reward", horizon=5, discount=0.9)
    assert best.values == pytest.approx(backward_induction(kernel, reward, 5, 0.9))
    assert [best.policy.act(state, step=4) for state in range(6)] == list(reward.argmax(axis=1))
    for step in (None, 5):
        with pytest.raises(ValueError, match="0 to 4"):
            best.policy.act(0, step)


def test_a_ratio_is_an_average_for_each_unit(model: cmdp.Model) -> None:
    ratio = cmdp.solve(model, maximize="reward/cost")
    assert ratio.averages["reward/cost"] == pytest.approx(ratio.objective)
    assert cmdp.solve(model, maximize="reward", per="cost").objective == pytest.approx(
        ratio.objective
    )


def test_terminal_states_make_a_total(model: cmdp.Model, arrays: Arrays) -> None:
    kernel, reward, _ = arrays
    kernel[:, :, 1] = 0
    best = cmdp.solve(model, maximize="reward", terminal=1, start=3)
    assert best.criterion == "total"
    assert best.objective == pytest.approx(backward_induction(kernel, reward, 2000)[3])


def test_an_infeasible_goal_carries_its_diagnosis(model: cmdp.Model) -> None:
    with pytest.raises(cmdp.InfeasibleError, match="no policy keeps cost<=0") as raised:
        cmdp.solve(model, maximize="reward", subject_to=["reward>=0", "cost<=0"])
    error = copied(raised.value)
    assert error.conflict == ["cost<=0"]
    assert error.best_alone["cost"] == pytest.approx(cmdp.solve(model, minimize="cost").objective)


def test_an_unbounded_goal_names_a_cycle() -> None:
    model = cmdp.Model.explore((1, 2), [7, 8], lambda s, a: [(s, 1, {"pay": 1}, a == 8)])
    with pytest.raises(cmdp.UnboundedError) as raised:
        cmdp.solve(model, maximize="pay")
    assert raised.value.cycle == [((1, 2), 7)]


def test_a_sum_that_overflows_is_no_answer() -> None:
    model = cmdp.Model.from_arrays([[[1]]], [1e308], axes="state,action,next")
    with pytest.raises(RuntimeError, match="could not confirm"):
        cmdp.solve(model, maximize="reward", discount=0.99)


def test_a_hint_is_a_warning_in_python_terms() -> None:
    model = cmdp.Model.from_arrays([[[0, 1]], [[0, 1]]], [1, 0], axes="state,action,next")
    with pytest.warns(cmdp.CmdpWarning, match="total=True") as warned:
        cmdp.solve(model, maximize="reward")
    assert warned[0].filename == __file__


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"maximize": "rewrd"}, "did you mean `reward`"),
        ({"maximize": None}, "say which signal"),
        ({"minimize": "cost"}, "not both"),
        ({"subject_to": "cost<1"}, "cannot read"),
        ({"subject_to": "cost<=nan"}, "cannot read"),
        ({"subject_to": {"cost": 1}}, "a bound is text"),
        ({"discount": 1}, "discount 1"),
        ({"discount": np.nan}, "discount NaN"),
        ({"horizon": 0}, "whole number"),
        ({"horizon": 10**9}, "limit"),
        ({"total": True, "discount": 0}, "two criteria"),
        ({"start": "nowhere"}, "unknown state"),
    ],
)
def test_bad_goals(model: cmdp.Model, given: dict[str, Any], message: str) -> None:
    with pytest.raises((ValueError, TypeError), match=message):
        cmdp.solve(model, **{"maximize": "reward", **given})


def test_a_frontier_and_its_policies(model: cmdp.Model, arrays: Arrays) -> None:
    curve = cmdp.frontier(model, maximize="reward", against="cost")
    assert len(curve) > 2
    for bound in np.linspace(curve.against[0], curve.against[-1], 7)[1:]:
        value = np.interp(bound, curve.against, curve.objective)
        assert value == pytest.approx(linear_programme(*arrays, bound)[0])
    for same in (curve, copied(curve)):
        costs = [
            cmdp.inspect(model, policy=same.policy(at)).averages["cost"] for at in range(len(same))
        ]
        assert costs == pytest.approx(list(same.to_frame()["cost"]))


def test_inspect_evaluates_any_policy(model: cmdp.Model, arrays: Arrays) -> None:
    kernel, reward, _ = arrays
    value = np.linalg.solve(np.eye(6) - 0.9 * kernel[:, 2], reward[:, 2])[0]
    for policy in (lambda _: 2, np.tile([0, 0, 1], (6, 1))):
        found = copied(cmdp.inspect(model, policy=policy, discount=0.9))
        assert found["averages"]["reward"] == pytest.approx(value)
        assert found.to_array()[:, 2].sum() == pytest.approx(10)
    assert cmdp.inspect(model, maximize="reward", subject_to="cost<=0").status == "infeasible"
    with pytest.raises(ValueError, match="in state 0"):
        cmdp.inspect(model, policy=lambda _: "fly")


def kiln() -> cmdp.Solution:
    """Lighting it is dear, so the best policy takes long turns between hot and cold."""
    steps = {
        "rest": ("cold", 0, 0),
        "=light": ("hot", 0, 5),
        "fire": ("hot", 1, 2),
        "douse": ("cold", 0, 0),
    }
    model = cmdp.Model.explore(
        "cold",
        lambda state: ["rest", "=light"] if state == "cold" else ["fire", "douse"],
        lambda _, it: [(steps[it][0], 1, {"pots": steps[it][1], "gas": steps[it][2]})],
    )
    return cmdp.solve(model, maximize="pots", subject_to="gas<=0.5")


def test_a_mixture_keeps_its_budget_however_it_is_stored(tmp_path: Path) -> None:
    best = kiln()
    assert best.policy_kind == "time-shared"
    best.policy.save(tmp_path / "kiln.csv")
    loaded = [cmdp.Policy.load(tmp_path / "kiln.csv", model) for model in (None, best.model)]
    for policy in (best.policy, copied(best.policy), *loaded):
        state, gas = "cold", 0
        for _ in range(20_000):
            action = policy.act(state)
            gas += {"=light": 5, "fire": 2}.get(action, 0)
            state = "hot" if action in ("=light", "fire") else "cold"
        assert gas / 20_000 == pytest.approx(0.5, rel=0.03)
    assert "claim_1" in best.policy.to_frame()


@pytest.mark.parametrize("name", ["queue", "tandem", "battery"])
@pytest.mark.parametrize("horizon", [None, 3])
def test_a_policy_saves_loads_and_pickles(tmp_path: Path, name: str, horizon: Any) -> None:
    sizes: dict[str, Any] = {"tandem": {"size": 4}, "battery": {"levels": 5}}
    model = cmdp.builtin(name, **sizes.get(name, {}))
    policy = cmdp.solve(model, horizon=horizon, minimize=next(iter(model.signals))).policy
    policy.save(tmp_path / "policy.csv")
    for same in (copied(policy), cmdp.Policy.load(tmp_path / "policy.csv", model)):
        assert same.to_frame().equals(policy.to_frame())
    alone = cmdp.Policy.load(tmp_path / "policy.csv")
    if name != "tandem":
        assert [str(alone.act(it, 2)) for it in model.states] == [
            str(policy.act(it, 2)) for it in model.states
        ]


def test_a_random_policy_draws_by_its_table() -> None:
    policy = cmdp.solve(cmdp.builtin("queue")).policy
    state = int(np.argmin(policy.to_array().max(axis=1)))
    share = np.mean([policy.act(state) == policy.actions[0] for _ in range(5000)])
    assert 0.02 < share < 0.98
    assert share == pytest.approx(policy.action_probabilities(state)[0], abs=0.03)


def test_results_show_themselves_and_names_stay_text() -> None:
    name = "<script>\x1b"
    model = cmdp.Model.explore(name, [0, 1], lambda s, a: [(s, 1, {name: a, "cost": a})])
    goal: dict[str, Any] = {"maximize": name, "subject_to": "cost<=0.5"}
    best = cmdp.solve(model, **goal)
    curve, found = cmdp.frontier(model, against="cost", **goal), cmdp.inspect(model, **goal)
    for result in map(copied, (model, best, best.policy, curve, found)):
        assert "&lt;script&gt;" in result._repr_html_()
        assert "<script>" not in result._repr_html_()
        assert "\x1b" not in repr(result)
    assert "<img" in best._repr_html_()
    assert curve.svg().startswith("<svg")
