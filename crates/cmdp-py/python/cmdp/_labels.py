"""The Python values of states and actions, and the names that they have in files and messages."""

import dataclasses
import numbers
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ._checks import Floats

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+(e-?[0-9]+)?|e-?[0-9]+)")


def plain(value: Any) -> Any:
    """Return NumPy's scalars as Python's, and arrays and lists as tuples."""
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind not in "mM":
        value = value.tolist()
    return tuple(map(plain, value)) if isinstance(value, list) else value


def number(value: Any) -> int | float:
    """Return a whole number as an `int`, and any other as a `float`."""
    is_whole = isinstance(value, numbers.Integral) or float(value).is_integer()
    return int(value) if is_whole else float(value)


def fields(value: Any) -> tuple[Any, ...] | None:
    """Return the numbers that a tuple or a dataclass consists of, if it is nothing else."""
    if dataclasses.is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    if isinstance(value, tuple) and value and all(isinstance(it, numbers.Real) for it in value):
        return value
    return None


def name_of(value: Any) -> str:
    """Return a value's name. Numbers are joined as the command line joins them, as in `3_0`."""
    if not isinstance(value, str) and (parts := fields(value)):
        return "_".join(str(number(part)) for part in parts)
    return unicodedata.normalize("NFC", str(value))


def names_of(values: Sequence[Any]) -> list[str]:
    """Return a name for each value, all different, even for `1` and `"1"`."""
    for spell in (name_of, repr):
        names = [spell(value) for value in values]
        if len(set(names)) == len(names) and "" not in names:
            return names
    return [f"{name_of(value)} #{position}" for position, value in enumerate(values)]


def value_of(name: str) -> Hashable:
    """Return the number that a name spells, or else the name."""
    if _INTEGER.fullmatch(name):
        return int(name)
    return float(name) if _DECIMAL.fullmatch(name) else name


def values_of(names: Sequence[str]) -> list[Hashable]:
    """Return names as integers if all of them are, and otherwise as they stand."""
    if all(_INTEGER.fullmatch(name) for name in names):
        return [int(name) for name in names]
    return list(names)


def states_of(variables: Floats) -> list[Hashable]:
    """Return a tuple for each row of variables, or a number where there is only one."""
    columns = [
        (column.astype(np.int64) if np.all((column % 1 == 0) & (abs(column) < 2**53)) else column)
        for column in variables.T
    ]
    lists = [column.tolist() for column in columns]
    return list(lists[0] if len(lists) == 1 else zip(*lists, strict=True))


def distinct(kind: str, values: Iterable[Any], expected: int) -> list[Hashable]:
    """Check the labels that were given for an axis."""
    labels = [plain(value) for value in values]
    if len(labels) != expected:
        raise ValueError(f"{len(labels)} labels were given for {expected} {kind}")
    if len(set(labels)) != len(labels):
        raise ValueError(f"two of the {kind} have the same label")
    return labels


def take(values: Sequence[Any], positions: Any) -> Any:
    """Return the values at these positions, as an array that keeps their types."""
    if isinstance(values, range):
        return np.arange(values.start, values.stop)[positions]
    kinds = set(map(type, values))
    if kinds in ({int}, {float}, {bool}):
        return np.array(values)[positions]
    return np.fromiter(values, object, len(values))[positions]
