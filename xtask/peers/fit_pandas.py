"""Reads a log with pandas, counts its transitions, and solves them with HiGHS. All is timed."""

from typing import Any

import highspy
import numpy as np
import pandas as pd
from job import read_job, report, setting
from solve_highs import SETTINGS, programme


def counted(log: Any) -> dict[str, Any]:
    """Return the model that a log's counts make, as compressed sparse rows."""
    pairs = log.groupby(["state", "action"])
    means, tries = pairs[["reward", "cost"]].mean(), pairs.size()
    counts = log.groupby(["state", "action", "next_state"]).size()
    outcomes = counts.groupby(["state", "action"]).size().to_numpy()
    states = tries.index.get_level_values("state")
    return {
        "start": 0,
        "means": means.to_numpy().T,
        "first_pair": np.append(0, np.cumsum(tries.groupby("state").size())),
        "first_outcome": np.append(0, np.cumsum(outcomes)),
        "next_states": states.unique().get_indexer(counts.index.get_level_values("next_state")),
        "probabilities": counts.to_numpy() / np.repeat(tries.to_numpy(), outcomes),
    }


def main() -> None:
    """Time one setting."""
    job = read_job()

    def fit() -> float:
        solver: Any = highspy.Highs()
        for name, value in {"output_flag": False, "threads": 1, **SETTINGS[setting()]}.items():
            solver.setOptionValue(name, value)
        goal = {
            "objective": 0,
            "maximize": True,
            "bounds": [{"signal": 1, "at_most": True, "value": job["bound"]}],
        }
        model = counted(pd.read_csv(job["log"]))
        solver.passModel(programme({"model": model, "settings": {}, **goal}))
        solver.run()
        return float(solver.getObjectiveValue())

    report(fit)


if __name__ == "__main__":
    main()
