"""Learners in a loop, and on Gymnasium's environments."""

import pickle
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TimeLimit

import cmdp
import cmdp.envs

LEARNERS = [name for name, it in cmdp.algorithms().items() if it["parameters"]]


def drive(learner: cmdp.Learner, env: Any, seed: int, steps: int) -> list[Any]:
    observation, _ = env.reset(seed=seed)
    actions = []
    for _ in range(steps):
        actions.append(learner.act(observation))
        following, reward, terminated, truncated, info = env.step(actions[-1])
        signals = {**info, "reward": reward}
        learner.observe(observation, actions[-1], signals, following, terminated, truncated)
        observation = env.reset()[0] if terminated or truncated else following
    return actions


def bumps(observation: Any) -> Any:
    return np.exp(-((observation[0] - np.linspace(10, 28, 5)) ** 2) / 20)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("queue", {"algorithm": it}) for it in LEARNERS if it != "episodic-lsvi"),
        ("jobs", {"algorithm": "episodic-lsvi", "horizon": 10}),
        ("thermostat", {}),
        ("thermostat", {"algorithm": "lsvi", "features": bumps}),
    ],
)
def test_a_pickle_continues_bit_for_bit(name: str, options: dict[str, Any]) -> None:
    env = cmdp.envs.ModelEnv(name)
    learner = cmdp.Learner(
        env.observation_space,
        env.action_space,
        maximize="reward",
        ranges=env.ranges,
        steps=600,
        **options,
    )
    drive(learner, env, 0, 300)
    twin = pickle.loads(pickle.dumps(learner))
    assert drive(twin, env, 1, 300) == drive(learner, env, 1, 300)
    assert twin._save() == learner._save()


@pytest.mark.parametrize("steps", [3, 7, 8, 50])
def test_a_pickle_continues_at_any_point_of_an_episode(steps: int) -> None:
    env = gymnasium.make("CartPole-v1", max_episode_steps=7)
    learner = cmdp.Learner(env.observation_space, env.action_space, maximize="reward")
    drive(learner, env, 0, steps)
    twin = pickle.loads(pickle.dumps(learner))
    assert drive(twin, env, 1, 100) == drive(learner, env, 1, 100)
    assert twin.criterion == "total"


def test_a_budget_is_kept_and_can_move() -> None:
    learner = cmdp.Learner(1, ["rest", "work"], maximize="jobs", subject_to="heat<=2")
    for bound, share in ((2, 0.4), (1, 0.2)):
        learner.set_bound(f"heat<={bound}")
        learner, before = pickle.loads(pickle.dumps(learner)), learner.totals["jobs"]
        for _ in range(3000):
            action = learner.act(0)
            learner.observe(
                0, action, {"jobs": action == "work", "heat": 5 * (action == "work")}, 0
            )
        assert (learner.totals["jobs"] - before) / 3000 == pytest.approx(share, abs=0.02)
    assert learner.budgets["heat"].allowed == pytest.approx(9000)
    assert learner.prices["heat"] == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete(np.array([[2, 3], [2, 2]])),
        spaces.MultiBinary(2),
        spaces.Box(-np.inf, np.inf, (2, 2)),
        spaces.Box(0, 9, (1,), np.uint8),
        spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (), np.float64)]),
        spaces.Dict(a=spaces.Dict(b=spaces.Discrete(2)), c=spaces.Box(0, 1, (2,), np.float16)),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "actions", [spaces.Discrete(2, start=5), spaces.MultiDiscrete([2, 2])], ids=str
)
def test_every_kind_of_space(space: Any, actions: Any) -> None:
    space.seed(0)
    learner, observation = cmdp.Learner(space, actions, maximize="pay"), space.sample()
    for _ in range(400):
        action, following = learner.act(observation), space.sample()
        assert action in actions
        learner.observe(observation, action, np.sum(action), following)
        observation = following
    policy = pickle.loads(pickle.dumps(learner.policy))
    assert np.sum(policy.act(observation)) == (2 if actions.shape else 6)


def test_memory_order_does_not_change_an_observation() -> None:
    learner = cmdp.Learner(spaces.Box(0, 9, (2, 2), float), 1, maximize="x1")
    observation = np.asfortranarray([[1.0, 2.0], [3.0, 4.0]])
    learner.observe(observation, 0, {}, observation)
    assert learner.totals == {"x1": 2}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ((3, 0, {"pay": 1}, 0), "from 0 to 2"),
        ((0.5, 0, {"pay": 1}, 0), "whole number"),
        ((0, 0, {"pay": 1}, -1), "from 0 to 2"),
        (((0, 1), 0, {"pay": 1}, 0), "has 1 numbers"),
        (("0", 0, {"pay": 1}, 0), "not a `str`"),
        ((None, 0, {"pay": 1}, 0), "not a `NoneType`"),
        ((0, 2, {"pay": 1}, 0), "from 0 to 1"),
        ((0, -1, {"pay": 1}, 0), "from 0 to 1"),
        ((0, 0, {"pay": np.nan}, 0), "not a finite number"),
        ((0, 0, {"pay": "1"}, 0), "not a finite number"),
        ((0, 0, {"pays": 1}, 0), "did you mean `pays`"),
        ((0, 0, [1, 2], 0), "must map each name"),
    ],
)
def test_a_bad_step_leaves_the_learner_as_it_was(step: Any, message: str) -> None:
    learner = cmdp.Learner(3, 2, maximize="pay")
    saved = learner._save()
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        learner.observe(*(*step, True))
    assert learner._save() == saved


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"action_space": spaces.Box(0, 1)}, "must be discrete"),
        ({"action_space": 0}, "not be empty"),
        ({"observation_space": spaces.Text(3)}, "is not a Discrete"),
        ({"observation_space": spaces.Box(0, 255, (400, 400))}, "limit"),
        ({"algorithm": "pace"}, "did you mean `pacer`"),
        ({"algorithm": "psconrl", "observation_space": (0, 1)}, "discrete observation space"),
        ({"margn": 1}, "did you mean `margin`"),
        ({"discount": 0.9}, "no learner takes a discount"),
        ({"features": np.ones((4, 2))}, r"needs \(3, 2, d\)"),
        ({"features": np.zeros((3, 2))}, "every feature is zero"),
        ({"maximize": None}, "maximize or minimize"),
    ],
)
def test_bad_learners(given: dict[str, Any], message: str) -> None:
    with pytest.raises((ValueError, TypeError), match=message):
        cmdp.Learner(**{"observation_space": 3, "action_space": 2, "maximize": "pay", **given})


@pytest.mark.parametrize("algorithm", ["pacer", "lsvi", "fixed-point", "exp2"])
def test_features_are_the_same_from_an_array_and_a_function(algorithm: str) -> None:
    env = cmdp.envs.ModelEnv("queue", buffer=4)
    table = np.random.default_rng(0).random((5, 2, 3))
    runs = []
    for features in (table, table.reshape(10, 3), lambda s, a: table[s, a], lambda s: table[s]):
        learner = cmdp.Learner(
            5,
            2,
            minimize="queue",
            ranges=env.ranges,
            algorithm=algorithm,
            features=features,
            steps=500,
        )
        runs.append(drive(learner, env, 0, 500))
    assert runs[0] == runs[1] == runs[2] == runs[3]
    assert learner.policy.act(0) in (0, 1)


class Booth(gymnasium.Env[Any, Any]):
    """Staying pays 1 a step and costs 1. Leaving pays 5 and ends the episode."""

    def __init__(self) -> None:
        self.observation_space, self.action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        return 0, {}

    def step(self, action: int) -> Any:
        return 0, 5.0 if action else 1.0, bool(action), False, {"cost": 1 - action}


@pytest.mark.parametrize(
    ("limit", "options", "length"), [(3, {}, 1), (30, {}, 30), (30, {"average": True}, 1)]
)
def test_the_time_limit_counts(limit: int, options: dict[str, Any], length: int) -> None:
    run = cmdp.learn(TimeLimit(Booth(), limit), steps=6000, **options)
    assert np.median(run.episodes["length"][-100:]) == length


def test_a_bound_is_for_each_episode() -> None:
    run = cmdp.learn(TimeLimit(Booth(), 30), subject_to="cost<=4", steps=10_000)
    assert run.criterion == "total"
    assert run.to_frame()["cost"].mean() == pytest.approx(run.averages["cost"])
    # A surplus beyond the tolerance is forfeited, so the mean may end a little under the bound.
    assert 3.7 < run.averages["cost"] < 4.2


def test_a_bound_for_each_episode_can_move() -> None:
    env = TimeLimit(Booth(), 30)
    learner = cmdp.learn(env, subject_to="cost<=4", steps=10_000).learner
    learner.set_bound("cost<=2")
    run = cmdp.learn(env, learner=pickle.loads(pickle.dumps(learner)), steps=20_000)
    assert run.averages["cost"] == pytest.approx(2, rel=0.1)


def test_a_truncation_is_not_a_transition() -> None:
    def rules(state: int, action: int) -> list[Any]:
        return [(min(state + action, 4), 1, {"reward": 1 if state == 4 else 0.3 * (1 - action)})]

    # Episodes of 5 steps leave no time to enjoy the far state, but a run without them would.
    env = TimeLimit(cmdp.Model.explore(0, [0, 1], rules).to_gymnasium(), 5)
    with pytest.warns(cmdp.CmdpWarning, match="contradicting"):
        assert cmdp.learn(env, steps=3000, average=True).policy.act(0) == 1
    assert cmdp.learn(env, steps=3000).objective == pytest.approx(1.5, abs=0.1)


def test_a_six_value_step_and_a_function_give_signals() -> None:
    class Safety(Booth):
        def step(self, action: int) -> Any:
            return 0, float(action), float(action), False, False, {}

    for term in ("cost", "pushes"):
        run = cmdp.learn(
            Safety(),
            subject_to=f"{term}<=0.25",
            steps=3000,
            signals=lambda _, it, __: {"pushes": it},
        )
        assert run.objective == pytest.approx(0.25, abs=0.02)


def test_a_goal_out_of_reach_is_a_warning() -> None:
    with pytest.warns(cmdp.CmdpWarning, match="reward>=6"):
        run = cmdp.learn(Booth(), subject_to="reward>=6", average=True, steps=3000)
    assert not run.learner.is_healthy


def test_a_run_on_a_table_is_near_the_optimum() -> None:
    model = cmdp.builtin("queue")
    run, best = cmdp.learn(model, steps=50_000), cmdp.solve(model)
    assert run.objective == pytest.approx(best.objective, rel=0.05)
    assert run.averages["queue"] == pytest.approx(1.5, rel=0.05)
    assert cmdp.inspect(model, policy=run.policy).averages["queue"] <= 1.1 * 1.5
    assert (run.policy.act(0), run.policy.act(3)) == ("idle", "transmit")
    assert "<img" in pickle.loads(pickle.dumps(run))._repr_html_()


def test_learning_on_a_model_keeps_its_values() -> None:
    moves = {"hall": {"up": "attic", "wait": "hall"}, "attic": {"wait": "attic"}}
    model = cmdp.Model.explore(
        "hall",
        moves.__getitem__,
        lambda s, a: [(moves[s][a], 1, {"reward": s == "hall"}, s == "attic")],
    )
    policy = cmdp.learn(model, steps=2000, average=True).policy
    assert policy.act("hall") == "wait"
    assert cmdp.inspect(model, policy=policy, average=True).averages["reward"] > 0.99


def test_a_grid_policy_saves_and_loads(tmp_path: Path) -> None:
    policy = cmdp.learn(cmdp.builtin("thermostat"), steps=2000, subject_to="discomfort<=1").policy
    assert isinstance(policy, cmdp.GridPolicy)
    policy.save(tmp_path / "policy.csv")
    loaded = cmdp.Policy.load(tmp_path / "policy.csv")
    state = {"room": 18.3, "outside": 2.0}
    assert loaded.action_probabilities(state) == pytest.approx(
        policy.action_probabilities([18.3, 2])
    )
    assert list(loaded.to_frame()) == ["room", "outside", "action", "probability"]


@pytest.mark.parametrize("name", [it for it in gymnasium.registry if it.startswith("cmdp/")])
def test_a_built_in_passes_the_checker(name: str) -> None:
    check_env(gymnasium.make(name).unwrapped)


@pytest.mark.parametrize("name", ["queue", "tandem"])
def test_an_environment_follows_its_model(name: str) -> None:
    model = cmdp.builtin(name, **{"size": 5} if name == "tandem" else {})
    best, env = cmdp.solve(model), model.to_gymnasium()
    observation, _ = env.reset(seed=0)
    total = 0.0
    for _ in range(30_000):
        observation, reward, *_ = env.step(best.policy.act(observation))
        total += reward
    assert -total / 30_000 == pytest.approx(best.objective, rel=0.05)


def test_a_learner_that_goes_on_meets_new_draws() -> None:
    coin = cmdp.Model.explore(0, [0], lambda *_: [(0, 0.5, {"reward": it}) for it in (0, 1)])
    first = cmdp.learn(coin, maximize="reward", steps=100, ranges={"reward": np.array([0, 1])})
    second = cmdp.learn(coin, learner=first.learner, steps=100)
    assert not np.array_equal(first.curve["reward"], second.curve["reward"])
