"""A search's `cv_results_`, and the rows of its report."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Scale
from riskcert.estimators.search.candidates import Settings, describe
from riskcert.estimators.search.fits import Fit, Fitter
from riskcert.estimators.search.strategies import Shortlist
from riskcert.report import Candidates
from riskcert.report.content import Heats

Columns = dict[str, Any]


def tabulate(fitter: Fitter, shortlist: Shortlist, finals: Candidates, error_score: Any) -> tuple[Columns, Columns]:
    """`cv_results_`, and the report's losses: observed, certified, and in the race. `finals` are the finalists."""
    size, signed = len(fitter.settings), fitter.criteria.score.signed
    best_models = _best_models(shortlist, finals)
    ranked, places = list(best_models), list(best_models.values())
    observed, bounds = np.full((2, size), np.nan)
    observed[ranked], bounds[ranked] = finals.observed[places], np.asarray(finals.bounds)[places]
    latest = {**shortlist.latest, **{each: shortlist.finalists[place].fit for each, place in best_models.items()}}

    def column(figure: Callable[[Fit], Any], absent: Any = np.nan) -> NDArray[Any]:
        return np.array([figure(latest[each]) if each in latest else absent for each in range(size)])

    means = column(lambda fit: fit.losses.mean())
    means[ranked] = observed[ranked]
    errors = column(lambda fit: fit.losses.std() / np.sqrt(len(fit.losses)))
    failed = np.isin(np.arange(size), list(fitter.errors)) & np.isnan(bounds)
    order = sorted(dict.fromkeys([*ranked, *shortlist.order]), key=failed.__getitem__)
    results = {
        **_time_columns(fitter),
        **_parameter_columns(list(fitter.settings)),
        "mean_test_score": np.where(failed, error_score if failed.any() else np.nan, signed(means)),
        "std_test_score": np.where(failed, np.nan, errors * abs(signed(1) - signed(0))),
        "rank_test_score": (np.argsort(order) + 1).astype(np.int32),
        "certified_score": signed(bounds),
        "n_train_rows": column(lambda fit: fit.n_train_rows, 0),
        **_weight_columns(shortlist, finals, size),
        "error": [fitter.errors.get(candidate) for candidate in range(size)],
    }
    if fitter.procedure.scores_training:
        results["mean_train_score"] = signed(column(lambda fit: fit.train_loss))
    if fitter.procedure.scorer:
        merits = {candidate: fit.merit for candidate, fit in shortlist.latest.items()}
        results["rank_by_score"] = np.array([merits.get(candidate) for candidate in range(size)], dtype=float)
    return results, {"observed": observed, "bounds": bounds, "race": _race_record(fitter, shortlist)}


def _race_record(fitter: Fitter, shortlist: Shortlist) -> Columns | None:
    """Each candidate's last round in the race, as plain data; None if there was no race between several."""
    size = len(fitter.settings)
    if size < 2 or not shortlist.latest:
        return None
    losses = np.full(size, np.nan)
    n_trained, n_scored = np.zeros((2, size), np.intp)
    for candidate, fit in shortlist.latest.items():
        losses[candidate] = fit.losses.mean()
        n_trained[candidate] = fit.n_train_rows
        n_scored[candidate] = len(fit.losses)
    scale = asdict(fitter.criteria.ranking.scale)
    return {"scale": scale, "losses": losses, "n_trained": n_trained, "n_scored": n_scored}


def _best_models(shortlist: Shortlist, finals: Candidates) -> dict[int, int]:
    """For each candidate that has a bound, the finalist that shows it: the pick first, and then by their bounds."""
    assert finals.bounds is not None
    assert finals.pick is not None
    best: dict[int, int] = {}
    for place in [finals.pick, *np.lexsort((finals.observed, finals.bounds)).tolist()]:
        if not np.isnan(finals.bounds[place]):
            best.setdefault(shortlist.finalists[place].candidate, place)
    return best


def _weight_columns(shortlist: Shortlist, finals: Candidates, size: int) -> Columns:
    candidates = [finalist.candidate for finalist in shortlist.finalists]
    prior = np.bincount(candidates, np.exp([finalist.log_prior for finalist in shortlist.finalists]), size)
    prior[list(shortlist.reserves)] = list(shortlist.reserves.values())
    return {"prior": prior, "posterior": np.bincount(candidates, finals.weights, size)}


def _time_columns(fitter: Fitter) -> Columns:
    columns: Columns = {}
    # Each candidate has a row for each of its fits, with the seconds of fitting and of scoring.
    times = [np.array(fitter.times.get(each, [(np.nan, np.nan)])) for each in range(len(fitter.settings))]
    for place, name in enumerate(("fit_time", "score_time")):
        columns[f"mean_{name}"] = np.array([own[:, place].mean() for own in times])
        columns[f"std_{name}"] = np.array([own[:, place].std() for own in times])
    return columns


def _parameter_columns(settings: list[Settings]) -> Columns:
    columns: Columns = {}
    for name in dict.fromkeys(name for point in settings for name in point):
        present = [name in point for point in settings]
        values = [point[name] for point in settings if name in point]
        numeric = all(isinstance(value, int | float | np.number) and not isinstance(value, bool) for value in values)
        given = np.array(values) if numeric else np.fromiter(values, object, len(values))
        data = np.zeros(len(settings), dtype=given.dtype)
        data[present] = given
        columns[f"param_{name}"] = np.ma.MaskedArray(data, mask=np.logical_not(present))
    return columns | {"params": settings}


def report_rows(results: Columns, losses: Columns, pick: int) -> Candidates:
    """Only finalists have figures: the others were measured on other rows, after less training."""
    return Candidates(
        names=[describe(settings) for settings in results["params"]],
        observed=losses["observed"],
        bounds=losses["bounds"],
        weights=results["posterior"],
        pick=pick,
        extra={"rank": results["rank_test_score"]},
    )


def report_heats(results: Columns, losses: Columns) -> Heats | None:
    race = losses["race"]
    if race is None:
        return None
    return Heats(Scale(**race["scale"]), race["losses"], race["n_trained"], race["n_scored"], results["error"])
