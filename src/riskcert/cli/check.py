"""`riskcert check`."""

import json as json_module
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from riskcert.cli.reading import MOST_USED, DataFormat
from riskcert.cli.results import GUARANTEE, LOADING, NOT_SHOWN_TO_PASS, OUTPUT, SHOWN_WORSE

if TYPE_CHECKING:
    from riskcert.autofit.monitoring import CheckedClaim


def check(
    model: Path,
    data: Path,
    /,
    *,
    target: Annotated[str | None, MOST_USED] = None,
    groups: Annotated[str | None, MOST_USED] = None,
    confidence_level: Annotated[float, GUARANTEE] = 0.95,
    trusted: Annotated[list[str] | None, LOADING] = None,
    json: Annotated[bool, OUTPUT] = False,
    reading: DataFormat | None = None,
) -> int:
    """Test whether a saved model's certificate still holds on new labelled rows.

    The exit status is 3 if they breach it, and 4 if they hold no example that it is about.

    Parameters
    ----------
    model
        The model's folder.
    data
        All the labelled rows since it was certified. Check the file as often as you like while it grows.
    target
        For a model that was saved from Python, the column of true answers.
    groups
        For such a model, if it was fitted with groups, their column.
    confidence_level
        The probability with which all the check's limits hold together, at every look.
    trusted
        A class or function that the model may import and run. Repeat it for more.
    json
        Print JSON instead of text.
    """
    from riskcert.autofit import monitoring

    outcome = monitoring.check(
        model,
        data,
        target=target,
        groups=groups,
        confidence_level=confidence_level,
        trusted=trusted or (),
        **asdict(reading or DataFormat()),
    )
    fields: dict[str, Any] = {
        "breached": outcome.breached,
        "false_alarm": outcome.false_alarm,
        "warnings": outcome.warnings,
    }
    fields["claims"] = list(map(_fields, outcome.claims))
    sys.stdout.write(f"{json_module.dumps(fields, indent=2) if json else outcome}\n")
    if outcome.breached:
        return SHOWN_WORSE
    return 0 if any(claim.n_examples for claim in outcome.claims) else NOT_SHOWN_TO_PASS


def _fields(checked: "CheckedClaim") -> dict[str, Any]:
    claim, figures = checked.certificate.claim, {"observed": checked.observed, "at_best": checked.at_best}
    return {
        "quantity": claim.scale.name,
        "population": claim.population,
        "guarantee": checked.certificate.guarantee,
        "n_rows": checked.n_rows,
        "n_groups": checked.n_groups,
        "n_examples": checked.n_examples,
        **{name: None if loss is None else claim.scale.value(loss) for name, loss in figures.items()},
        "breached": checked.breached,
    }
