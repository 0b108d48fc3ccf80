"""The model's side of `riskcert verify`: are these its certificates, and does it still score as they say?"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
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
    own, found, places = model._certificates(), [], {}
    for number, certificate in enumerate(certificates, start=1):
        named = certificate.evidence.get("model_sha256")
        if certificate not in (issued := own if named is None else bound_to(own, named)):
            found.append(f"Certificate {number} was not issued for this model.")
        elif None not in (named, sha256) and named != sha256:
            found.append(f"Certificate {number} names another model file: this one was changed, or saved again.")
        else:
            places[number] = issued.index(certificate)
    if found or data is None:
        return found

    try:
        if isinstance(model, TableModel):
            table = _certifying_table(model, data)
        else:
            X, y, groups, _ = labelled_rows(model, data, ReadOptions(), groups, by)
    except Question as error:  # verify has no reading options
        raise InputError(f"{error.seen} Give the file that certified the model, or save it as Parquet.") from None
    if isinstance(model, TableModel):
        try:
            examples = _certifying_examples(model, table)
        except InputError as error:
            return [f"The data is not what certified the model. {error}"]
        if fault := _table_fault(model, table, examples):
            return [fault]
        X, y, groups, by = examples.X, examples.y, examples.groups, examples.by
    try:
        recounts = model._recount(X, y, groups) if by is None else model._recount(X, y, groups, by)
    except InputError as error:
        return [f"The data is not what certified the model. {error}"]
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
    if examples.sha256 != model.evidence["certifying_sha256"]:
        if examples.sha256 == model.evidence["training_sha256"]:
            raise InputError(f"{table.name} trained the model, but a hold-out file certified it. Give that file.")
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
