"""Models from dense and sparse arrays."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._checks import floats, real_array
from ._labels import names_of, plain
from ._listing import Listing, indices, offsets

_ORDERS = '"state,action,next" or "action,state,next"'


def is_sparse(matrix: Any) -> bool:
    """Tell a SciPy matrix without importing SciPy."""
    return hasattr(matrix, "tocsr")


def _is_sparse_list(matrices: Any) -> bool:
    is_list = isinstance(matrices, (list, tuple)) or getattr(matrices, "dtype", None) == "O"
    return is_list and len(matrices) > 0 and all(map(is_sparse, matrices))


def _words(axes: Any) -> list[str]:
    text = axes if isinstance(axes, str) else ",".join(map(str, axes or ()))
    return re.findall(r"\w+", text.lower().replace("next_state", "next"))


def _named(signals: Any) -> dict[str, Any]:
    """A lone array is the reward."""
    named = dict(signals) if isinstance(signals, Mapping) else {"reward": signals}
    if not named or not all(isinstance(name, str) for name in named):
        raise ValueError('`signals` maps names to arrays, as in {"reward": R, "cost": C}')
    return named


def _listing(rows: tuple[Any, Any, Any], first_pair: Any, actions: Any) -> Listing:
    """Start a listing from each pair's first outcome, the next states and their probabilities."""
    first_outcome, next_states, given = indices(rows[0]), indices(rows[1]), rows[2]
    weights = floats(given)
    if given.dtype == np.float16:
        # Half precision rounds by more than a sum may usually be off.
        pair = np.repeat(np.arange(len(actions)), np.diff(first_outcome))
        sums = np.bincount(pair, weights)[pair]
        weights = weights / np.where(abs(sums - 1) < 1e-3, sums, 1)
    first_pair, actions = indices(first_pair), indices(actions)
    return Listing(first_pair, actions, first_outcome, next_states, weights, [], [], [], [])


def _add_signal(listing: Listing, name: str, values: Any, by_outcome: bool) -> None:
    values = floats(values)
    listing.signal_names.append(name)
    listing.by_pair.append(None if by_outcome else values)
    listing.by_outcome.append(values if by_outcome else None)
    barred = np.flatnonzero(values == -np.inf)
    if by_outcome:
        barred = barred[listing.weights[barred] != 0]
        barred = np.searchsorted(listing.first_outcome, barred, side="right") - 1
    if barred.size:
        if listing.offered is None:
            listing.offered = np.ones(len(listing.actions), bool)
        listing.offered[barred] = False


def _dense_rows(kernel: NDArray[Any]) -> tuple[Any, Any, Any]:
    is_possible = kernel != 0
    ends = np.cumsum(np.count_nonzero(is_possible, axis=-1))
    columns = np.broadcast_to(np.arange(kernel.shape[-1], dtype=np.int32), kernel.shape)
    return np.append(0, ends), columns[is_possible], kernel[is_possible]


def _sparse_rows(matrix: Any) -> tuple[Any, Any, Any]:
    size = matrix.indptr[-1]
    return matrix.indptr, matrix.indices[:size], real_array("the transitions", matrix.data[:size])


def _stacked(name: str, matrices: Sequence[Any]) -> Any:
    """Return a sparse matrix for each action as one with a row for each pair."""
    from scipy import sparse

    size = matrices[0].shape[0]
    if any(matrix.shape != (size, size) for matrix in matrices):
        raise ValueError(f"each matrix of {name} must have the shape {(size, size)}")
    order = np.arange(len(matrices) * size).reshape(-1, size).T.ravel()
    return sparse.vstack(list(matrices)).tocsr()[order]


def _at_outcomes(name: str, matrix: Any, listing: Listing) -> Any:
    """Return the entries of a matrix with a row for each pair, where the kernel has any."""
    pairs = np.repeat(np.arange(len(listing.actions)), np.diff(listing.first_outcome))
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    return real_array(name, matrix[pairs, listing.next_states.astype(np.intp)])


def dense(kernel: Any, signals: Any, axes: Any, pair_axes: Any) -> tuple[Listing, int]:
    """List a kernel with three axes, and count its actions."""
    if _words(axes) not in (["state", "action", "next"], ["action", "state", "next"]):
        raise ValueError(f"`axes` must be {_ORDERS}, not {axes!r}")
    if _words(pair_axes) not in ([], ["state", "action"], ["action", "state"]):
        raise ValueError(f'`pair_axes` must be "state,action" or "action,state", not {pair_axes!r}')
    is_by_action = _words(axes)[0] == "action"
    if is_sparse(kernel):
        raise ValueError("`Model.from_pairs` takes a sparse matrix with a row for each pair")
    if _is_sparse_list(kernel) and is_by_action:
        shape = (len(kernel), *kernel[0].shape)
        width, size, rows = shape[0], shape[1], _sparse_rows(_stacked("P", kernel))
    else:
        kernel = real_array("P", kernel)
        shape = kernel.shape
        kernel = kernel.swapaxes(0, 1) if is_by_action and kernel.ndim == 3 else kernel
        if kernel.ndim != 3 or kernel.shape[0] != kernel.shape[2] or kernel.size == 0:
            raise ValueError(f"P has the shape {shape}, which does not fit axes={axes!r}")
        (size, width, _), rows = kernel.shape, _dense_rows(kernel)
    listing = _listing(rows, np.arange(size + 1) * width, np.tile(np.arange(width), size))

    # By action, pymdptoolbox has its rewards by state first, and others follow P.
    orders = _words(pair_axes)[:1] or ["state", "action"][: 1 + is_by_action]
    pair_shapes = {it: (size, width) if it == "state" else (width, size) for it in orders}
    for name, given in _named(signals).items():
        label = f"signal `{name}`"
        if _is_sparse_list(given) and is_by_action and (len(given), *given[0].shape) == shape:
            _add_signal(listing, name, _at_outcomes(label, _stacked(label, given), listing), True)
            continue
        values = real_array(label, given.toarray() if is_sparse(given) else given)
        fitting = [order for order, it in pair_shapes.items() if it == values.shape]
        if values.shape == shape:
            by_pair = (values.swapaxes(0, 1) if is_by_action else values).reshape(-1, size)
            _add_signal(listing, name, _at_outcomes(label, by_pair, listing), True)
        elif values.shape == (size,):
            _add_signal(listing, name, np.repeat(values, width), False)
        elif len(fitting) > 1 and not np.array_equal(values, values.T):
            raise ValueError(
                f"{label} is square, so its shape does not tell its axes; "
                'add pair_axes="state,action" or pair_axes="action,state"'
            )
        elif fitting:
            _add_signal(listing, name, values if fitting[0] == "state" else values.T, False)
        else:
            by_pairs = " or ".join(map(str, dict.fromkeys(pair_shapes.values())))
            raise ValueError(
                f"{label} has the shape {values.shape}, and needs {(size,)} by state, "
                f"{by_pairs} by pair, or {shape} like P"
            )
    return listing, width


def _number_actions(actions: Any, size: int) -> tuple[NDArray[Any], Sequence[Hashable]]:
    is_numbered = isinstance(actions, np.ndarray) and actions.dtype.kind in "iu"
    is_small = (
        is_numbered and actions.shape == (size,) and 0 <= actions.min() <= actions.max() < size
    )
    if is_small and np.bincount(actions.astype(np.intp, copy=False)).all():
        return actions, range(int(actions.max()) + 1)
    values = [plain(action) for action in actions]
    if len(values) != size:
        raise ValueError(f"`actions` has {len(values)} entries, and Q has {size} rows")
    labels = list(dict.fromkeys(values))
    labels = sorted(labels) if all(isinstance(label, int) for label in labels) else labels
    numbers = {label: at for at, label in enumerate(labels)}
    return np.array([numbers[value] for value in values]), labels


def pairs(
    kernel: Any, signals: Any, states: Any, actions: Any
) -> tuple[Listing, Sequence[Hashable]]:
    """List a kernel with a row for each pair, and give its actions' values."""
    kernel = kernel.tocsr() if is_sparse(kernel) else real_array("Q", kernel)
    if len(kernel.shape) != 2 or 0 in kernel.shape:
        raise ValueError(f"Q has the shape {kernel.shape}, and needs (pairs, states)")
    shape = rows, size = kernel.shape
    states = real_array("`states`", states)
    if states.shape != (rows,):
        raise ValueError(f"`states` has the shape {states.shape}, and Q has {rows} rows")
    is_whole = states.dtype.kind in "iu" or np.all(states == np.floor(states))
    if not (is_whole and 0 <= states.min() and states.max() < size):
        raise ValueError(f"`states` must hold positions among Q's columns, from 0 to {size - 1}")
    states = states.astype(np.int64, copy=False)
    actions, labels = _number_actions(actions, rows)

    keys = states * len(labels) + actions.astype(np.int64, copy=False)
    order: Any = slice(None)
    if not np.all(keys[1:] > keys[:-1]):
        order = np.argsort(keys)
        kernel = kernel[order]
        for row in order[1:][np.diff(keys[order]) == 0][:1]:
            raise ValueError(
                f"state {states[row]} has two rows for action {labels[actions[row]]!r}"
            )
    by_rows = _sparse_rows(kernel) if is_sparse(kernel) else _dense_rows(kernel)
    listing = _listing(by_rows, offsets(states, size), actions[order])
    listing.action_names = names_of(labels)

    for name, given in _named(signals).items():
        label = f"signal `{name}`"
        values = given.tocsr() if is_sparse(given) else real_array(label, given)
        if values.shape == shape:
            _add_signal(listing, name, _at_outcomes(label, values[order], listing), True)
        elif values.shape == (rows,):
            _add_signal(listing, name, values[order], False)
        elif values.shape == (size,):
            _add_signal(listing, name, values[states[order]], False)
        else:
            raise ValueError(
                f"{label} has the shape {values.shape}, and needs {(rows,)} by pair, "
                f"{(size,)} by state, or {shape} like Q"
            )
    return listing, labels
