"""From a table to a certified model: split, encode on the prior rows, fit, and describe."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from riskcert.autofit.candidates import candidates
from riskcert.autofit.dates import date_columns, date_warnings, refuse_drift
from riskcert.autofit.encoding import Encoding
from riskcert.autofit.examples import Examples
from riskcert.autofit.observations import observe, unit_losses
from riskcert.autofit.options import FitOptions
from riskcert.autofit.partition import partition, side_names
from riskcert.autofit.subjects import identifier_warnings, refuse_telling_identifiers, refuse_ungrouped_subjects
from riskcert.autofit.table import OTHER_MARK, InputTable, key
from riskcert.autofit.table_model import TableModel
from riskcert.autofit.target import Target
from riskcert.checks import Floats, Indices
from riskcert.data.seeds import resolve_seed
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.estimators.leaks import refuse_overlap
from riskcert.estimators.rows import LabelledRows, text_hashes
from riskcert.tables.cells import listed, shown
from riskcert.tables.options import ReadOptions

_PRIOR_FRACTION = {"search": 0.65, "tree": 0.6, "forest": 0.65}
_FEWEST_ROWS = 10
_CELLS_WORTH_WORKERS = 30_000


def fit_table(data: Any, options: FitOptions, reading: ReadOptions | None = None) -> TableModel:
    """Fit and certify a model of one column of `data`, a file's path or a frame."""
    reading = reading or ReadOptions()
    table = InputTable.read(data, reading)
    table = table if options.gaps is None else replace(table, gaps=tuple(filter(None, map(key, options.gaps))))
    names = _feature_names(table, options)
    held = _holdout(table, names, options, reading)

    fraction, seed = options.prior_fraction or _PRIOR_FRACTION[options.model], resolve_seed(options.random_state)
    held_out = held is not None or options.time is not None
    parts = partition(table, held, names, options, fraction, seed)
    split, prior_rows = parts.split, parts.prior_rows
    decimal = reading.decimal or _decimal_mark(table.rows(prior_rows), options)
    table = replace(table, decimal=decimal)
    target = Target.learn(table, options.target, prior_rows, regression=options.error_scale is not None)
    amounts = [target.name] * (target.classes is None)
    prior_y = target.values(table)[prior_rows]
    order_by = _ordering(target, prior_y, table.name)
    encoding = Encoding.learn(table.rows(prior_rows), names, prior_rows, options.categorical, order_by)

    thousands = decimal is not None and OTHER_MARK[decimal] in table.marks(encoding.numeric + amounts)[1]

    def examples(rows: InputTable) -> Examples:
        if not reading.decimal:
            rows.require([*encoding.names, target.name], "the model needs")
            rows = rows.with_mark(encoding.numeric + amounts, decimal, thousands=rows is table or thousands)
        doubts.extend(rows.notes)
        return Examples.of(rows, encoding, target, options.groups, options.by, fitting=True)

    dates = [] if held_out else [name for name in date_columns(table) if name not in options.independent]
    doubts = [*encoding.warnings, *target.warnings, *identifier_warnings(table, options), *date_warnings(table, dates)]
    doubts += parts.warnings
    tables = [table] if held is None else [table, held]
    known = [examples(each) for each in tables]
    for each in tables:
        refuse_ungrouped_subjects(each, encoding.names, options)
    refuse_telling_identifiers(table.rows(parts.given), encoding.numeric, options)
    training = tested = known[0].rows(parts.given)
    if held_out:
        tested = known[-1].rows(parts.tested)
        # A hold-out that was trained on is a mistake to point out, but copies within one table are only left out.
        compared = training if held is None else known[0]
        refuse_overlap(compared.fingerprints, tested.fingerprints, *side_names(table, held))

    # Parallel work is spread over candidates; threads within each would only compete with them.
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UserWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        if options.model == "search":
            estimator, tried = _search(options, target, encoding, split, training, tested, prior_y)
            description = tried[estimator.best_index_]
        else:
            estimator, tried = _tree_or_forest(options, split).fit(training.X, training.y, training.groups), []
            description = "decision tree" if options.model == "tree" else "random forest"
        certifying_rows = _certifying_rows(estimator, split, tested, held_out=held_out)
        observations, notes = observe(estimator, target, options, prior_y, tested, certifying_rows)
    if dates:
        rows, losses = unit_losses(estimator, options, tested, certifying_rows)
        refuse_drift(table, dates, parts.tested[rows], losses)
    doubts += [str(each.message) for each in caught if each.category is UserWarning]

    evidence: dict[str, Any] = {"target": target.name}
    evidence |= {"certifying_sha256": tested.sha256, "training_sha256": (training if held is None else known[0]).sha256}
    if parts.copies:
        evidence |= {"copies": parts.copies}
    return TableModel(
        estimator_=estimator,
        description=description,
        encoding=encoding,
        target=target,
        groups=options.groups,
        reading=reading.to_dict() | {"decimal": decimal},
        evidence=evidence | {"model": description} | ({"candidates": tried} if tried else {}),
        observations=observations,
        notes=(*notes, f"It learned from {len(prior_rows):,} rows and was tested on {len(certifying_rows):,} others."),
        warnings=tuple(doubts),
        thousands=thousands,
        gaps=table.gaps,
        by=tuple(options.by),
        time=None if options.time is None else (options.time, fraction),
        time_seed=seed,
        _known_rows=np.concatenate([each.row_hashes for each in known]),
        _trained_groups=None if known[0].groups is None else np.unique(text_hashes(known[0].groups[prior_rows])),
    )


def _feature_names(table: InputTable, options: FitOptions) -> list[str]:
    table.require([options.target], "--target names")
    table.require(options.ignore, "--ignore names")
    table.require(options.categorical, "--categorical names")
    table.require(options.independent, "--independent names")
    if len(table) < _FEWEST_ROWS:
        raise InputError(f"{table.name} has {len(table)} rows, but at least {_FEWEST_ROWS} are needed. Give more.")
    others = (options.target, options.groups, options.time, *options.ignore)
    return [name for name in table.frame.columns if name not in others]


def _holdout(table: InputTable, names: list[str], options: FitOptions, reading: ReadOptions) -> InputTable | None:
    if options.holdout is None:
        return None
    labels = [options.target, *filter(None, [options.groups]), *options.by]
    return replace(InputTable.read(options.holdout, reading, names=[*names, *labels]), gaps=table.gaps)


def _decimal_mark(prior: InputTable, options: FitOptions) -> str | None:
    """The mark that the prior rows show. One odd cell among the others must not change how these are read."""
    labels = {options.groups, *options.categorical, *[options.target] * (options.error_scale is None)}
    shares, ambiguous = prior.marks([name for name in prior.frame.columns if name not in labels])
    if len(shares) > 1 and ambiguous:
        raise InputError(
            f"{prior.name} has both decimal points and decimal commas, so {shown(min(ambiguous.values()))} can be read "
            "in two ways. State --decimal . or --decimal ,"
        )
    return next(iter(shares)) if len(shares) == 1 else None


def _ordering(target: Target, y: np.ndarray, source: str) -> Floats | None:
    """What to order categories by, so that one cut of a tree can part them well. `y` is that of the prior rows."""
    if target.classes is None:
        return y
    if len(found := np.unique(y)) < 2:
        raise InputError(
            f"All the rows of {source} that were drawn for training have the class {shown(found[0])}. Give more rows "
            "of the other classes."
        )
    return (y == found[0]).astype(np.float64) if len(found) == 2 else None


def _search(
    options: FitOptions,
    target: Target,
    encoding: Encoding,
    split: Split,
    training: Examples,
    tested: Examples,
    prior_y: np.ndarray,
) -> tuple[Any, list[str]]:
    from riskcert.estimators.search import CertifiedSearch

    categorical = [feature.categories is not None for feature in encoding.features]
    n_classes = None if target.classes is None else len(np.unique(prior_y))
    models = candidates(categorical, len(prior_y), n_classes)
    if "neg_brier_score" in options.scoring and n_classes:
        models = {name: model for name, model in models.items() if hasattr(model, "predict_proba")}
    search = CertifiedSearch(
        Pipeline([("model", next(iter(models.values())))]),
        {"model": list(models.values())},
        scoring=list(options.scoring) or None,
        costs=target.costs(options.costs) or None,
        error_scale=options.error_scale,
        per_class=options.per_class,
        positive_class=_positive_class(options, target),
        max_miss_rate=options.max_miss_rate,
        max_false_positive_rate=options.max_false_positive_rate,
        min_precision=options.min_precision,
        limit_each_slice=options.limit_each_slice,
        real_repeats=True,  # The copies were found before encoding, which makes rare categories alike.
        confidence_level=options.confidence_level,
        prior_fraction=split.prior_fraction or None,
        n_jobs=options.n_jobs or (-1 if training.X.size > _CELLS_WORTH_WORKERS else 1),
        progress=options.progress,
        random_state=split.seed,
    )
    holdout = None
    if tested is not training:
        holdout = LabelledRows.checked(tested.X, tested.y, tested.groups, classes=n_classes is not None)
    return search.fit(training.X, training.y, training.groups, holdout=holdout, by=tested.by), list(models)


def _positive_class(options: FitOptions, target: Target) -> Any:
    if options.positive_class is None:
        return None
    if (label := target.named(options.positive_class)) is None:
        raise InputError(
            f"--positive-class is {shown(options.positive_class)}, which the column {shown(target.name)} does not "
            f"hold. Use one of {listed(target.classes or ())}."
        )
    return label


def _tree_or_forest(options: FitOptions, split: Split) -> Any:
    from riskcert.estimators.trees.estimator import GibbsTreeClassifier
    from riskcert.estimators.voting.forest import CertifiedForestClassifier

    shared: dict[str, Any] = {"confidence_level": options.confidence_level, "prior_fraction": split.prior_fraction}
    shared["real_repeats"] = True  # The copies have been left out already.
    if options.model == "tree":
        return GibbsTreeClassifier(**shared, random_state=split.seed)
    return CertifiedForestClassifier(
        validation="holdout", n_jobs=options.n_jobs or -1, **shared, random_state=split.seed
    )


def _certifying_rows(estimator: Any, split: Split, tested: Examples, *, held_out: bool) -> Indices:
    if held_out:
        return np.arange(len(tested.y))
    # The encoding has seen the prior rows of `split`, so the certificate is false unless the estimator drew the same.
    if estimator.certificate_.evidence["split"] != split.evidence:
        raise RuntimeError("The estimator and the encoding drew different splits; please report this.")
    return split.certifying_rows
