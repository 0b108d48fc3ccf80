"""A user's loss and data as a landscape, evaluated in blocks of rows and checked on every call."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats
from riskcert.data.copies import Copies
from riskcert.data.split import Split
from riskcert.errors import InputError

Function = Callable[..., Any]

_BLOCK_CELLS = 2**16  # particles x rows in one call of the loss, so that its temporaries stay in the cache
_FEWEST_BLOCK_ROWS = 64


def columns_of(data: Any) -> tuple[NDArray[Any], ...]:
    """`data` as read-only arrays with a row for each example."""
    parts = data if isinstance(data, tuple) else (data,)
    try:
        columns = tuple(_read_only(np.asarray(part)) for part in parts)
    except ValueError:
        raise InputError("data has rows of unequal lengths. Give several arrays as a tuple, such as (X, y).") from None
    if not columns or any(column.ndim == 0 or len(column) != len(columns[0]) for column in columns):
        raise InputError(
            "data must be a dense array, or a tuple of them such as (X, y), with one row for each example; "
            f"the shapes are {[column.shape for column in columns]}."
        )
    return columns


def cells_of(columns: tuple[NDArray[Any], ...]) -> Floats:
    """The arrays side by side, as `riskcert.data.copies` takes them."""
    parts = []
    for column in columns:
        flat = column.reshape(len(column), -1)
        if flat.dtype.kind not in "biuf":
            flat = np.unique(flat.astype(str), return_inverse=True)[1].reshape(flat.shape)
        parts.append(flat.astype(np.float64, copy=False))
    return np.hstack(parts)


def counted(columns: tuple[NDArray[Any], ...], copies: Copies) -> tuple[NDArray[Any], ...]:
    """The rows of each array that count."""
    return tuple(_read_only(copies.among(column)) for column in columns)


def data_sha256(columns: tuple[NDArray[Any], ...], split: Split) -> str:
    """Of the values and the groups. Numbers count by their value, whatever their type."""
    hasher = hashlib.sha256()
    for column in (*columns, np.zeros(0) if split.group_codes is None else split.group_codes):
        values = column.astype("<f8").tobytes() if column.dtype.kind in "biuf" else repr(column.tolist()).encode()
        hasher.update(repr(column.shape).encode() + values)
    return hasher.hexdigest()


class UserLoss:
    """Every row certifies, and stays in its place so that an error can name it."""

    def __init__(
        self, loss: Function, gradient: Function | None, columns: tuple[NDArray[Any], ...], split: Split
    ) -> None:
        if not callable(loss) or not (gradient is None or callable(gradient)):
            raise InputError("loss and gradient must be functions, called as loss(parameters, *data).")
        self._loss, self._gradient, self._columns, self._rows = loss, gradient, columns, len(columns[0])
        weights = split.row_weights
        self._weights = None if weights is None else weights[split.certifying_rows.argsort()]

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats | None]:
        parameters = _read_only(parameters)
        total = np.zeros(len(parameters))
        gradients = None if self._gradient is None else np.zeros(parameters.shape)
        for rows in self._blocks(len(parameters)):
            losses = self._losses(parameters, rows)
            total += losses.sum(axis=1, dtype=np.float64) if self._weights is None else losses @ self._weights[rows]
            if gradients is not None:
                gradients += self._gradients(parameters, rows) * ((rows.stop - rows.start) / self._rows)
        return np.minimum(total / self._rows if self._weights is None else total, 1.0), gradients

    def check_cells_are_independent(self, parameters: Floats) -> None:
        """Refuse a loss that is random, or that looks at other rows or particles, as by centring its block."""
        parameters, rows = _read_only(parameters), min(self._rows, _FEWEST_BLOCK_ROWS)
        whole = self._losses(parameters, slice(0, rows))
        some, last = len(parameters) // 2 + 1, slice(rows - max(rows // 4, 1), rows)
        trials = {
            "is called twice": (whole, self._losses(parameters, slice(0, rows))),
            "gets fewer rows": (whole[:, last], self._losses(parameters, last)),
            "gets fewer particles": (whole[:some], self._losses(parameters[:some], slice(0, rows))),
        }
        for change, (before, after) in trials.items():
            # Rounding can flip a rare 0-1 loss.
            if np.mean(~np.isclose(before, after, rtol=0, atol=1e-4)) > 0.005:
                raise InputError(
                    f"The loss changes when it {change}. Each value must be a fixed function of one particle and one "
                    "row: take out any randomness, and any scaling by the rows that it is given."
                )
        if self._gradient is not None:
            self._check_gradient(parameters, slice(0, rows))

    def _check_gradient(self, parameters: Floats, rows: slice) -> None:
        """A gradient that looks at the other particles would adapt the certifying run to its own cloud."""
        whole = self._gradients(parameters, rows)
        apart = np.vstack([self._gradients(parameters[i : i + 1], rows) for i in range(len(parameters))])
        if np.mean(np.abs(whole - apart).max(axis=1) > 1e-3 * np.abs(whole).max()) > 0.1:
            raise InputError(
                "The gradient changes when it gets one particle at a time, which would void the certificate. Each of "
                "its rows must be a fixed function of one particle: take out any randomness, and any scaling by the "
                "other particles."
            )

    def _blocks(self, n_particles: int) -> Iterator[slice]:
        step = max(_BLOCK_CELLS // n_particles, _FEWEST_BLOCK_ROWS)
        return (slice(start, min(start + step, self._rows)) for start in range(0, self._rows, step))

    def _losses(self, parameters: Floats, rows: slice) -> NDArray[Any]:
        losses = np.asarray(self._loss(parameters, *(column[rows] for column in self._columns)))
        shape = (len(parameters), rows.stop - rows.start)
        if losses.shape != shape or losses.dtype.kind not in "biuf":
            raise InputError(
                f"The loss must give a number for each particle and each row that it is given, here of shape {shape}; "
                f"it gave {losses.dtype} of shape {losses.shape}."
            )
        if losses.dtype.kind != "b" and not (losses.min() >= 0 and losses.max() <= 1):
            particle, row = np.argwhere(~((losses >= 0) & (losses <= 1)))[0]
            raise InputError(
                f"The loss is {losses[particle, row]} on row {rows.start + row} at the parameters "
                f"{parameters[particle]}; it must lie in [0, 1]. Rescale or cap it, as in np.minimum(1, alpha * error)."
            )
        return losses

    def _gradients(self, parameters: Floats, rows: slice) -> Floats:
        assert self._gradient is not None
        gradients = np.asarray(self._gradient(parameters, *(column[rows] for column in self._columns)), np.float64)
        if gradients.shape != parameters.shape or not np.isfinite(gradients).all():
            raise InputError(
                f"The gradient must give finite numbers in the shape of the parameters, {parameters.shape}; "
                f"it gave shape {gradients.shape}, with {np.sum(~np.isfinite(gradients))} that are not finite."
            )
        return gradients


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view
