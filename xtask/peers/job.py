"""What every peer's script shares: reading its job, and timing the work under a cap."""

import json
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def read_job() -> dict[str, Any]:
    """Return the job. The arguments are its file, the cap in seconds, and a setting."""
    job: dict[str, Any] = json.loads(Path(sys.argv[1]).read_text())
    return job


def setting() -> str:
    """Return the name of the setting to use."""
    return sys.argv[3]


def report(work: Callable[[], float | None]) -> None:
    """Print the work's CPU time and answer, which is None for an infeasible goal."""
    # The signal's default action ends the process, even inside a solver's native code.
    signal.setitimer(signal.ITIMER_PROF, float(sys.argv[2]))
    start = time.process_time()
    value = work()
    seconds = time.process_time() - start
    signal.setitimer(signal.ITIMER_PROF, 0)
    answer(seconds, value)


def answer(seconds: float, value: float | None) -> None:
    """Print a time and an answer, as the last line."""
    print("\n" + json.dumps({"seconds": seconds, "answer": value}))
