"""Checks for what would make a scikit-learn model's certificate false, as far as it can be seen from outside.

The model may have seen the certifying rows, through a part that stays fitted or a hold-out that copies training rows.
Or its prediction for a row may depend on the other rows of the batch, so that its losses are not independent draws.
"""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import fisher_exact
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import NearestNeighbors

from riskcert.checks import Floats
from riskcert.errors import InputError
from riskcert.estimators.rows import Fingerprints, count_rows, take

ROW_BY_ROW = "Each prediction depends on its own row alone, and not on the others in its batch."
FROZEN_ELSEWHERE = "The parts of the model that were already fitted have seen none of these examples."
FROZEN_WARNING = "A part of the model is already fitted. If it has seen any of these rows, the certificate is false."

_BATCH_ROWS, _SINGLE_ROWS = 24, 48
_MOST_MEMBERS = 100  # a longer list that starts without a model is data
_MOST_TIES = 0.25  # the share of a batch in which rounding may break a tie the other way, as among nearest neighbours
_ROUNDING = 0.01  # as a share of the outputs' spread; wide enough for half precision
_PROBED_ROWS, _PROBED_COLUMNS = 200, 64
_NEAR = 0.25  # a near copy is this much closer to one training row than to the next


def frozen_assumptions(*estimators: Any, given: Iterable[Any] = ()) -> tuple[str, ...]:
    """Warns if `clone` leaves a part of these estimators, or settings, fitted; and gives the assumption to state.

    `given` are values that reach a model without being cloned, such as a booster to continue from.
    """
    frozen = next(filter(_is_fitted, parts_of([clone(list(estimators), safe=False), *given])), None)
    if frozen is None:
        return ()
    warnings.warn(
        f"{FROZEN_WARNING} It is a {type(frozen).__name__}: fit it on other rows, or give it unfitted.", stacklevel=3
    )
    return (FROZEN_ELSEWHERE,)


def _is_fitted(part: Any) -> bool:
    learned = (name.endswith("_") and not name.startswith("__") for name in getattr(part, "__dict__", ()))
    return (
        isinstance(part, FrozenEstimator) or type(part).__name__ == "Booster" or (hasattr(part, "fit") and any(learned))
    )


def parts_of(root: Any) -> Iterator[Any]:
    """`root`, its settings and theirs in turn, and whatever the functions among them refer to."""
    pending, seen = [root], {}
    while pending:
        part = pending.pop()
        if id(part) in seen or isinstance(part, type) or inspect.ismodule(part):
            continue
        seen[id(part)] = part
        yield part
        if isinstance(part, list | tuple | Mapping):
            pending += part.values() if isinstance(part, Mapping) else part
        elif hasattr(part, "get_params"):
            pending += part.get_params(deep=False).values()
        elif isinstance(part, partial):
            pending += [part.func, part.args, part.keywords]
        elif inspect.ismethod(part):
            pending.append(part.__self__)
        elif inspect.isfunction(part):
            named = inspect.getclosurevars(part)
            pending += _models_among([*named.nonlocals.values(), *named.globals.values()], part.__module__)
            pending += [part.__defaults__, part.__kwdefaults__]
        else:
            pending += _models_among(getattr(part, "__dict__", {}).values(), type(part).__module__)


def _models_among(values: Iterable[Any], module: str) -> list[Any]:
    """The models, also in lists or dicts of them, and the functions of `module`, which may refer to more."""
    found = []
    for value in values:
        members = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
        for member in islice(members, _MOST_MEMBERS):
            is_own = inspect.isfunction(member) and member.__module__ == module
            if is_own or inspect.ismethod(member) or hasattr(member, "fit") or hasattr(member, "predict"):
                found.append(member)
    return found


def refuse_overlap(training: Fingerprints, held: Fingerprints, source: str, holdout: str) -> None:
    """Refuses a hold-out that shares far more rows with the training table than chance would.

    If both are samples of one source, a hold-out row is found among the training rows as often as one of those is
    among the others. Messages call the tables `source` and `holdout`.
    """
    alike, alike_by_chance = shared_rows(training.features, held.features)
    seen, by_chance = shared_rows(training.rows, held.rows)
    near, probed, near_by_chance = _near_copies(training.points, held.points)
    also_in = f"of the {len(held.rows):,} rows of {holdout} are also in {source}"
    nearly = f"Of {probed:,} rows of {holdout} that were looked up, {near:,} are nearly the same as a row of {source}"
    if by_chance < 1e-6 or np.array_equal(np.sort(training.rows), np.sort(held.rows)):
        overlap = f"{seen:,} {also_in}"
    elif alike_by_chance < 1e-6:
        overlap = f"{alike:,} {also_in}, but for their targets"
    elif near_by_chance < 1e-6:
        overlap = nearly
    else:
        return
    raise InputError(
        f"{overlap}. A hold-out must be new to the model: remove them from the table that trains, or leave out the "
        "hold-out to have the rows split."
    )


def shared_warnings(n_shared: int, n_held: int, source: str, holdout: str) -> list[str]:
    if not n_shared:
        return []
    return [f"{n_shared:,} of the {n_held:,} rows of {holdout} are also in {source}. Those copies did not train."]


def shared_rows(trained: NDArray[Any], tested: NDArray[Any]) -> tuple[int, float]:
    """How many tested hashes are among the trained, and the chance of so many, given how often those repeat."""
    counts = np.unique(trained, return_counts=True)[1]
    seen, twins = int(np.isin(tested, trained).sum()), int(counts[counts > 1].sum())
    return seen, _chance_of_excess(seen, len(tested), twins, len(trained))


def _near_copies(trained: Floats, tested: Floats) -> tuple[int, int, float]:
    """How many tested points are near copies, as after rounding; of how many; and the chance of such an excess."""
    if len(trained) < 3 or trained.shape[1] != tested.shape[1]:
        return 0, 0, 1.0
    trained, tested = (np.nan_to_num(points, posinf=0, neginf=0) for points in (trained, tested))
    columns = np.flatnonzero(np.ptp(trained, axis=0))[:_PROBED_COLUMNS]
    if not len(columns):
        return 0, 0, 1.0
    trained, tested = trained[:, columns], tested[:, columns]
    trained, tested = ((points - trained.mean(axis=0)) / trained.std(axis=0) for points in (trained, tested))
    index = NearestNeighbors(algorithm="brute").fit(trained)

    def count(points: Floats, skipped: int) -> tuple[int, int]:
        probes = points[_spaced(len(points), _PROBED_ROWS)]
        nearest, second = index.kneighbors(probes, skipped + 2)[0][:, skipped:].T
        return int((nearest + 1e-6 < _NEAR * second).sum()), len(probes)

    found = count(tested, 0)
    return *found, _chance_of_excess(*found, *count(trained, 1))  # a trained point first finds itself


def _chance_of_excess(count: int, size: int, usual_count: int, usual_size: int) -> float:
    cells = [[count, size - count], [usual_count, usual_size - usual_count]]
    return float(fisher_exact(cells, alternative="greater").pvalue)


def _spaced(size: int, most: int) -> NDArray[np.int_]:
    return np.unique(np.linspace(0, size - 1, most).astype(int))


def rowwise_output(output_of: Callable[[Any, Any], NDArray[Any]], model: Any, X: Any) -> NDArray[Any]:
    """`output_of(model, X)`, refused if some rows get other outputs when they are asked about without the rest.

    The rows of the lowest outputs, and those of the highest, make batches as unlike the whole as can be had. A model
    with any code that is not scikit-learn's is also asked about single rows, of which none may change.
    """
    # Every call gets its own copy, since some models write to their rows.
    output = output_of(model, take(X, np.arange(count_rows(X))))
    numeric = output.dtype.kind == "f"
    values = (output if numeric else output.astype(str)).reshape(len(output), -1)
    order, rounding = np.argsort(values[:, 0], kind="stable"), _ROUNDING * _spread(values) if numeric else 0
    batches = [order[:_BATCH_ROWS], order[-_BATCH_ROWS:]]
    if any(map(_is_foreign, parts_of(model))):
        batches += list(order[_spaced(len(order), _SINGLE_ROWS)][:, None])
    for rows in batches:
        again = output_of(model, take(X, rows)).reshape(len(rows), -1)
        if numeric:
            same = np.isclose(again, values[rows], rtol=1e-5, atol=rounding, equal_nan=True)
        else:
            same = again.astype(str) == values[rows]
        if (~same.all(axis=1)).mean() > _MOST_TIES:
            asked = "a row when it got it alone" if len(rows) == 1 else "some rows when it got them in a smaller batch"
            raise InputError(
                f"The model gave another output for {asked}. A certificate needs each prediction to depend on its own "
                "row alone: remove randomness from predict, and learn any scaling, ranking or group means in fit."
            )
    return output


def _is_foreign(part: Any) -> bool:
    if isinstance(part, np.ufunc) or type(part).__module__.startswith(("sklearn.", "riskcert.")):
        return False
    return any(hasattr(part, name) for name in ("__call__", "fit", "predict", "predict_proba", "decision_function"))


def _spread(values: NDArray[Any]) -> float:
    numbers = values.astype(np.float64)
    finite = numbers[np.abs(numbers) < 1e150]
    return float(finite.std()) if finite.size else 0.0
