"""Counts the steps until a policy reaches Gymnasium's reward threshold, for `cmdp.learn` or PPO.

Neither is tuned. A run that has not got there by `MOST_STEPS` counts as that many.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import cmdp
import gymnasium
from job import answer, read_job, setting

#: The steps between two evaluations, which is one of PPO's rollouts.
STRETCH = 2048
MOST_STEPS = 200_000
EPISODES = 20
#: The most that an episode can return, by which a failing evaluation ends early.
BEST_RETURN = {"CartPole-v1": 500, "MountainCar-v0": -80, "Acrobot-v1": -50}

Policy = Callable[[Any], Any]


def ours(name: str, seed: int) -> Iterator[Policy]:
    """Yield the policy to deploy after each stretch. A stretch begins a new episode."""
    env, learner = gymnasium.make(name), None
    warnings.simplefilter("ignore", cmdp.CmdpWarning)
    while True:
        run = cmdp.learn(env, steps=STRETCH, seed=seed, learner=learner)
        learner, seed = run.learner, seed + 1000
        yield run.policy.act


def ppo(name: str, seed: int) -> Iterator[Policy]:
    """Yield the greedy policy after each rollout."""
    from stable_baselines3 import PPO

    agent = PPO("MlpPolicy", name, n_steps=STRETCH, seed=seed, device="cpu")
    while True:
        agent.learn(STRETCH, reset_num_timesteps=False)
        yield lambda state: int(agent.predict(state, deterministic=True)[0])


def reaches_threshold(name: str, policy: Policy) -> bool:
    """Play some episodes that the learner never sees."""
    env: Any = gymnasium.make(name)
    total = 0.0
    for episode in range(EPISODES):
        (state, _), ended = env.reset(seed=1_000_000 + episode), False
        while not ended:
            state, reward, terminated, truncated, _ = env.step(policy(state))
            total, ended = total + reward, terminated or truncated
        if total + (EPISODES - episode - 1) * BEST_RETURN[name] < EPISODES * env.spec.reward_threshold:
            return False
    return True


def measure(name: str, seed: int) -> tuple[float, int]:
    """Return the CPU time of learning, and the steps."""
    policies, seconds = (ours if setting() == "ours" else ppo)(name, seed), 0.0
    for steps in range(STRETCH, MOST_STEPS, STRETCH):
        start = time.process_time()
        policy = next(policies)
        seconds += time.process_time() - start
        if reaches_threshold(name, policy):
            return seconds, steps
    return seconds, MOST_STEPS


def main() -> None:
    """Report the medians over the seeds."""
    job = read_job()
    seconds, steps = zip(*(measure(job["model"], seed) for seed in range(job["seeds"])), strict=True)
    print("steps by seed:", *steps, file=sys.stderr)
    answer(statistics.median(seconds), statistics.median(steps))


if __name__ == "__main__":
    main()
