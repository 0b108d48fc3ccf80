"""Cells as people write them, as numbers and as labels."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.data.groups import TRUTHS
from riskcert.data.metric import Locate, Metric, UnitsInDoubt
from riskcert.errors import GapError, InputError

PADDING = " \t\r\n\0\u00a0\u2007\u202f\u200b\u3000\ufeff"
VERDICTS = dict.fromkeys(("pass", "passed", "correct", "success", "resolved", "✓", "✔", "✅"), 1) | dict.fromkeys(
    ("fail", "failed", "incorrect", "wrong", "failure", "unresolved", "✗", "✘", "❌"), 0
)
# Pairwise verdicts, with their places in the range.
PREFERENCES = {
    **dict.fromkeys(("win", "wins", "won", "better"), 1.0),
    **dict.fromkeys(("tie", "ties", "tied", "draw", "same", "equal"), 0.5),
    **dict.fromkeys(("loss", "lose", "loses", "lost", "worse"), 0.0),
}
UNCALCULATED = "#UNCALCULATED!"  # stands in a workbook's cell whose formula has no value
_FAILED_RUN = re.compile(r"time[ _-]?out|timed[ _-]out|oom|crash(ed)?|err|error(ed)?")
_GAP = re.compile(
    rf"|[-–—?.]|--|n/?a|n\.a\.|<na>|[+-]?nan|null|none|missing|skip(ped)?|{_FAILED_RUN.pattern}|#(n/a|nv|[a-z/0]+[!?])"
)
_FAILURE = re.compile(r"[\w.]*(error|exception)( \d+)?( ?[:(].*)?|traceback \(.*", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?|[+-]?inf(inity)?", re.ASCII)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in (",", ".", " '")}
_PLAIN_FRACTION = {mark: re.compile(rf"[+-]?\d*[{mark}]\d+([eE][+-]?\d+)? ?%?") for mark in ",."}


def shown(text: object) -> str:
    """Users' text, quoted and short enough for a message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Iterable[object], most: int = 8) -> str:
    names = list(names)
    return ", ".join(map(shown, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(PADDING))


def _folded(text: str) -> str:
    if text.isascii():
        return text.strip(" \t\r\n\0").lower()
    return unicodedata.normalize("NFKC", text).strip(PADDING + "\ufe0f").casefold().replace("−", "-")


def is_gap(text: str) -> bool:
    """Whether the text says that there is no result."""
    return _GAP.fullmatch(_folded(text)) is not None


def is_failure(text: str) -> bool:
    """Whether the text is an error's message, such as "RateLimitError: try later"."""
    return _FAILURE.fullmatch(_folded(text)) is not None


def exact_number(text: str, decimal: str | None) -> Decimal | None:
    """The number as written, without its percent sign. None for other text, and for "1,234" if `decimal` is unknown."""
    text = _folded(text).removesuffix("%").rstrip()
    if decimal is None and "," in text:
        if _GROUPED[","].fullmatch(text):
            return None
        decimal = "," if text.rfind(",") > text.rfind(".") else "."
    point, thousands = (",", ".") if decimal == "," else (".", ",")
    whole, mark, fraction = text.partition(point)
    if _GROUPED[thousands].fullmatch(whole) or _GROUPED[" '"].fullmatch(whole):
        whole = re.sub("[,. ']", "", whole)
    text = whole + ("." if mark else "") + fraction
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def is_value(text: str) -> bool:
    """Whether the text is a number or a word for one, in any notation."""
    word = _folded(text)
    if _NUMBER.fullmatch(word):
        return True
    return word in TRUTHS or word in VERDICTS or any(exact_number(text, mark) is not None for mark in ".,")


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that some cell shows beyond doubt, as "0,5" does and "1,234" does not."""
    return {
        mark
        for text in texts
        for mark in ".,"
        if mark in text and _PLAIN_FRACTION[mark].fullmatch(text) and not _GROUPED[mark].fullmatch(text.rstrip("% "))
    }


def percent_unit(scoring: Metric) -> int | None:
    """What "85%" is divided by to be in the user's units, if the range shows it."""
    return {1.0: 100, 100.0: 1}.get(scoring.value_range[1])


def value_of(text: str, scoring: Metric, decimal: str | None) -> float:
    """A cell's value, or NaN for a gap. The error's message completes "This cell is ..., "."""
    word = _folded(text)
    number = exact_number(text, decimal)
    if number is not None:
        unit = _unit_of_percentages(scoring) if word.endswith("%") else 1
        return float(number / unit)
    if word in TRUTHS or word in VERDICTS:
        return _value_of_word(word, scoring)
    if word in PREFERENCES:
        return _value_of_preference(word, scoring)
    if is_gap(text) or is_failure(text):
        if not scoring.missing:
            _refuse_written_gap(text, word)
        if scoring.sparse:
            _refuse_passed_over(text, word)
        return math.nan
    if decimal is None and is_value(text):
        raise InputError("where the comma may mark decimals or thousands. Say which with --decimal , or --decimal .")
    if scoring.preferences:
        raise InputError("which is not win, tie or loss, nor a number. Write each verdict from the challenger's side.")
    raise InputError(
        "which is not a number, true/false, pass/fail or yes/no. Correct it, or empty it to make it a gap. If the "
        "column is not a candidate, leave it out with --ignore COLUMN."
    )


def _unit_of_percentages(scoring: Metric) -> int:
    """As `percent_unit`, but a percentage is refused where its unit is in doubt."""
    if scoring.threshold_written == "plain":
        raise UnitsInDoubt("a percentage, and the limit is not written as one.")
    unit = percent_unit(scoring)
    if unit is None:
        raise InputError("a percentage, which needs a range that ends at 1 or at 100. Correct --value-range.")
    return unit


def _value_of_word(word: str, scoring: Metric) -> float:
    if scoring.value_range != (0, 1):
        raise InputError("which stands for 0 or 1, but the range is not 0 to 1. Leave out --value-range.")
    if word in VERDICTS and not scoring.higher_is_better:
        raise InputError("a verdict, and a pass is a score of 1, not a loss. Use --scores.")
    return VERDICTS[word] if word in VERDICTS else TRUTHS[word]


def _value_of_preference(word: str, scoring: Metric) -> float:
    if not scoring.preferences:
        raise InputError(
            "which is not a number but a pairwise verdict. To compare by such verdicts, name their column: riskcert "
            "compare --preferences COLUMN (preferences= in riskcert.read). Otherwise leave it out with --ignore COLUMN."
        )
    low, high = scoring.value_range
    return low + PREFERENCES[word] * (high - low)


def _refuse_written_gap(text: str, word: str) -> None:
    """A gap that is spelled out is refused here, where its text is known. An empty cell passes."""
    if text == UNCALCULATED:
        raise GapError("a formula that was never calculated: open the workbook in a spreadsheet program, and save.")
    if word:
        raise GapError("so it has no value.", is_failure(text) or _FAILED_RUN.fullmatch(word) is not None)


def _refuse_passed_over(text: str, word: str) -> None:
    """Among labels, a word such as "skipped" or "error" tells of a row that was drawn, and then left out."""
    if text == UNCALCULATED:
        _refuse_written_gap(text, word)
    if is_failure(text) or _FAILED_RUN.fullmatch(word) or word in ("skip", "skipped", "?"):
        raise InputError(
            "so the row was drawn and got no label. Leaving it out would bias the result: label it, if need be with "
            "the worst value. Only a row that was not drawn may be empty."
        )


def plain_numbers(texts: pl.Series, decimal: str | None) -> pl.Series:
    """The cells that are ordinary numbers, quickly; null for the rest."""
    if decimal == ",":
        texts = texts.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return texts.cast(pl.Float64, strict=False)


def numbers_of(
    column: pl.Series, decimal: str | None, meaning: Callable[[str], float | None] | None = None
) -> pl.Series:
    """A column as floats, in any notation that `exact_number` reads, with 85% as 0.85. Other cells are null.

    `meaning` replaces that rule for each distinct text that is not an ordinary number.
    """
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    texts = as_text(column)
    numbers = plain_numbers(texts, decimal)
    if numbers.null_count() == texts.null_count():
        return numbers

    def written(text: str) -> float | None:
        number = exact_number(text, decimal)
        return None if number is None else float(number / (100 if _folded(text).endswith("%") else 1))

    odd = texts.filter(numbers.is_null()).drop_nulls().unique(maintain_order=True)
    meanings = pl.Series(list(map(meaning or written, odd)), dtype=pl.Float64)
    return numbers.fill_null(texts.replace_strict(odd, meanings, default=None, return_dtype=pl.Float64))


def _stacked_values(
    texts: pl.Series, scoring: Metric, decimal: str | None, locate: Locate, height: int
) -> NDArray[Any]:
    def meaning(text: str) -> float:
        try:
            return float(value_of(text, scoring, decimal))
        except InputError as error:
            column, row = divmod(int((texts == text).arg_true()[0]), height)
            raise type(error)(f"{locate(row, column)} is {shown(text)}, {error.args[0]}", *error.args[1:]) from None

    return numbers_of(texts, decimal, meaning).to_numpy()


def values_of(frame: pl.DataFrame, scoring: Metric, decimal: str | None, locate: Locate) -> NDArray[Any]:
    """The frame as a matrix, with NaN for gaps. The range is not checked here."""
    types = frame.dtypes
    if scoring.value_range != (0, 1) and pl.Boolean in types:
        frame = frame.with_columns(pl.col(pl.Boolean).cast(pl.String))
        types = frame.dtypes
    kinds = set(types)
    if len(kinds) == 1 and kinds <= {pl.Float64, pl.Float32}:
        return frame.to_numpy()
    if kinds == {pl.String} and frame.width > 1:
        texts = frame.unpivot(variable_name="\0column", value_name="\0cell").to_series(1)
        return _stacked_values(texts, scoring, decimal, locate, frame.height).reshape(frame.width, -1).T
    if len(kinds) == 1 and (types[0].is_integer() or types[0] == pl.Boolean) and not any(frame.null_count().row(0)):
        return frame.to_numpy()
    values = np.empty(frame.shape, order="F")
    columns, written = frame.get_columns(), []
    for j, column in enumerate(columns):
        if types[j] == pl.String or not (types[j].is_numeric() or types[j] in (pl.Boolean, pl.Null)):
            written.append(j)
        else:
            values[:, j] = column.cast(pl.Float64).to_numpy()
    if written:
        # One pass over all the text: polars' cost for each call outweighs a small table's.
        texts = pl.concat([as_text(columns[j]) for j in written])
        stacked = _stacked_values(texts, scoring, decimal, lambda row, j: locate(row, written[j]), frame.height)
        values[:, written] = stacked.reshape(len(written), -1).T
    return values


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text. A whole number reads the same whether it is stored as 7 or as 7.0."""
    if column.dtype == pl.String:
        return column
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(column.name, [None if v is None else str(v) for v in column.to_list()], pl.String)
    return column.cast(pl.String)


def labels_of(column: pl.Series) -> pl.Series:
    """Ids and other names as tidy text, null where blank. They are never read as numbers: 007 is not 7."""
    text = as_text(column)
    # On a short column, a look at each cell costs less than the calls to polars that would tidy it.
    if column.dtype.is_integer() or (len(text) < 3000 and all(cell and cell == tidy(cell) for cell in text.to_list())):
        return text
    text = text.str.strip_chars(PADDING)
    lengths = text.str.len_bytes()
    if lengths.sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC")
    return text.replace("", None) if lengths.min() == 0 else text
