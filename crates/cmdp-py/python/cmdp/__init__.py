"""Constrained MDPs: the best way to run a system within its budgets.

With a model, `solve` is exact. With a simulator or a running system, `learn` and `Learner`
learn online. With only a log, `fit` finds what the log can vouch for.
"""

from ._catalogue import algorithms, builtins
from ._errors import CmdpWarning, InfeasibleError, UnboundedError
from ._experiment import Results, Task, experiment
from ._fit import Fit, InsufficientDataError, fit
from ._frontier import Frontier, frontier
from ._goal import Bound, Goal
from ._grid_policy import GridPolicy
from ._guests import Setup
from ._inspect import Inspection, inspect
from ._learn import Run, learn
from ._learner import Budget, FeaturePolicy, Learner
from ._model import Model, builtin, read
from ._model_policy import ModelPolicy
from ._native import VERSION as _VERSION
from ._policy import Policy
from ._solve import Solution, solve
from ._table_policy import TablePolicy

__version__ = _VERSION
__all__ = [
    "Bound",
    "Budget",
    "CmdpWarning",
    "FeaturePolicy",
    "Fit",
    "Frontier",
    "Goal",
    "GridPolicy",
    "InfeasibleError",
    "Inspection",
    "InsufficientDataError",
    "Learner",
    "Model",
    "ModelPolicy",
    "Policy",
    "Results",
    "Run",
    "Setup",
    "Solution",
    "TablePolicy",
    "Task",
    "UnboundedError",
    "algorithms",
    "builtin",
    "builtins",
    "experiment",
    "fit",
    "frontier",
    "inspect",
    "learn",
    "read",
    "solve",
]

# Tracebacks and pickles then use the public names, and private modules are free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
