"""The model's side of `riskcert verify`: are these its certificates, and does it still score as they say?"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from riskcert.autofit.dates import rows_that_start_last, split_by_time
from riskcert.autofit.examples import Examples
from riskcert.autofit.partition import recorded_rows
from riskcert.autofit.prediction import labelled_rows
from riskcert.autofit.table import InputTable
from riskcert.autofit.table_model import TableModel
from riskcert.certificate import Certificate, differences
from riskcert.errors import InputError
from riskcert.questions import Question
from riskcert.saving import bound_to, load_certified
from riskcert.tables.options import ReadOptions
from riskcert.tables.recorded import earlier_options
from riskcert.tables.sources import find_sources

_OTHER_DATA = "The data is not what certified the model."
_ONLY_TRAINED = "{} trained the model, but a hold-out file certified it. Give only that file."


def model_problems(
    certificates: Sequence[Certificate], model: Any, data: Any, groups: Any, trusted: Iterable[str], by: Any = None
) -> list[str]:
    """Every reason why the certificates do not belong to this model and this data; empty if they do.

    Parameters
    ----------
    certificates : some or all of those of one fit. Their derivations are not checked here.
    model : the folder of a saved model, or a fitted estimator, for which the file's hash cannot be compared.
    data : the table that certified it, as a path or a frame; for an estimator, also the pair (X, y). The
        model is scored on it again. With None, it is only matched to the certificates.
    groups : what an estimator's `fit` got, unless they are the last column of the table.
    trusted : as in `riskcert.load`.
    by : the labels of an estimator's slices. Without them, those that it holds are taken on trust.
    """
    model, sha256 = load_certified(model, trusted, verifying=data is not None)
    own = model._certificates()
    problems, places = _match(certificates, own, sha256)
    if problems or data is None:
        return problems
    if _are_paths(data):
        data = _only_file(model, data)
    if isinstance(model, TableModel):
        return _table_problems(model, data, own, places)
    with _without_questions():
        X, y, groups, _ = labelled_rows(model, data, ReadOptions(), groups, by)
    return _recount_problems(model, (X, y, groups), by, own, places)


def _are_paths(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(each, str | os.PathLike) for each in data)


def _only_file(model: Any, paths: Sequence[Any]) -> Any:
    if len(paths) == 1:
        return paths[0]
    for path in paths:
        if isinstance(model, TableModel) and _holds_training_rows(model, path):
            raise InputError(_ONLY_TRAINED.format(path))
    raise InputError(
        f"One table certified the model, but {len(paths):,} files were given. Give only that table: the hold-out, if "
        "the model was fitted with one."
    )


def _holds_training_rows(model: TableModel, path: Any) -> bool:
    try:
        examples = _certifying_examples(model, _certifying_table(model, path))
    except InputError:
        return False
    return _only_trained(model, examples)


def _only_trained(model: TableModel, examples: Examples) -> bool:
    """Whether these rows trained the model, and others certified it."""
    has_trained = examples.sha256 == model.evidence["training_sha256"]
    has_certified = examples.sha256 == model.evidence["certifying_sha256"]
    return bool(has_trained and not has_certified)


def _match(
    certificates: Sequence[Certificate], own: Sequence[Certificate], sha256: str | None
) -> tuple[list[str], dict[int, int]]:
    """Why any certificates are not among the model's `own`; and, by its number, the place there of each that is."""
    problems = []
    places = {}
    for number, certificate in enumerate(certificates, start=1):
        named_sha256 = certificate.evidence.get("model_sha256")
        issued = own if named_sha256 is None else bound_to(own, named_sha256)
        if certificate not in issued:
            problems.append(f"Certificate {number} was not issued for this model.")
        elif None not in (named_sha256, sha256) and named_sha256 != sha256:
            problems.append(f"Certificate {number} names another model file: this one was changed, or saved again.")
        else:
            places[number] = issued.index(certificate)
    return problems, places


@contextmanager
def _without_questions() -> Iterator[None]:
    """`verify` has no reading options, so its user could not answer a question about how to read the file."""
    try:
        yield
    except Question as error:
        raise InputError(f"{error.seen} Give the file that certified the model, or save it as Parquet.") from None


def _table_problems(model: TableModel, data: Any, own: Sequence[Certificate], places: dict[int, int]) -> list[str]:
    with _without_questions():
        table = _certifying_table(model, data)
    try:
        examples = _certifying_examples(model, table)
    except InputError as error:
        return [f"{_OTHER_DATA} {error}"]
    fault = _table_fault(model, table, examples)
    if fault:
        return [fault]
    return _recount_problems(model, (examples.X, examples.y, examples.groups), examples.by, own, places)


def _recount_problems(
    model: Any, rows: tuple[Any, Any, Any], by: Any, own: Sequence[Certificate], places: dict[int, int]
) -> list[str]:
    """How the certificates at `places` differ from what the model scores on `rows`, which are X, y and the groups."""
    try:
        # Only the models that can have slices take `by`.
        recounts = model._recount(*rows) if by is None else model._recount(*rows, by)
    except InputError as error:
        return [f"{_OTHER_DATA} {error}"]
    if len(recounts) != len(own):
        return [f"The data gives {len(recounts)} classes, slices and totals to certify, but the model has {len(own)}."]
    return [
        f"Certificate {number}: {difference}."
        for number, place in places.items()
        for difference in differences(own[place], recounts[place])
    ]


def _certifying_examples(model: TableModel, table: InputTable) -> Examples:
    examples, rows = model._examples(table), np.arange(len(table))
    if examples.sha256 == model.evidence["training_sha256"] and not model.time:
        return examples  # It had no copies, or it only trained the model, which `_table_fault` will say.
    if model.time and model.time_seed is not None:
        rows = split_by_time(table, *model.time, examples.groups, model.time_seed)[1]
    elif model.time:
        rows = rows_that_start_last(table, *model.time, rows if examples.groups is None else examples.groups)
    return examples.rows(recorded_rows(table, rows, model.evidence.get("copies"), model.groups))


def _certifying_table(model: TableModel, data: Any) -> InputTable:
    """The table as it is read today; or as earlier versions read it, if only that gives the certified values."""

    def read(options: ReadOptions | None) -> InputTable:
        return model._read(data, options, labelled=True, also=model.time[:1] if model.time else ())

    def is_certified(table: InputTable) -> bool:
        return _certifying_examples(model, table).sha256 == model.evidence["certifying_sha256"]

    # A pipe can be read only once.
    if isinstance(data, str | os.PathLike) and os.path.isfile(data):
        with suppress(InputError):
            table = read(None)
            if is_certified(table):
                return table
        with suppress(InputError):
            stated = ReadOptions(encoding=model.reading.get("encoding"))
            table = read(earlier_options(find_sources([data])[0], stated))
            if is_certified(table):
                return table
    return read(None)


def _table_fault(model: TableModel, table: InputTable, examples: Examples) -> str | None:
    if _only_trained(model, examples):
        raise InputError(_ONLY_TRAINED.format(table.name))
    if examples.sha256 != model.evidence["certifying_sha256"]:
        return f"{table.name} is not the table that certified the model: its values or their order differ."
    # The first release took the decimal mark from the file's first lines, which could be certifying rows.
    split = model.certificate_.evidence["split"]
    if "decimal" not in model.reading and table.decimal and split["prior_fraction"]:
        prior = table.rows(model.estimator_._redraw_split(len(table), examples.groups).prior_rows)
        shares, ambiguous = prior.marks(prior.frame.columns)
        if table.decimal == "," and "," not in shares and (shares or ambiguous):
            return (
                f"The model rests on a misreading of {table.name}: a decimal comma in a certifying row decided how the "
                "training rows were read. Fit it again."
            )
    return None
