"""Columns to and from pandas and polars, neither of which is required."""

import importlib
import importlib.util
import math
import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ._checks import Floats, floats
from ._labels import name_of, names_of, plain

Library = Literal["pandas", "polars"] | None


def to_frame(columns: Mapping[str, Any], library: Library) -> Any:
    """Return a frame of the library that is named, or else of the first that is installed."""
    if library not in ("pandas", "polars", None):
        raise ValueError(f'the library is "pandas" or "polars", not {library!r}')
    found = [library] if library else filter(importlib.util.find_spec, ["pandas", "polars"])
    name = next(iter(found), None)
    if name is None:
        raise ImportError("a frame needs pandas or polars: pip install pandas")
    module = importlib.import_module(name)
    if name == "pandas":
        return module.DataFrame(dict(columns))

    def series(label: str, cells: Any) -> Any:
        if getattr(cells, "dtype", None) != "O":
            return module.Series(label, cells)
        is_text = all(isinstance(cell, str) for cell in cells)
        return module.Series(label, list(cells), dtype=module.String if is_text else module.Object)

    return module.DataFrame([series(label, cells) for label, cells in columns.items()])


def unused(name: str, taken: Mapping[str, Any]) -> str:
    """Return a name for one more column, with underscores after it if it is taken."""
    return unused(name + "_", taken) if name in taken else name


@dataclass
class Column:
    """Numbers, or else positions among some values. NaN is an empty cell."""

    name: str
    cells: Floats
    values: list[Hashable] | None

    def means(self, *names: str) -> bool:
        """Whether it has one of these names, whatever its case and word breaks."""
        return re.sub(r"[ _.-]", "", self.name).lower() in names


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _column(name: Any, cells: Any) -> Column:
    is_pandas = hasattr(cells, "iloc")
    array = np.asarray(cells) if hasattr(cells, "dtype") else None
    # A float cannot tell larger integers apart.
    if array is not None and array.ndim == 1 and array.dtype.kind in "iuf":
        is_exact = array.dtype.kind == "f" or abs(array.astype(float)).max(initial=0) < 2**53
        if is_exact:
            return Column(str(name), floats(array), None)
    items = cells.to_list() if hasattr(cells, "to_list") and not is_pandas else list(cells)
    numbers: dict[Any, int] = {}
    try:
        codes = [numbers.setdefault(item, len(numbers)) for item in items]
    except TypeError:
        numbers.clear()
        codes = [numbers.setdefault(plain(item), len(numbers)) for item in items]
    values = [plain(value) for value in numbers]
    positions = np.array([np.nan if _is_missing(it) else at for at, it in enumerate(values)])
    return Column(str(name), floats(positions[codes]), values)


def read_columns(frame: Any) -> list[Column]:
    """Read a pandas or polars frame, or a dict of columns."""
    if hasattr(frame, "collect") and not hasattr(frame, "iloc"):
        frame = frame.collect()
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        levels = [it for it in frame.index.names if it is not None and it not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
    if hasattr(frame, "get_columns"):
        return [_column(column.name, column) for column in frame.get_columns()]
    if isinstance(frame, Mapping) or hasattr(frame, "columns") and hasattr(frame, "items"):
        return [_column(name, cells) for name, cells in frame.items()]
    raise TypeError(f"a pandas or polars frame is needed, not a {type(frame).__name__}")


STATES = ("state", "nextstate", "idstatefrom", "idstateto")
ACTIONS = ("action", "idaction")


def name_values(columns: list[Column], keys: tuple[str, ...]) -> dict[Hashable, str]:
    """Name the values in these columns, which share them."""
    values = (value for it in columns if it.means(*keys) for value in it.values or ())
    distinct = list(dict.fromkeys(value for value in values if not _is_missing(value)))
    return dict(zip(distinct, names_of(distinct), strict=True))


def texts(column: Column, names: Mapping[Hashable, str]) -> list[str] | None:
    """Spell a column's values, by `names` if it holds states or actions."""
    if column.values is None:
        return None
    return [names.get(value) or name_of(value) for value in column.values]


@contextmanager
def by_rows() -> Iterator[None]:
    """Turn the lines in a reader's error into the frame's rows, which count from 0."""
    try:
        yield
    except ValueError as error:
        message = str(error).replace(", line 1:", ":")
        message = re.sub(r"\bline (\d+)", lambda it: f"row {int(it[1]) - 2}", message)
        raise ValueError(message) from None
