"""Arguments that several functions take."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def count(name: str, value: Any, low: int = 1, high: int = 2**63 - 1) -> int:
    """Return a whole number, which may be typed as 1e6."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and value == int(value)):
        limit = f"of {low} or more" if high == 2**63 - 1 else f"from {low} to {high}"
        raise ValueError(f"`{name}` must be a whole number {limit}, not {value!r}")
    return int(value)


def real_array(name: str, values: Any) -> NDArray[Any]:
    """Return an array of real numbers, in its own dtype and memory order."""
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def floats(values: Any) -> Floats:
    """Return the form of an array that the extension reads."""
    return np.require(values, np.float64, ["C", "A", "E"]).reshape(-1)


def settings(parameters: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Spell parameters as `--set` and `--param` take them."""

    def spell(value: Any) -> str:
        if isinstance(value, (list, tuple, np.ndarray)):
            return ",".join(map(spell, value))
        return ("yes" if value else "no") if isinstance(value, (bool, np.bool_)) else str(value)

    return [(name, spell(value)) for name, value in parameters.items()]
