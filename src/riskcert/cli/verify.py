"""`riskcert verify`."""

import json as json_module
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from riskcert.cli.reading import MOST_USED
from riskcert.cli.results import LOADING, OUTPUT


def verify(
    certificate: Path,
    /,
    *,
    data: Annotated[list[Path] | None, MOST_USED, Parameter(consume_multiple=True)] = None,
    model: Annotated[Path | None, MOST_USED] = None,
    trusted: Annotated[list[str] | None, LOADING] = None,
    json: Annotated[bool, OUTPUT] = False,
) -> int:
    """Redo a certificate's derivation and, given the data, its losses.

    For example: `riskcert verify certificate.json --data results.csv`

    The exit status is 1 if it does not verify.

    Parameters
    ----------
    certificate
        A file that riskcert wrote, or a saved model's folder.
    data
        The files that it was made from. They are read as they were then.
    model
        The saved model's folder, if the certificate is not in it.
    trusted
        A class or function that the model may import and run. Repeat it for more.
    json
        Print the outcome as JSON.
    """
    from riskcert import verification

    outcome = verification.verify(
        certificate, data=data[0] if data and len(data) == 1 else data, model=model, trusted=trusted or ()
    )
    fields = {"ok": outcome.ok, "recomputed": outcome.recomputed, "problems": outcome.problems}
    sys.stdout.write(f"{json_module.dumps(fields, indent=2) if json else outcome}\n")
    return 0 if outcome else 1
