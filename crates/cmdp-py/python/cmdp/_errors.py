"""The answers that are errors, and warnings."""

import re
import sys
import warnings
from collections.abc import Hashable, Mapping, Sequence
from types import FrameType


class CmdpWarning(UserWarning):
    """A goal or an input is probably not what was meant, or a learner is failing."""


class InfeasibleError(ValueError):
    """No policy keeps the goal's bounds.

    Attributes:
        best_alone: For each bound, the best value of its term when nothing else matters.
        conflict: Bounds that cannot all be kept, although any fewer of them can.
    """

    def __init__(
        self,
        message: str,
        best_alone: Mapping[str, float] | None = None,
        conflict: Sequence[str] = (),
    ) -> None:
        super().__init__(message)
        self.best_alone = dict(best_alone or {})
        self.conflict = list(conflict)


class UnboundedError(ValueError):
    """The objective has no best value.

    Attributes:
        cycle: The states and actions that can be repeated for ever, at a gain each time.
    """

    def __init__(self, message: str, cycle: Sequence[tuple[Hashable, Hashable]] = ()) -> None:
        super().__init__(message)
        self.cycle = list(cycle)


def as_keywords(message: str) -> str:
    """Spell the command line's flags in a message as keywords."""
    message = re.sub(r"--(total|average)\b", r"\1=True", message)
    message = re.sub(r"--per ([^\s`]+)", r'per="\1"', message)
    message = re.sub(r"--(from|to)\b", "between=", message)
    return re.sub(r"(?<![\w-])--([a-z][a-z-]*)", lambda it: it[1].replace("-", "_") + "=", message)


def warn(message: str) -> None:
    """Issue a `CmdpWarning` at the user's own line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(("cmdp.", "functools")):
        frame, level = frame.f_back, level + 1
    warnings.warn(as_keywords(message), CmdpWarning, stacklevel=level)
