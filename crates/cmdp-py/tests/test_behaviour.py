"""Threads, Ctrl-C, exceptions, the command, the stubs and the manual."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import pytest
from conftest import ROOT
from test_experiments import Stubborn

import cmdp


class Mine(Exception):
    pass


def fail(*_: Any) -> Any:
    raise ERROR


ERROR = Mine()


class Failing(Stubborn):
    observe = fail


class Broken(gymnasium.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> Any:
        fail()


def broken() -> cmdp.Task:
    return cmdp.Task("broken", Broken(gymnasium.make("CartPole-v1")), optimum=500)


@pytest.mark.parametrize(
    "call",
    [
        lambda _: cmdp.Model.explore(0, [0], fail),
        lambda _: cmdp.learn(broken().system, steps=10),
        lambda _: cmdp.Learner(
            (0, 1), 2, maximize="pay", features=lambda it: fail() if it == 0.5 else [1]
        ).act(0.5),
        lambda out: cmdp.experiment(models="queue", algorithms=[Failing], steps=10, out=out),
        lambda out: cmdp.experiment(models=[broken()], algorithms="pacer", steps=10, out=out),
    ],
)
def test_an_exception_comes_back_as_itself(call: Callable[[Path], Any], tmp_path: Path) -> None:
    with pytest.raises(Mine) as raised:
        call(tmp_path)
    assert raised.value is ERROR


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
@pytest.mark.parametrize(
    "call",
    [
        lambda _: cmdp.frontier(
            cmdp.builtin("garnet", states=30_000), maximize="reward", against="cost"
        ),
        lambda _: cmdp.learn(cmdp.builtin("queue"), steps=1e12),
        lambda out: cmdp.experiment(models="queue", algorithms="pacer", steps=1e12, out=out),
    ],
)
def test_another_thread_runs_and_can_interrupt(call: Callable[[Path], Any], tmp_path: Path) -> None:
    # Each call would take from minutes to years, and the timer needs the GIL to send its signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        call(tmp_path)
    signal.signal(signal.SIGINT, previous)


def python(*arguments: Any, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, cwd=folder, check=False
    )


def test_the_command_comes_with_it() -> None:
    solved = python("-m", "cmdp", "solve", "queue", "--json")
    assert json.loads(solved.stdout)["objective"] == cmdp.solve(cmdp.builtin("queue")).objective
    assert python("-m", "cmdp", "solve", "queue", "--subject-to", "queue<=0").returncode == 3


def test_numpy_is_the_only_dependency() -> None:
    script = """
import sys
sys.modules.update(dict.fromkeys(["gymnasium", "pandas", "polars", "scipy", "typing_extensions"]))
import cmdp
print(cmdp.solve(cmdp.builtin("queue")), cmdp.Learner([(0, 1)], 2, maximize="pay").act([0.5]))
"""
    assert python("-c", script).stderr == ""


def test_the_stubs_match_the_extension(tmp_path: Path) -> None:
    checked = python("-m", "mypy.stubtest", "cmdp._native", folder=tmp_path)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "crates/cmdp-py/README.md"])
def test_the_examples_run(page: str, tmp_path: Path) -> None:
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    (tmp_path / "examples.py").write_text("\n".join(blocks), "utf-8")
    ran = python("-W", "error", "examples.py", folder=tmp_path)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_an_interrupted_learner_goes_on_as_if_it_had_not_been() -> None:
    def actions(interrupts: bool) -> list[int]:
        learner, taken = cmdp.Learner([(0, 1)] * 3, 2000, maximize="pay"), list[int]()
        for step in range(12):
            state = [step % 3 / 3, step % 4 / 4, step % 5 / 5]
            if step == 10 and interrupts:
                # The first plan is made here, and the signal comes while it is under way or after.
                with pytest.raises(KeyboardInterrupt):
                    threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
                    while True:
                        learner.act(state)
            taken.append(learner.act(state))
            learner.observe(state, taken[-1], taken[-1] * state[0], state[::-1])
        return taken

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    assert actions(interrupts=True) == actions(interrupts=False)
    signal.signal(signal.SIGINT, previous)
