"""Times `act` and `observe`, plans included, or else the steps of FrozenLake that they control."""

import time
from typing import Any

import cmdp
import gymnasium
from job import answer, read_job, setting


def main() -> None:
    """Record a run, and then play one side of it again."""
    env = gymnasium.make("FrozenLake-v1")

    def new_learner() -> cmdp.Learner:
        return cmdp.Learner(env.observation_space, env.action_space, maximize="reward")

    learner, steps = new_learner(), list[Any]()
    state, _ = env.reset(seed=0)
    for _ in range(read_job()["steps"]):
        action = learner.act(state)
        following, reward, terminated, truncated, _ = env.step(action)
        steps.append((state, action, reward, following, terminated, truncated))
        learner.observe(state, action, {"reward": reward}, following, terminated, truncated)
        state = env.reset()[0] if terminated or truncated else following

    learner, start = new_learner(), time.process_time()
    if setting() == "ours":
        for state, action, reward, following, terminated, truncated in steps:
            learner.act(state)
            learner.observe(state, action, {"reward": reward}, following, terminated, truncated)
    else:
        # Resets are left out, in the peer's favour.
        for step in steps:
            env.step(step[1])
    answer(time.process_time() - start, sum(step[2] for step in steps))


if __name__ == "__main__":
    main()
