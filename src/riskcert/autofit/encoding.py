"""From a table's columns to a matrix. All that it learns, even which columns are numbers, comes from the prior rows."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from riskcert.autofit.table import InputTable, folded, look_alikes
from riskcert.checks import Floats, Indices
from riskcert.errors import InputError
from riskcert.estimators.ranges import far_outside, ranges_of
from riskcert.store.classes import set_upgraded_state
from riskcert.tables.cells import as_text, exact_number, listed, shown

_MOST_CATEGORIES = 250  # boosted trees take at most 255
_MANY_NUMBERS = 10  # more different ones than this are amounts, and not grades or codes
_OFTEN_PADDED = 0.05  # a smaller share of cells such as 05 among many different numbers are slips, and not codes
_AMOUNT = re.compile(r"-?[$£¤¥₠-₿] ?-?[\d.,]+|-?[\d.,]+ ?([$£¤¥₠-₿]|([^\W\d_]|[°/]){1,6})")
_ID_NAME = re.compile(r"(?i)(^|[\W_])(id|index|row|key)$|^unnamed")


@dataclass(frozen=True)
class Feature:
    """A column. A category's code is its position in `categories`, where "" is a gap; all others share the next."""

    name: str
    categories: tuple[str, ...] | None = None

    def codes(self, texts: Sequence[str]) -> Floats:
        known = self.categories or ()
        codes = {name: code for code, name in enumerate(known)}
        unknown = set(texts) - set(codes)
        if unknown:
            alike = look_alikes(known)
            for text in unknown:
                matches = alike.get(folded(text), [])
                if len(matches) == 1:
                    codes[text] = codes[matches[0]]
        return np.array([codes.get(text, len(known)) for text in texts], dtype=np.float64)


@dataclass(frozen=True)
class Encoding:
    """The features, and warnings about columns that were left out or look like identifiers.

    `ranges` has a row for each of the `numeric` features, or is None if none were recorded. Only warnings depend on it.
    """

    features: tuple[Feature, ...]
    warnings: tuple[str, ...]
    ranges: Floats | None = field(default=None, compare=False)

    __setstate__ = set_upgraded_state

    @classmethod
    def learn(
        cls, prior: InputTable, names: Sequence[str], rows: Indices, categorical: Collection[str], y: Floats | None
    ) -> "Encoding":
        """`prior` holds the prior `rows` alone. Categories are ordered by their mean of `y`, or else by frequency."""
        features, empty = [], []
        warnings: list[str] = []
        numbers, strays = prior.parsed(names)
        written, cells = prior.written(names)
        zero_padded = cells.str.contains(r"^\s*0\d+\s*$").fill_null(False).to_numpy().reshape(-1, len(prior))
        padded = dict(zip(written, zero_padded.sum(axis=1).tolist(), strict=True))
        for name, values, stray in zip(names, numbers.T, strays.T, strict=True):
            if name in categorical or not _holds_numbers(prior, name, values, stray, padded.get(name, 0)):
                texts, codes = prior.categories(name)
                categories = _categories(texts, codes, y)
                warnings += _doubts(name, texts, codes, categories, name in categorical)
                if categories:
                    features.append(Feature(name, categories))
            elif np.isnan(values).all():
                empty.append(name)
            elif len(rows) >= 10 and np.ptp(values - rows) == 0:
                warnings.append(f"The column {shown(name)} is left out: it only numbers the rows.")
            else:
                features.append(Feature(name))
                if looks_like_an_id(name, values):
                    warnings.append(
                        f"The column {shown(name)} looks like an identifier. If it is one, leave it out with --ignore: "
                        "in a sorted file it can give the answer away, and new rows would not be like these."
                    )
        if empty:
            warnings.append(f"Left out for being empty in the training rows: {listed(empty)}.")
        if not features:
            raise InputError(" ".join([f"{prior.name} has no column to predict from.", *warnings, "Add features."]))
        return cls(tuple(features), tuple(warnings))

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def numeric(self) -> list[str]:
        return [feature.name for feature in self.features if feature.categories is None]

    def matrix(self, table: InputTable, *, fitting: bool = False) -> Floats:
        table.require(self.names, "the model needs")
        remedy = "Correct it, or empty it to make it a gap"
        remedy += "; or name that word in --gaps, or the column in --categorical." if fitting else "."
        matrix = np.empty((len(table), len(self.features)))
        matrix[:, [feature.categories is None for feature in self.features]] = table.numbers(self.numeric, remedy)
        for j, feature in enumerate(self.features):
            if feature.categories is not None:
                texts, codes = table.categories(feature.name)
                matrix[:, j] = feature.codes(texts)[codes]
        return matrix

    def with_ranges(self, *matrices: Floats) -> "Encoding":
        """With the ranges of these rows. The certifying ones belong among them, since new rows must be like those."""
        return replace(self, ranges=ranges_of(np.vstack([self._numbers(matrix) for matrix in matrices])))

    def _numbers(self, matrix: Floats) -> Floats:
        return matrix[:, [feature.categories is None for feature in self.features]]

    def unfamiliar(self, table: InputTable, matrix: Floats) -> list[str]:
        """Remarks on numbers that lie far out, on categories that have no code, and on empty rows and columns."""
        remarks = [] if self.ranges is None else far_outside(self.numeric, self.ranges, self._numbers(matrix))
        gaps = np.isnan(matrix)
        for j, feature in enumerate(self.features):
            if feature.categories is None:
                continue
            if "" in feature.categories:
                gaps[:, j] = matrix[:, j] == feature.categories.index("")
            rare = matrix[:, j] == len(feature.categories)
            if rare.any():
                texts, codes = table.categories(feature.name)
                gaps[:, j] |= codes == (texts.index("") if "" in texts else -1)
                names = listed((texts[code] for code in np.unique(codes[rare])), 3)
                remarks.append(
                    f"In {rare.sum():,} of {len(rare):,} rows, the column {shown(feature.name)} has a category that "
                    f"was rare or absent in training ({names}). These count as one further category."
                )
        empty = list(compress(self.names, map(np.all, gaps.T)))
        if empty:
            remarks.append(
                f"Empty in every row of {table.name}: {listed(empty)}. The model learned from values there, and its "
                "guarantee is about rows like those."
            )
        blank = np.flatnonzero(gaps.all(axis=1))
        if len(blank):
            remarks.append(
                f"Every feature is empty in {len(blank):,} of {len(gaps):,} rows, first in data row {blank[0] + 1:,}. "
                "Such a row keeps its place, and counts as a row of gaps."
            )
        return remarks


def _holds_numbers(table: InputTable, name: str, values: Floats, stray: NDArray[np.bool_], n_padded: int) -> bool:
    """A few words among many different numbers are mistakes to point out, not a reason for categories."""
    numbers = values[~np.isnan(values)]
    if n_padded and _are_codes(numbers, n_padded):
        return False
    if not stray.any():
        return not np.isnan(values).all() or table.categories(name)[0] == [""]
    strays = set(as_text(table.frame[name]).filter(stray))
    words = [text for text in strays if exact_number(text, ".") is None]
    different = len(np.unique(numbers)) + len(strays) - len(words)
    return not words or (different > _MANY_NUMBERS and (len(words) <= 3 or stray.sum() < 0.1 * len(numbers)))


def _are_codes(numbers: Floats, n_padded: int) -> bool:
    """Whether numbers, of which some are written as 007 is, are only names."""
    is_habit = n_padded > 1 and n_padded >= _OFTEN_PADDED * len(numbers)
    return bool((numbers % 1 == 0).all()) and (is_habit or len(np.unique(numbers)) <= _MANY_NUMBERS)


def _doubts(name: str, texts: list[str], codes: Indices, kept: tuple[str, ...], stated: bool) -> Iterator[str]:
    """Warnings about a column of categories, of which the model gets the `kept`. It is `stated` by --categorical."""
    column = f"The column {shown(name)}"
    filled = [text for text in texts if text]
    has_many_texts = len(filled) > _MANY_NUMBERS
    if has_many_texts and not stated:
        yield from _doubts_about_amounts(column, filled)
    twins = [alike for alike in look_alikes(filled).values() if len(alike) > 1]
    if twins:
        yield f"{column} has both {listed(twins[0][:2])}. If they are one category, spell them alike."
    if has_many_texts and _is_free_text(texts, codes):
        use = "only cells that repeat whole are used" if kept else "it is left out"
        yield f"{column} is free text, whose words fit cannot use: {use}. Turn it into features first."
    elif not kept:
        yield f"{column} is left out: it is text that hardly ever repeats."


def _doubts_about_amounts(column: str, filled: list[str]) -> Iterator[str]:
    """A warning if most of the different texts are numbers, with a unit or without."""
    with_units = list(filter(_AMOUNT.fullmatch, filled))
    if len(with_units) > len(filled) / 2:
        yield f"{column} is text, such as {shown(with_units[0])}. If it holds amounts, remove the units."
        return
    words = [text for text in filled if exact_number(text, ".") is None]
    if len(words) < len(filled) / 2:
        zero_padded = [text for text in filled if text.startswith("0")]
        odd = (words or zero_padded or filled)[0]
        yield (
            f"{column} holds mostly numbers, but is read as categories for cells such as {shown(odd)}. If it holds "
            "amounts, correct those; if not, name it in --categorical."
        )


def _is_free_text(texts: list[str], codes: Indices) -> bool:
    """Whether most of the filled cells occur only once, and the texts have three words or more on average."""
    is_filled = np.array([bool(text) for text in texts])[codes]
    occurs_once = np.bincount(codes)[codes] == 1
    if occurs_once[is_filled].mean() <= 0.5:
        return False
    word_counts = [len(text.split()) for text in texts if text]
    return bool(np.mean(word_counts) >= 3)


def _categories(texts: list[str], codes: Indices, y: Floats | None) -> tuple[str, ...]:
    """Those that repeat. The rest teach the model what to do with a category that it has not seen."""
    counts = np.bincount(codes)
    scores = np.bincount(codes, np.zeros(len(codes)) if y is None else y - y.mean()) / (counts + 5)
    frequent = sorted(np.flatnonzero(counts > 1), key=lambda code: (-counts[code], texts[code]))[:_MOST_CATEGORIES]
    return tuple(texts[code] for code in sorted(frequent, key=lambda code: float(f"{scores[code]:.9g}")))


def looks_like_an_id(name: str, values: Floats) -> bool:
    if len(values) < 20 or (values % 1 != 0).any() or len(np.unique(values)) < len(values):
        return False
    return bool(_ID_NAME.search(name) or (np.diff(values) > 0).all() or (np.diff(values) < 0).all())
