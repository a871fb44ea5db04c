"""Learns a control task with `cmdp.Learner`, or with Stable-Baselines3's PPO and a multiplier.

The answer is the mean loss for each step, learning included.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import cmdp
import gymnasium
from job import answer, read_job, setting

STEPS = 30_000
FIRST_TUNING_SEED = 1_000_000_000


class Candidate(NamedTuple):
    """One setting of PPO and its multiplier."""

    rollout: int
    learning_rate: float
    discount: float
    entropy: float
    #: The multiplier's change for each rollout, as a share of the price, at twice the budget.
    ascent: float


#: A short search takes the first few. The fourth has Stable-Baselines3's defaults.
CANDIDATES = [
    Candidate(256, 1e-3, 0.97, 0.0, 0.05),
    Candidate(512, 3e-3, 0.99, 0.01, 0.3),
    Candidate(128, 1e-3, 0.9, 0.01, 0.02),
    Candidate(2048, 3e-4, 0.99, 0.0, 0.3),
    Candidate(256, 3e-4, 0.97, 0.0, 0.2),
    Candidate(256, 3e-3, 0.95, 0.0, 0.05),
    Candidate(1024, 3e-3, 0.97, 0.01, 0.1),
    Candidate(128, 3e-4, 0.99, 0.01, 0.0),
]


class Metered(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds up the objective and the bounded signal over the first `STEPS` steps."""

    def __init__(self, best: cmdp.Solution) -> None:
        super().__init__(best.model.to_gymnasium())
        self.best, (self.bound,) = best, best.goal.bounds
        self.price = best.prices[self.bound.term]
        self.steps, self.objective, self.spent = 0, 0.0, 0.0

    def step(self, action: Any) -> Any:
        """Take a step, and count it."""
        result = self.env.step(action)
        if self.steps < STEPS:
            self.objective += result[4][self.best.goal.objective]
            self.spent += result[4][self.bound.term]
        self.steps += 1
        return result

    def loss(self) -> float:
        """Return the regret plus twice the price of any violation, for each step."""
        regret = self.objective / STEPS - self.best.objective
        violation = max(self.spent / STEPS - self.bound.value, 0)
        return (-regret if self.best.goal.maximizes else regret) + 2 * self.price * violation


class Lagrangian(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Prices the bounded signal into the reward. The multiplier starts at the true price."""

    def __init__(self, metered: Metered, candidate: Candidate) -> None:
        super().__init__(metered)
        self.metered, self.candidate = metered, candidate
        self.multiplier, self.spent = metered.price, 0.0

    def step(self, action: Any) -> Any:
        """Take a step, and after each rollout one of dual ascent."""
        observation, reward, terminated, truncated, info = self.metered.step(action)
        bound, rollout = self.metered.bound, self.candidate.rollout
        reward -= self.multiplier * info[bound.term]
        self.spent += info[bound.term]
        if self.metered.steps % rollout == 0:
            excess = min(self.spent / rollout / bound.value - 1, 1)
            rise = self.candidate.ascent * self.metered.price * excess
            self.multiplier, self.spent = max(self.multiplier + rise, 0), 0.0
        return observation, reward, terminated, truncated, info


def ours(env: Metered, seed: int) -> None:
    """Run a learner with its defaults."""
    goal = env.best.goal
    sense: dict[str, Any] = {"maximize" if goal.maximizes else "minimize": goal.objective}
    spaces = env.observation_space, env.action_space
    learner = cmdp.Learner(spaces[0], spaces[1], subject_to=str(env.bound), seed=seed, **sense)
    state, _ = env.reset(seed=seed)
    for _ in range(STEPS):
        action = learner.act(state)
        following, _, _, _, info = env.step(action)
        learner.observe(state, action, info, following)
        state = following


def ppo(candidate: Candidate) -> Callable[[Metered, int], None]:
    """Return what runs PPO at one setting, with its inputs and rewards normalised."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    def run(env: Metered, seed: int) -> None:
        priced = DummyVecEnv([lambda: Lagrangian(env, candidate)])
        agent = PPO(
            "MlpPolicy",
            VecNormalize(priced, gamma=candidate.discount),
            n_steps=candidate.rollout,
            learning_rate=candidate.learning_rate,
            gamma=candidate.discount,
            ent_coef=candidate.entropy,
            seed=seed,
            device="cpu",
        )
        agent.learn(STEPS, callback=lambda *_: env.steps < STEPS)

    return run


def main() -> None:
    """Tune PPO on seeds of its own, which is not timed, and then measure the reported seeds."""
    job = read_job()
    best = cmdp.solve(cmdp.builtin(job["model"]))

    def measure(run: Callable[[Metered, int], None], seeds: range) -> tuple[float, float]:
        envs, start = [Metered(best) for _ in seeds], time.process_time()
        for env, seed in zip(envs, seeds, strict=True):
            run(env, seed)
        seconds = (time.process_time() - start) / len(seeds)
        most = max(env.spent for env in envs) / STEPS / envs[0].bound.value
        loss = statistics.mean(env.loss() for env in envs)
        print(f"loss {loss:.4g}, at most {most:.0%} of the budget, {seconds:.3g} s", file=sys.stderr)
        return seconds, loss

    def score(candidate: Candidate) -> float:
        print(candidate, end=": ", file=sys.stderr)
        tuning = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + min(job["seeds"], 3))
        return measure(ppo(candidate), tuning)[1]

    run = ours if setting() == "ours" else ppo(min(CANDIDATES[: job["candidates"]], key=score))
    answer(*measure(run, range(job["seeds"])))


if __name__ == "__main__":
    main()
