"""Columns that name rows, or subjects with several rows each, such as patients. docs/checks.md has the rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from riskcert.autofit.encoding import looks_like_an_id
from riskcert.autofit.examples import group_labels
from riskcert.autofit.options import FitOptions
from riskcert.autofit.table import InputTable
from riskcert.checks import Floats, Indices
from riskcert.data.agreement import agree_beyond_chance
from riskcert.data.copies import Copies
from riskcert.data.groups import group_sums
from riskcert.questions import Answer, Question
from riskcert.tables.cells import listed, shown

_OWNER_NAME = re.compile(r"(?i:(^|[\W_])(uu)?id)$|[a-z]I[dD]$")
_SUBJECT_NAME = re.compile(r"(?i)(patient|subject|participant|person|speaker|customer|user)[\W_]?(id|no|nr|number)?")
_FEWEST_NAMED_SUBJECTS = 5
_FEWEST_SETS = 20  # fewer are more likely kinds of thing, as in status_id
_SMALL = 0.1  # the largest share of the rows in a small set, and the least that the small sets must hold together
_MOST_FEATURES, _MOST_PAIRS = 64, 5_000
_TARGET_BANDS, _IDENTIFIER_BANDS = 20, 10
_STANDARD_ERRORS = 5
_LEVEL = 1e-3
# An agreement is 0 if rows of one set are no more alike than those of neighbouring sets, and 1 if they are equal.
_FEATURES_IN_ALL, _EACH_FEATURE, _TARGET = 0.5, 0.5, 0.3


@dataclass(frozen=True, eq=False)
class _Columns:
    """Some columns, ready for comparing rows. Two random rows are at a distance of 1 in each, on average."""

    values: Floats
    is_text: NDArray[np.bool_]
    unequal: Floats

    @classmethod
    def of(cls, cells: Floats, is_text: NDArray[np.bool_]) -> "_Columns":
        ranks = rankdata(np.nan_to_num(cells, nan=-np.inf), axis=0)
        counts = (np.unique(column, return_counts=True)[1] for column in ranks.T)
        unequal = np.array([1 - np.square(each / len(cells)).sum() for each in counts])
        return cls(ranks / np.maximum(ranks.std(axis=0), 1e-9), is_text, np.maximum(unequal, 1e-9))

    def distances(self, rows: Indices, others: Indices) -> Floats:
        differences = self.values[rows] - self.values[others]
        return np.where(self.is_text, (differences != 0) / self.unequal, np.square(differences) / 2)


def refuse_ungrouped_subjects(table: InputTable, features: Sequence[str], options: FitOptions) -> None:
    """Asks about a column whose values tie rows together. Ignored columns count too: the tie does not go with them."""
    settled = (options.target, options.groups, options.time, *options.by, *options.independent)
    cells, is_text = table.cells([*features, options.target])
    rows = _units(cells, group_labels(table, options.groups))
    compared = np.unique(np.linspace(0, len(features) - 1, _MOST_FEATURES).astype(np.intp))
    others = _Columns.of(cells[np.ix_(rows, compared)], is_text[compared])
    target = _Columns.of(cells[rows, -1:], np.array([not options.is_regression]))
    places = {name: place for place, name in enumerate(features)}

    agreements = {}
    for name in (name for name in table.frame.columns if name not in settled):
        place = places.get(name)
        values = table.cells([name])[0][:, 0] if place is None else cells[:, place]
        if _is_named_subject(name, values[rows], target):
            agreements[name] = (True, np.inf)
            continue
        if not _has_many_small_sets(values[rows]):
            continue
        sets, is_label = _ordered_sets(table, name, rows)
        is_label = is_label or name in options.categorical
        of_features = _features_agreement(sets, others, compared != place, target)
        is_marked = bool(_OWNER_NAME.search(name)) or (is_label and name in options.ignore)
        if _names_subjects(sets, of_features, target, is_label=is_label, is_marked=is_marked):
            agreements[name] = (is_marked or is_label, of_features.sum())
    if agreements:
        raise _question(table, sorted(agreements, key=agreements.__getitem__, reverse=True), options)


def refuse_telling_identifiers(table: InputTable, numeric: Sequence[str], options: FitOptions) -> None:
    """Asks about a feature that seems to number the rows and yet predicts the target, as it does in a sorted file."""
    names = [name for name in numeric if name not in options.independent]
    cells = table.cells([*names, options.target])[0]
    target = _Columns.of(cells[:, -1:], np.array([not options.is_regression]))
    for name, values in zip(names, cells[:, :-1].T, strict=True):
        if not looks_like_an_id(name, values):
            continue
        bands = np.argsort(np.argsort(values)) * _IDENTIFIER_BANDS // len(values)
        if agree_beyond_chance(_as_results(target), bands, _LEVEL):
            raise Question(
                f"{table.name}, column {shown(name)}, looks like an identifier, and yet it predicts "
                f"{shown(options.target)}. That happens when sorted rows are numbered, and fails on new ones.",
                [
                    Answer("If it only numbers the rows", {"ignore": [name]}),
                    Answer("If it is a measurement, which new rows will have too", {"independent": [name]}),
                ],
            )


def identifier_warnings(table: InputTable, options: FitOptions) -> list[str]:
    """For columns whose name suggests subjects, although the rows do not show that they matter."""
    found = []
    for name in filter(_OWNER_NAME.search, table.frame.columns):
        if options.groups is None and name not in options.independent:
            values = table.cells([name])[0][:, 0]
            if _has_many_small_sets(values):
                found.append(
                    f"The column {shown(name)} looks like an identifier, and has {len(np.unique(values)):,} values in "
                    f"{len(values):,} rows. Rows with one value were not found to be alike. If you know that they "
                    "are, name it in --groups."
                )
    return found


def _units(cells: Floats, groups: NDArray[Any] | None) -> Indices:
    """One row of each group, or of each row's copies: those agree for a reason that is dealt with already."""
    if groups is None:
        return Copies.find(cells).kept
    return np.sort(np.unique(groups, return_index=True)[1])


def _is_named_subject(name: str, values: Floats, target: _Columns) -> bool:
    """With a name such as patient, it is enough that the target agrees, even among a few large sets."""
    if not _SUBJECT_NAME.fullmatch(name):
        return False
    sets = np.unique(values, return_inverse=True, equal_nan=False)[1]
    repeated = int((np.bincount(sets) > 1).sum())
    return repeated >= _FEWEST_NAMED_SUBJECTS and agree_beyond_chance(_as_results(target), sets, _LEVEL)


def _has_many_small_sets(values: Floats) -> bool:
    sizes = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    small = sizes[(sizes > 1) & (sizes <= _SMALL * len(values))]
    return bool(len(small) >= _FEWEST_SETS and small.sum() >= _SMALL * len(values) and sizes.max() <= len(values) / 2)


def _ordered_sets(table: InputTable, name: str, rows: Indices) -> tuple[Indices, bool]:
    """Each row's set, numbered in the order of the values; and whether those are text, or numbers counted off."""
    cells, is_text = table.cells([name])
    if is_text[0]:
        texts, codes = table.categories(name)
        ranks = np.argsort(np.argsort(np.array(texts, dtype=object))).astype(np.float64)
        cells = np.where(np.isnan(cells), np.nan, ranks[codes, None])
    # Each gap is a set of its own.
    values, sets = np.unique(cells[rows, 0], return_inverse=True, equal_nan=False)
    steps = np.diff(values[np.isfinite(values)])
    return sets, bool(is_text[0] or np.mean(steps == 1) > 0.9)


def _names_subjects(sets: Indices, of_features: Floats, target: _Columns, *, is_label: bool, is_marked: bool) -> bool:
    """Measurements often share a value by a common cause, so they need stronger evidence than labels do."""
    features_agree = of_features.sum() >= _FEATURES_IN_ALL
    if features_agree and len(of_features) > 1 and of_features.mean() >= _EACH_FEATURE:
        return True
    if features_agree and (is_label or is_marked):
        return agree_beyond_chance(_as_results(target), sets, _LEVEL)
    if is_marked:
        return agree_beyond_chance(_as_results(target), sets, _LEVEL, np.arange(sets.max() + 1.0))
    return bool(features_agree and _agreement(sets, np.zeros_like(sets), target, np.ones(1, bool)).sum() >= _TARGET)


def _as_results(target: _Columns) -> Floats:
    """The target as numbers: its ranks, or a column of zeros and ones for each of the commonest classes."""
    if not target.is_text[0]:
        return target.values
    classes, counts = np.unique(target.values, return_counts=True)
    return (target.values == classes[np.argsort(-counts)[:_TARGET_BANDS]]).astype(np.float64)


def _features_agreement(sets: Indices, features: _Columns, counted: NDArray[np.bool_], target: _Columns) -> Floats:
    """Features also agree within the sets of a merely predictive column, as far as the target does."""
    bands = np.unique(target.values[:, 0], return_inverse=True)[1]
    if not target.is_text[0]:
        bands = bands * _TARGET_BANDS // (bands.max() + 1)
    return min((_agreement(sets, strata, features, counted) for strata in (np.zeros_like(sets), bands)), key=np.sum)


def _agreement(sets: Indices, strata: Indices, columns: _Columns, counted: NDArray[np.bool_]) -> Floats:
    """By column, how much nearer a row is to another of its set than to one of the neighbouring set.

    The two others are of one stratum. A column gets 0 unless its figure, or the sum of all, is far beyond chance.
    """
    random = np.random.default_rng(0)  # so that the same table meets the same question
    rows, mates = _pairs(sets, random)
    strangers = _neighbours(mates, sets, strata, random)
    gains = (columns.distances(rows, strangers) - columns.distances(rows, mates))[:, counted]
    # The pairs of one set are not independent, so each set gives one figure.
    sizes = np.unique(sets[rows], return_counts=True)[1]
    by_set = group_sums(gains, sets[rows]) / sizes[:, None]
    # Many columns of noise can drown the sum, and many weak ones show only in it.
    is_plain = _is_plainly_positive(by_set) | _is_plainly_positive(by_set.sum(axis=1))
    return by_set.mean(axis=0) * is_plain


def _is_plainly_positive(figures: Floats) -> NDArray[np.bool_]:
    return figures.mean(axis=0) > _STANDARD_ERRORS * figures.std(axis=0) / np.sqrt(len(figures))


def _pairs(sets: Indices, random: np.random.Generator) -> tuple[Indices, Indices]:
    """Some rows, and for each another one of its set."""
    order = np.lexsort((random.random(len(sets)), sets))
    firsts = np.flatnonzero(np.diff(sets[order]) == 0)
    firsts = random.permutation(firsts)[:_MOST_PAIRS]
    return order[firsts], order[firsts + 1]


def _neighbours(rows: Indices, sets: Indices, strata: Indices, random: np.random.Generator) -> Indices:
    """For each of `rows`, a random row of its stratum from the next set, or else from the one before."""
    keys = strata * (sets.max() + 1) + sets
    _, firsts, runs, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    own = runs[rows]
    after, before = np.minimum(own + 1, len(sizes) - 1), np.maximum(own - 1, 0)
    chosen = np.where((after > own) & (strata[firsts[after]] == strata[rows]), after, before)
    starts = np.cumsum(sizes) - sizes
    return np.argsort(keys, kind="stable")[starts[chosen] + random.integers(sizes[chosen])]


def _question(table: InputTable, names: Sequence[str], options: FitOptions) -> Question:
    name = names[0]
    texts = table.categories(name)[0]
    seen = (
        f"{table.name}, column {shown(name)}, has {len(texts):,} values in {len(table):,} rows, and rows with one "
        "value are far more alike than others. If it names subjects, such as patients, a model can learn to recognise "
        "them, and a guarantee from their other rows is false for new ones."
    )
    if names[1:]:
        seen += f" Rows are also alike within {listed(names[1:])}."
    keeping = Answer("If new rows will have these same values, and are drawn one by one", {"independent": [*names]})
    if "" in texts:
        return Question(f"{seen} For new subjects, fill in that column's gaps and name it in --groups.", [keeping])
    obstacles = _not_per_group(options)
    if "by" in obstacles and options.limit_each_slice:
        return Question(f"{seen} For new subjects, name it in --groups, and leave out the slices.", [keeping])
    without = f" ({' and '.join(options.given(obstacles))} cannot be certified per group)" if obstacles else ""
    grouping = Answer(f"If new rows will be of new subjects{without}", {"groups": name, **dict.fromkeys(obstacles)})
    return Question(seen, [grouping, keeping])


def _not_per_group(options: FitOptions) -> list[str]:
    """The options that were given and cannot be combined with --groups."""
    conflicts = {
        "min_precision": options.min_precision is not None,
        "by": bool(options.by) and (options.holdout is not None or options.time is not None),
    }
    return [name for name, conflict in conflicts.items() if conflict]
