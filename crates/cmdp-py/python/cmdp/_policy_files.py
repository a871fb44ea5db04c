"""Opens a policy's file as whichever kind of policy it holds."""

import csv
from collections.abc import Iterator

from . import _native
from ._labels import number, values_of
from ._model import FilePath, Model, checked
from ._model_policy import ModelPolicy, outline
from ._policy import Policy
from ._table_policy import TablePolicy


def _rows(path: FilePath) -> Iterator[list[str]]:
    """Yield the rows as `save` writes them. What is amiss in them is left to the real reader."""
    with open(path, newline="", encoding="utf-8-sig", errors="replace") as file:
        try:
            yield from filter(None, csv.reader(file))
        except csv.Error:
            return


def _outline(header: list[str], rows: list[list[str]], has_steps: bool) -> Model:
    """Return a model of the file's own states and actions."""

    def names(column: int) -> list[str]:
        # A name that a spreadsheet would run as a formula was written after an apostrophe.
        guarded = ("'=", "'+", "'-", "'@", "''")
        cells = (row[column] for row in rows)
        return list(dict.fromkeys(it[1:] if it.startswith(guarded) else it for it in cells))

    actions = values_of(names(header.index("action")))
    actions = sorted(actions, key=lambda it: it if isinstance(it, int) else 0)
    if "state" in header:
        return outline(values_of(names(header.index("state"))), actions, None)
    columns = range(int(has_steps), header.index("action"))
    points = dict.fromkeys(tuple(number(float(row[at])) for at in columns) for row in rows)
    states = [point if len(point) > 1 else point[0] for point in points]
    return outline(states, actions, [header[at] for at in columns])


def load(path: FilePath, model: Model | None) -> Policy:
    """Read a file. One of several tables takes a model, which its rows can stand in for."""
    header = next(_rows(path), [])
    variables = [] if model is None else checked(model).variables
    # The column of steps comes first, and is `step_` beside a variable of that name.
    has_steps = header[:1] == ["step" + "_" * ("step" in variables or "step_" in header)]
    has_steps &= "action" in header[2:]
    is_mixture = {"component", "mixing", "action"} <= set(header)
    if model is None and not (has_steps or is_mixture):
        return TablePolicy(_native.PolicyTable.read(path))
    rows = (
        [row for row in _rows(path) if len(row) == len(header)][1:]
        if has_steps or model is None
        else []
    )
    steps = [int(row[0]) for row in rows if has_steps and row[0].isdecimal()]
    model = _outline(header, rows, has_steps) if model is None else model
    horizon = min(max(steps) + 1, 2**32) if steps else None
    return ModelPolicy._of(model, _native.Policy.read(model._listed, path, horizon))
