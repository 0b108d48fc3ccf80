"""`riskcert predict`."""

import io
import sys
import warnings
from pathlib import Path
from typing import Annotated

from riskcert.cli.reading import MOST_USED, DataFormat
from riskcert.cli.results import LOADING
from riskcert.errors import InputError
from riskcert.store.atomic import write_text
from riskcert.store.folder import own_files


def predict(
    model: Path,
    data: Path,
    /,
    *,
    keep: Annotated[list[str] | None, MOST_USED] = None,
    out: Annotated[Path | None, MOST_USED] = None,
    probabilities: Annotated[bool, MOST_USED] = False,
    trusted: Annotated[list[str] | None, LOADING] = None,
    reading: DataFormat | None = None,
) -> int:
    """Predict each row of a table with a saved model, as CSV in the order of the rows.

    Parameters
    ----------
    model
        The folder that riskcert fit wrote.
    data
        The table; - for standard input. Columns are matched by name, and those that the model lacks are passed over.
    keep
        A column to copy beside the predictions, such as an id. Repeat it for more.
    out
        Write the predictions here instead of to standard output.
    probabilities
        Write each class's probability too. Only a score of probabilities certifies them.
    trusted
        A class or function that the model may import and run, such as my_module.MyModel. Repeat it for more.
    """
    from riskcert.autofit import predict_table
    from riskcert.report.frames import csv_text
    from riskcert.saving import load

    if out is not None and out.resolve() in {path.resolve() for path in (data, *own_files(model))}:
        raise InputError(f"{out} would be overwritten: it is the table, or part of the model. Name a new file.")
    predictions, remarks = predict_table(
        load(model, trusted=trusted or ()),
        data,
        keep or (),
        (reading or DataFormat()).options(),
        probabilities=probabilities,
    )
    for remark in remarks:
        warnings.warn(remark, stacklevel=1)
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # as in a file, so that no id is changed
        sys.stdout.write(csv_text(predictions))
    else:
        write_text(out, csv_text(predictions))
    return 0
