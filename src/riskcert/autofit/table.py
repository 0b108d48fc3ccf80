"""A table's cells as they were written, and their meaning as numbers or as categories in whichever format they came."""

import difflib
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.checks import Floats, Indices
from riskcert.errors import InputError
from riskcert.estimators.columns import GAP_WORDS
from riskcert.estimators.rows import text_numbers
from riskcert.questions import Question
from riskcert.tables.cells import UNCALCULATED, as_text, is_gap, listed, numbers_of, plain_numbers, shown, tidy
from riskcert.tables.formats import format_of
from riskcert.tables.frames import as_polars
from riskcert.tables.options import DIALECT, ReadOptions
from riskcert.tables.recorded import open_for_model
from riskcert.tables.sheets import decimal_question
from riskcert.tables.sources import Source, find_sources

OTHER_MARK = {".": ",", ",": ".", None: ","}
_LARGEST = 1e37  # trees work in single precision
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0+")
# In 45.000 the mark may part decimals or thousands; in 0,5 and 1.234,5 the comma is plainly the decimal one.
_AMBIGUOUS = r"^\s*[+-]?[1-9]\d{0,2}[MARK]\d{3}\s*%?\s*$"
_FRACTION = r"^\s*[+-]?(\d*|\d{1,3}([OTHER'\s]\d{3})+)[MARK]\d+([eE][+-]?\d+)?\s*%?\s*$"


def key(text: str) -> str:
    """A category's text in the form in which 7 and 7.0, or True and TRUE, are one."""
    text = tidy(text)
    if text.lower() in ("true", "false"):
        return text.lower()
    whole = _WHOLE_FLOAT.fullmatch(text)
    return whole[1] if whole else text


def folded(text: object) -> str:
    """Text without what people vary by accident: case, spacing, full-width letters and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split()).removesuffix(".")


def look_alikes(texts: Iterable[Any]) -> dict[str, list[Any]]:
    """The texts, grouped under their `folded` form."""
    groups: dict[str, list[Any]] = {}
    for text in texts:
        groups.setdefault(folded(text), []).append(text)
    return groups


@dataclass(frozen=True, eq=False)
class InputTable:
    """A table as its file or frame holds it: text is not yet typed, and typed values are never turned into text.

    Attributes
    ----------
    name, notes : its name for messages, and remarks on how it was read.
    format : "csv", "json", "xlsx", "parquet", "npy", or "frame".
    decimal : the decimal mark with which text is read as numbers; if None, each cell must show its own.
    gaps : the words that mean a gap, besides a blank cell.
    """

    frame: pl.DataFrame
    name: str = "The table"
    notes: tuple[str, ...] = ()
    format: str = "frame"
    decimal: str | None = None
    gaps: tuple[str, ...] = GAP_WORDS

    @classmethod
    def read(
        cls,
        data: Any,
        options: ReadOptions | None = None,
        *,
        names: Collection[str] = (),
        earlier: Mapping[str, Any] | None = None,
        blank_rows: bool = False,
    ) -> "InputTable":
        """Read a file's path or a frame of any kind.

        Parameters
        ----------
        names : the columns that are wanted. The header may spell them in another case.
        earlier : the options of a model's own table, which apply if the file cannot be read rightly without them.
        blank_rows : whether to keep rows in which every cell is empty.
        """
        options = options or ReadOptions()
        if not isinstance(data, str | os.PathLike):
            if not hasattr(data, "columns"):
                raise InputError(
                    f"Columns are matched by name, so give a frame or a path, not a {type(data).__name__}."
                )
            return cls(as_polars(data), decimal=options.decimal)._renamed_to(names)
        source, *others = find_sources([data])
        if others:
            raise InputError(f"{os.fspath(data)} holds {len(others) + 1:,} files. Name the one that has the table.")
        earlier, stated = earlier or {}, options.to_dict()
        attempts = [stated, {"decimal": earlier.get("decimal")} | stated, {**earlier, **stated}]
        outcomes: list[InputTable | InputError] = []
        for attempt in dict.fromkeys(ReadOptions(**chosen) for chosen in attempts):
            try:
                table = cls._from_file(source, attempt, earlier, blank_rows)._renamed_to(names)
            except InputError as error:
                outcomes.append(error)
            else:
                outcomes.append(table)
                if set(names) <= set(table.frame.columns):
                    return table
        if isinstance(outcomes[0], Question):
            # A table of examples has no candidates, and its commands take only the options of a file's dialect.
            answers = [answer for answer in outcomes[0].answers if answer.options.keys() <= set(DIALECT)]
            raise Question(outcomes[0].seen, answers)
        if isinstance(outcomes[0], InputError):
            raise outcomes[0]
        return outcomes[0]

    @classmethod
    def _from_file(
        cls, source: Source, options: ReadOptions, earlier: Mapping[str, Any], blank_rows: bool
    ) -> "InputTable":
        # Given a decimal mark, the readers of JSON and workbooks would rewrite ids and categories such as "1,5".
        is_csv = format_of(source, options) == "csv"
        table = open_for_model(source, options if is_csv else replace(options, decimal=None))
        frames = [chunk.frame for chunk in table.chunks(table.columns, blanks=blank_rows)] if table.columns else []
        if not frames:
            raise table.empty()
        if table.how.get("encoding") == "cp1252" and earlier.get("encoding") and not options.encoding:
            return cls._from_file(source, replace(options, encoding=earlier["encoding"]), earlier, blank_rows)
        decimal = table.decimal if is_csv else options.decimal
        frame = pl.concat(frames)
        if table.how["format"] == "xlsx":
            frame = frame.with_columns(pl.col(pl.String).replace(UNCALCULATED, None))
        return cls(frame, table.name, tuple(table.notes), table.how["format"], decimal)

    def __len__(self) -> int:
        return self.frame.height

    def rows(self, rows: Indices) -> "InputTable":
        return replace(self, frame=self.frame[rows])

    def _renamed_to(self, names: Collection[str]) -> "InputTable":
        """With each of `names` that is absent taken from the one column that is only spelled otherwise, as AGE is."""
        spare = look_alikes(set(self.frame.columns) - set(names))
        absent = look_alikes(set(names) - set(self.frame.columns))
        pairs = ((spare.get(form, []), wanted) for form, wanted in absent.items())
        renames = {a[0]: b[0] for a, b in pairs if len(a) == len(b) == 1}
        return replace(self, frame=self.frame.rename(renames)) if renames else self

    def require(self, names: Iterable[str], wanted_by: str) -> None:
        names, present = list(names), set(self.frame.columns)
        missing = [name for name in names if name not in present]
        if missing:
            spare = {name.casefold(): name for name in present - set(names)}
            near = difflib.get_close_matches(missing[0].casefold(), spare, 1, cutoff=0.7)
            hint = f"Is it {shown(spare[near[0]])}?" if near else f"It has {listed(self.frame.columns, 12)}."
            raise InputError(f"{self.name} has no column {listed(missing)}, which {wanted_by}. {hint}")

    def place(self, name: str, row: int) -> str:
        return f"{self.name}, column {shown(name)}, data row {row + 1:,}"

    def categories(self, name: str) -> tuple[list[str], Indices]:
        """The column's different `key`s in their order of appearance, "" being a gap, and each row's place in them."""
        cells = as_text(self.frame[name]).to_list()
        places: dict[str, int] = {}
        codes = {}
        for cell in dict.fromkeys(cells):
            text = key(cell or "")
            codes[cell] = places.setdefault("" if text in self.gaps else text, len(places))
        return list(places), np.fromiter(map(codes.__getitem__, cells), np.intp, len(cells))

    def labels(self, name: str, role: str) -> tuple[list[str], Indices]:
        """`categories` of a column that may have no gap."""
        texts, codes = self.categories(name)
        if "" in texts:
            gaps = np.flatnonzero(codes == texts.index(""))
            count = f"{len(gaps):,} of {len(self):,} rows"
            remedy = "Fill them in, or remove those rows: the guarantee is then only about rows like the others."
            word = tidy(as_text(self.frame[name])[int(gaps[0])] or "")
            if word:
                raise InputError(
                    f"{self.place(name, gaps[0])} is {shown(word)}, which was read as a gap ({count} have one). If it "
                    f"is a real value, keep it with --gaps '', under which only blank cells are gaps. "
                    f"If not, these rows have no {role}. {remedy}"
                )
            raise InputError(f"{self.place(name, gaps[0])} has no {role} ({count} lack one). {remedy}")
        return texts, codes

    def written(self, names: Iterable[str]) -> tuple[list[str], pl.Series]:
        """Those columns that are not typed as numbers, and their cells end to end, as one pass is the quickest."""
        schema = self.frame.schema
        names = [name for name in names if not schema[name].is_numeric()]
        return names, pl.concat([pl.Series(dtype=pl.String), *(as_text(self.frame[name]) for name in names)])

    def parsed(self, names: Sequence[str]) -> tuple[Floats, NDArray[np.bool_]]:
        """The columns as numbers with NaN for gaps, and which cells are neither."""
        values, stray = np.empty((len(names), len(self))), np.zeros((len(names), len(self)), bool)
        written, texts = self.written(names)
        is_written = np.isin(names, written)
        for j in np.flatnonzero(~is_written).tolist():
            values[j] = self.frame[names[j]].cast(pl.Float64).to_numpy()
        numbers = numbers_of(texts, self.decimal)
        if self._has_points and self.decimal == ",":
            numbers = plain_numbers(texts, ".").fill_null(numbers)
        odd = texts.filter(numbers.is_null()).drop_nulls().unique()
        words = pl.Series([text for text in odd if not is_gap(text) and key(text) not in self.gaps], dtype=pl.String)
        values[is_written] = numbers.to_numpy().reshape(len(written), len(self))
        if len(words):
            stray[is_written] = texts.is_in(words.implode()).fill_null(False).to_numpy().reshape(-1, len(self))
        for code in plain_numbers(pl.Series(self.gaps, dtype=pl.String), ".").drop_nans().drop_nulls():  # such as -999
            values[values == code] = np.nan
        return values.T, stray.T

    def cells(self, names: Sequence[str]) -> tuple[Floats, NDArray[np.bool_]]:
        """The columns as `riskcert.data.copies` takes them, and which of them hold any text."""
        values, stray = self.parsed(names)
        is_text = np.logical_or.reduce(stray, axis=0)
        for j in np.flatnonzero(is_text).tolist():
            texts, codes = self.categories(names[j])
            values[stray[:, j], j] = text_numbers(np.array(texts, dtype=object))[codes[stray[:, j]]]
        return values, is_text

    def numbers(self, names: Sequence[str], remedy: str = "Correct it, or empty it to make it a gap.") -> Floats:
        values, stray = self.parsed(names)
        for wrong, rule in ((stray, "the column holds numbers"), (np.abs(values) > _LARGEST, "that is too large")):
            if wrong.any():
                row, column = map(int, np.argwhere(wrong)[0])
                cell = str(self.frame[names[column]][row])
                if wrong is stray and re.fullmatch(r"[\s\d+%-]*([.,][\s\d%]+)+", cell):
                    rule, remedy = "the decimal mark is unclear", "Correct it, or state --decimal . or --decimal ,"
                raise InputError(f"{self.place(names[column], row)} is {shown(cell)}, but {rule}. {remedy}")
        return values

    @property
    def _has_points(self) -> bool:
        """Whether stored numbers arrive as text, so that a point is a decimal one whatever else the file holds."""
        return self.format in ("json", "xlsx")

    def marks(self, names: Sequence[str]) -> tuple[dict[str, float], dict[str, str]]:
        """By mark: the share of the rows that show it to be the decimal one, and a cell where it may be either."""
        texts, shares, examples = self.written(names)[1], {}, {}
        for mark in "," if self._has_points else ",.":
            if texts.str.contains(mark, literal=True).any():
                ambiguous = texts.str.contains(_AMBIGUOUS.replace("MARK", mark)).fill_null(False)
                shows = texts.str.contains(_FRACTION.replace("MARK", mark).replace("OTHER", OTHER_MARK[mark]))
                shows = shows.fill_null(False) & ~ambiguous
                if shows.any():
                    shares[mark] = float(shows.to_numpy().reshape(-1, len(self)).any(axis=0).mean())
                if ambiguous.any():
                    examples[mark] = texts[ambiguous.arg_true()[0]]
        return shares, examples

    def with_mark(self, names: Sequence[str], known: str | None, *, thousands: bool) -> "InputTable":
        """With the decimal mark for these numeric columns, if the model's own table had the mark `known`.

        `thousands` says whether that table had numbers such as 45.000 for 45000. If so, they are read as they were
        then. If not, a table whose rows are plainly written the other way is followed, and a doubt is an error.
        """
        (shares, ambiguous), other = self.marks(names), OTHER_MARK[known]
        if not ambiguous:
            return replace(self, decimal=None if other in shares else known or next(iter(shares), None))
        if not thousands and shares.keys() == {other} and shares[other] >= 0.5:
            note = (
                f"{self.name} has the decimal mark {other!r}, unlike the model's own table, and "
                f"{shown(min(ambiguous.values()))} was read accordingly. If that is wrong, state --decimal."
            )
            return replace(self, decimal=other, notes=(*self.notes, note))
        if other in ambiguous and OTHER_MARK[other] not in shares and not (thousands and known):
            raise decimal_question(
                f"{self.name} holds {shown(ambiguous[other])}, where {other!r} may mark decimals or thousands."
            )
        return replace(self, decimal=known or ".")
