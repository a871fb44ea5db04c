"""`fit`, judged on the model that made the log."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cmdp

GOAL: dict[str, Any] = {"minimize": "transmissions", "subject_to": "queue<=2"}
QUEUE = cmdp.builtin("queue")


@pytest.fixture(scope="module")
def log() -> Any:
    """The queue under a policy that transmits 9 times in 10."""
    env, random, rows = QUEUE.to_gymnasium(), np.random.default_rng(0), []
    state, _ = env.reset(seed=0)
    for _ in range(10_000):
        action = QUEUE.actions[int(random.random() < 0.9)]
        following, _, _, _, info = env.step(action)
        rows.append({"state": state, "action": action, **info})
        state = following
    return pd.DataFrame(rows)


def test_a_fitted_policy_gains_and_keeps_its_bound(log: Any) -> None:
    safe = cmdp.fit(log, **GOAL)
    truth = cmdp.inspect(QUEUE, policy=safe.policy).averages
    assert truth["queue"] <= 2
    assert truth["transmissions"] < 0.8 * safe.logged["transmissions"]
    assert safe.logged["queue"] == pytest.approx(log["queue"].mean(), rel=1e-3)
    assert safe.intervals["queue"][0] <= truth["queue"] <= safe.intervals["queue"][1] <= 2 + 1e-9
    assert safe.policy.act(1000) in QUEUE.actions


def test_every_source_gives_the_same(log: Any, tmp_path: Path) -> None:
    log.to_csv(tmp_path / "log.csv", index=False)
    timed = log.assign(when=pd.date_range("2020-01-01", periods=len(log), freq="s"))
    expected = cmdp.fit(tmp_path / "log.csv", **GOAL).averages
    for source in (
        log,
        pl.read_csv(tmp_path / "log.csv"),
        log.to_dict("list"),
        log.to_dict("records"),
        [timed],
    ):
        assert cmdp.fit(source, **GOAL).averages == expected


def test_observations_may_be_arrays(log: Any) -> None:
    columns = log.to_dict("list")
    columns["observation"] = np.column_stack(np.divmod(columns.pop("state"), 2))
    policy = cmdp.fit(columns, **GOAL).policy
    assert policy.columns == ["observation_0", "observation_1"]
    assert policy.act(np.array([0, 0])) == QUEUE.actions[0]


def test_a_fit_pickles_and_its_policy_loads(log: Any, tmp_path: Path) -> None:
    safe = pickle.loads(pickle.dumps(cmdp.fit(log, **GOAL)))
    safe.policy.save(tmp_path / "policy.csv")
    assert cmdp.Policy.load(tmp_path / "policy.csv").to_frame().equals(safe.policy.to_frame())
    assert list(safe.to_frame()["signal"]) == list(safe.averages)
    assert "queue" in safe._repr_html_()


def test_a_given_policy_is_evaluated(log: Any) -> None:
    best = cmdp.solve(QUEUE)
    low, high = cmdp.fit(log, evaluate=best.policy).intervals["queue"]
    assert low <= best.averages["queue"] <= high


def test_a_thin_log_is_an_error_with_its_figures(log: Any) -> None:
    with pytest.raises(cmdp.InsufficientDataError) as raised:
        cmdp.fit(log[:30], minimize="transmissions", subject_to="queue<=0.3")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.fit.status, error.conflict) == ("insufficient", ["queue<=0.3"])


def test_a_bad_log_is_told_in_python_terms(log: Any) -> None:
    with pytest.raises(ValueError, match="state="):
        cmdp.fit(log.drop(columns="state"), **GOAL)
    with pytest.raises(ValueError, match="row 5"):
        cmdp.fit(log.assign(queue=log["queue"].where(log.index != 5)), **GOAL)
    with pytest.raises(ValueError, match="confidence"):
        cmdp.fit(log, confidence=95, **GOAL)
