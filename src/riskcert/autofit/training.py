"""From a table to a certified model: split, encode on the prior rows, fit, and describe."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from riskcert.autofit.candidates import candidates
from riskcert.autofit.dates import date_columns, date_warnings, refuse_drift
from riskcert.autofit.encoding import Encoding
from riskcert.autofit.examples import Examples
from riskcert.autofit.observations import diagnose_trees, fit_facts, observe, unit_losses
from riskcert.autofit.options import FitOptions
from riskcert.autofit.partition import Partition, partition, side_names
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
from riskcert.scores.score import NAMED
from riskcert.scores.thresholds import LIMITS
from riskcert.tables.cells import listed, shown
from riskcert.tables.options import ReadOptions

_PRIOR_FRACTION = {"search": 0.65, "tree": 0.6, "forest": 0.65}
_FEWEST_ROWS = 10
_CELLS_WORTH_WORKERS = 30_000


@dataclass(frozen=True)
class _Schema:
    """How a table becomes examples.

    Attributes
    ----------
    numeric : the columns that hold numbers, among which is the target of a regression.
    thousands : whether the model's own table has numbers such as 45.000 for 45000.
    """

    encoding: Encoding
    target: Target
    numeric: list[str]
    thousands: bool


@dataclass(frozen=True)
class _Sides:
    """The examples that train and those that certify.

    Attributes
    ----------
    training : what the estimator gets to fit.
    tested : the hold-out or the latest rows; otherwise `training` itself, which the estimator splits.
    recorded : the rows that count as trained on. Beside a hold-out file, they include the copies that were left out.
    """

    training: Examples
    tested: Examples
    recorded: Examples


def fit_table(data: Any, options: FitOptions, reading: ReadOptions | None = None) -> TableModel:
    """Fit and certify a model of one column of `data`, a file's path or a frame."""
    reading = reading or ReadOptions()
    table = _read(data, options, reading)
    names = _feature_names(table, options)
    held = _holdout(table, names, options, reading)

    fraction = options.prior_fraction or _PRIOR_FRACTION[options.model]
    seed = resolve_seed(options.random_state)
    parts = partition(table, held, names, options, fraction, seed)
    prior_rows = parts.prior_rows
    decimal = reading.decimal or _decimal_mark(table.rows(prior_rows), options)
    table = replace(table, decimal=decimal)
    schema, prior_y = _learn_schema(table, names, prior_rows, options)

    held_out = held is not None or options.time is not None
    dates = [] if held_out else _dates_that_may_drift(table, options)
    doubts = [*schema.encoding.warnings, *schema.target.warnings]
    doubts += identifier_warnings(table, options)
    doubts += date_warnings(table, dates)
    doubts += parts.warnings
    known, reading_notes = _examples(table, held, schema, options, reading)
    doubts += reading_notes
    _refuse_identifiers(table, held, parts, schema.encoding, options)
    sides = _sides(table, held, known, parts, held_out=held_out)

    # Parallel work is spread over candidates; threads within each would only compete with them.
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UserWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        estimator, description, tried = _fit(options, schema, parts.split, sides, prior_y)
        certifying_rows = _certifying_rows(estimator, parts.split, sides.tested, held_out=held_out)
        observations, notes = observe(estimator, schema.target, options, prior_y, sides.tested, certifying_rows)
        diagnostics = diagnose_trees(estimator, options, sides.tested, certifying_rows)
    if dates:
        rows, losses = unit_losses(estimator, options, sides.tested, certifying_rows)
        refuse_drift(table, dates, parts.tested[rows], losses)
    doubts += [str(each.message) for each in caught if each.category is UserWarning]

    groups = known[0].groups
    return TableModel(
        estimator_=estimator,
        description=description,
        encoding=schema.encoding.with_ranges(*(each.X for each in known)),
        target=schema.target,
        groups=options.groups,
        reading=reading.to_dict() | {"decimal": decimal},
        evidence=_evidence(schema.target, sides, parts, description, tried),
        observations=observations,
        notes=(*notes, f"It learned from {len(prior_rows):,} rows and was tested on {len(certifying_rows):,} others."),
        warnings=tuple(doubts),
        thousands=schema.thousands,
        gaps=table.gaps,
        by=tuple(options.by),
        time=None if options.time is None else (options.time, fraction),
        time_seed=seed,
        _known_rows=np.concatenate([each.row_hashes for each in known]),
        _trained_groups=None if groups is None else np.unique(text_hashes(groups[prior_rows])),
        _facts=fit_facts(estimator, options, table, parts, diagnostics),
        _diagnostics=diagnostics,
    )


def _read(data: Any, options: FitOptions, reading: ReadOptions) -> InputTable:
    table = InputTable.read(data, reading)
    if options.gaps is None:
        return table
    gap_words = filter(None, map(key, options.gaps))
    return replace(table, gaps=tuple(gap_words))


def _learn_schema(
    table: InputTable, names: list[str], prior_rows: Indices, options: FitOptions
) -> tuple[_Schema, np.ndarray]:
    """The schema, and the targets of the prior rows."""
    target = Target.learn(table, options.target, prior_rows, regression=options.is_regression)
    prior_y = target.values(table)[prior_rows]
    order_by = _ordering(target, prior_y, table.name)
    encoding = Encoding.learn(table.rows(prior_rows), names, prior_rows, options.categorical, order_by)
    numeric = list(encoding.numeric)
    if target.classes is None:
        numeric.append(target.name)
    thousands = False
    if table.decimal is not None:
        _, ambiguous = table.marks(numeric)
        thousands = OTHER_MARK[table.decimal] in ambiguous
    return _Schema(encoding, target, numeric, thousands), prior_y


def _dates_that_may_drift(table: InputTable, options: FitOptions) -> list[str]:
    return [name for name in date_columns(table) if name not in options.independent]


def _examples(
    table: InputTable, held: InputTable | None, schema: _Schema, options: FitOptions, reading: ReadOptions
) -> tuple[list[Examples], list[str]]:
    """All the examples of the table and then of any hold-out, and the notes on how they were read."""
    examples = []
    notes: list[str] = []
    for source in (table, held):
        if source is None:
            continue
        marked = source
        if not reading.decimal:
            source.require([*schema.encoding.names, schema.target.name], "the model needs")
            marked = source.with_mark(schema.numeric, table.decimal, thousands=source is table or schema.thousands)
        notes += marked.notes
        examples.append(Examples.of(marked, schema.encoding, schema.target, options.groups, options.by, fitting=True))
    return examples, notes


def _refuse_identifiers(
    table: InputTable, held: InputTable | None, parts: Partition, encoding: Encoding, options: FitOptions
) -> None:
    refuse_ungrouped_subjects(table, encoding.names, options)
    if held is not None:
        refuse_ungrouped_subjects(held, encoding.names, options)
    refuse_telling_identifiers(table.rows(parts.given), encoding.numeric, options)


def _sides(
    table: InputTable, held: InputTable | None, known: list[Examples], parts: Partition, *, held_out: bool
) -> _Sides:
    """`known` holds the examples of the table and then of any hold-out."""
    training = known[0].rows(parts.given)
    if not held_out:
        return _Sides(training, tested=training, recorded=training)
    tested = known[-1].rows(parts.tested)
    # A hold-out that was trained on is a mistake to point out, but copies within one table are only left out.
    recorded = training if held is None else known[0]
    refuse_overlap(recorded.fingerprints, tested.fingerprints, *side_names(table, held))
    return _Sides(training, tested, recorded)


def _fit(
    options: FitOptions, schema: _Schema, split: Split, sides: _Sides, prior_y: np.ndarray
) -> tuple[Any, str, list[str]]:
    """The certified estimator, its description, and the candidates if it is a search."""
    training = sides.training
    if options.model == "search":
        search, tried = _search(options, schema.target, schema.encoding, split, training, sides.tested, prior_y)
        return search, tried[search.best_index_], tried
    estimator = _tree_or_forest(options, split).fit(training.X, training.y, training.groups)
    description = "decision tree" if options.model == "tree" else "random forest"
    return estimator, description, []


def _evidence(target: Target, sides: _Sides, parts: Partition, description: str, tried: list[str]) -> dict[str, Any]:
    evidence: dict[str, Any] = {
        "target": target.name,
        "certifying_sha256": sides.tested.sha256,
        "training_sha256": sides.recorded.sha256,
    }
    if parts.copies:
        evidence["copies"] = parts.copies
    evidence["model"] = description
    if tried:
        evidence["candidates"] = tried
    return evidence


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
    labels = {options.groups, *options.categorical}
    if not options.is_regression:
        labels.add(options.target)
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
    found = np.unique(y)
    if len(found) < 2:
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
    if n_classes and any(NAMED[name].needs == "probabilities" for name in options.score_names):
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
        tune_threshold=_tunes_threshold(options, n_classes),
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


def _tunes_threshold(options: FitOptions, n_classes: int | None) -> bool:
    """`n_classes` counts those of the prior rows, since no certifying row may decide how the model is made."""
    from riskcert.estimators.search.tuning import TUNABLE

    if options.tune_threshold is not None:
        return options.tune_threshold
    headline = next(iter(options.score_names), None)
    return headline in TUNABLE and n_classes == 2 and not options.given(LIMITS)


def _positive_class(options: FitOptions, target: Target) -> Any:
    if options.positive_class is None:
        return None
    label = target.named(options.positive_class)
    if label is None:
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
