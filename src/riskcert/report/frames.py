"""A result as a table, and a table as CSV that is safe to open in a spreadsheet or to print."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from riskcert.certificate import Certificate, Scale
from riskcert.certificate.board import Board
from riskcert.certificate.wording import printable
from riskcert.checks import Floats
from riskcert.report import view
from riskcert.report.content import Candidates, Content, Heats

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
_NUMBER_OR_SIGN = r"^[+\-]([0-9]*\.?[0-9]+([eE][+\-]?[0-9]+)?)?$"
# These can steer a terminal or reorder a line. Tabs and line ends are ordinary text in a quoted cell.
_CONTROLS = [*range(9), 11, 12, *range(14, 32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_SPELLED_OUT = {chr(code): printable(chr(code)) for code in _CONTROLS}
_LONE_RETURN = r"\r+([^\n\r]|$)"


def to_frame(content: Content, *, certificates: bool) -> pl.DataFrame:
    if certificates or content.candidates is None:
        return _certificate_frame(content.certificates)
    frame = _candidate_frame(content.candidates, content.certificates[0].claim.scale)
    return frame if content.heats is None else frame.hstack(_heat_frame(content.heats))


def csv_text(frame: pl.DataFrame) -> str:
    frame = _without_controls(frame)
    text = pl.col(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER_OR_SIGN)
    inert = frame.with_columns(text.str.replace("^", pl.when(runs).then(pl.lit("'")).otherwise(pl.lit(""))))
    inert = inert.rename(lambda name: f"'{name}" if re.match(_FORMULA, name) else name)
    # Quotes keep "a;=1+1" in one cell where a spreadsheet splits at semicolons.
    splits = any(column.str.contains("[;\t]").any() for column in inert.select(text)) or ";" in "".join(inert.columns)
    return inert.write_csv(quote_style="non_numeric" if splits else "necessary")


def _without_controls(frame: pl.DataFrame) -> pl.DataFrame:
    cells = pl.col(pl.String).str.replace_many(_SPELLED_OUT).str.replace_all(_LONE_RETURN, r"\r$1")
    return frame.with_columns(cells).rename(printable)


def _texts(values: Iterable[object]) -> pl.Series:
    # Arrow refuses the lone surrogates that stand for undecodable bytes in a file's name.
    return pl.Series([str(value).encode(errors="backslashreplace").decode() for value in values], dtype=pl.String)


def _candidate_frame(candidates: Candidates, scale: Scale) -> pl.DataFrame:
    size = len(candidates.observed)

    def column(values: Floats | None) -> Floats:
        return np.full(size, np.nan) if values is None else np.asarray(values, dtype=float)

    columns = {
        "candidate": _texts(candidates.names),
        "observed": scale.value(column(candidates.observed)),
        "guarantee": scale.value(column(candidates.bounds)),
        "weight": column(candidates.weights),
        "picked": np.arange(size) == candidates.pick,
    }
    for heading, values in candidates.extra.items():
        columns[heading.replace(" ", "_")] = scale.value(values) if heading in candidates.extra_losses else values
    return pl.DataFrame(columns, nan_to_null=True, strict=False)


def board_frame(board: Board) -> pl.DataFrame:
    (lower, upper), (best, worst) = board.limits, board.ranks
    columns = {
        "candidate": _texts(board.names),
        "observed": board.scale.value(board.observed),
        "lower": lower,
        "upper": upper,
        "best_rank": best,
        "worst_rank": worst,
    }
    return pl.DataFrame(columns, nan_to_null=True)[board.order]


def _heat_frame(heats: Heats) -> pl.DataFrame:
    columns = {
        "race_observed": heats.scale.value(heats.losses),
        "race_trained_on": heats.n_trained,
        "race_scored_on": heats.n_scored,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _certificate_frame(certificates: Sequence[Certificate]) -> pl.DataFrame:
    claims = [certificate.claim for certificate in certificates]
    observed = [None if claim.observed is None else float(claim.scale.value(claim.observed)) for claim in claims]
    return pl.DataFrame(
        {
            "subject": _texts(claim.subject for claim in claims),
            "covers": [claim.covers for claim in claims],
            "quantity": _texts(claim.scale.name for claim in claims),
            "population": _texts(claim.population for claim in claims),
            "observed": pl.Series(observed, dtype=pl.Float64),
            "side": [view.side(certificate) for certificate in certificates],
            "guarantee": [float(certificate.guarantee) for certificate in certificates],
            "n_examples": [claim.n_examples for claim in claims],
            "confidence_level": [certificate.confidence_level for certificate in certificates],
        }
    )
