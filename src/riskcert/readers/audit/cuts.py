"""How an unused column cuts the examples into sets: as clusters, as topics, or harmlessly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from riskcert.checks import Floats, Indices
from riskcert.data.agreement import agree_beyond_chance
from riskcert.readers.audit.samples import MOST_RESULTS, RESULTS, Samples

MANY = 20  # sets
SMALL = 55  # examples in the median set: 50, and some slack for sets of uneven sizes
_MOST_CELLS = 2**18  # that are shuffled
_FEW_CANDIDATES = 4


@dataclass(frozen=True)
class Cut:
    """The examples, or their groups, in sets that share a column's value.

    Attributes
    ----------
    sets, results : for each example its set, numbered from 0; and each candidate's loss, the best one first.
    amounts : each set's value, if the column holds numbers.
    is_whole : whether these are all the sets, and not a sample of them.
    """

    column: str
    sets: Indices
    results: Floats
    amounts: Floats | None
    is_whole: bool

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.sets)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @cached_property
    def typical_size(self) -> float:
        """The median over the sets that have several examples; 1 if none has."""
        shared = self.sizes[self.sizes > 1]
        return float(np.median(shared)) if len(shared) else 1.0

    @property
    def repeats_often(self) -> bool:
        return self.count > 1 and self.count <= 0.8 * len(self.sets)

    @property
    def is_even(self) -> bool:
        """Whether nearly all examples lie in sets of one size, as the copies of questions do."""
        return self.typical_size > 1 and self.sizes[self.sizes == self.typical_size].sum() >= 0.8 * len(self.sets)

    @property
    def _are_small(self) -> bool:
        return self.typical_size <= SMALL or self.typical_size < self.count

    @property
    def could_be_clusters(self) -> bool:
        """Many small sets; or a handful of very small ones of one size, as when a few inputs were run several times."""
        if self.count >= MANY or not self.is_whole:
            return int(np.count_nonzero(self.sizes > 1)) >= 5 and self._are_small
        return self.count >= 5 and self.is_even and self.typical_size <= min(self.count, 10)

    @property
    def is_a_mix(self) -> bool:
        """Few or large sets, such as topics."""
        is_few_or_large = self.count < MANY or not self._are_small
        is_too_large_to_sample = not self.is_whole and self.count < 5
        return is_too_large_to_sample or (self.repeats_often and is_few_or_large)

    @property
    def shows_nothing(self) -> bool:
        """Whether the results vary too little for agreement to show, as when every answer is right."""
        if not self.results.size:
            return True
        unusual = (np.abs(self.results - np.nanmedian(self.results, axis=0)) > 0).sum(axis=0)
        return bool(unusual.max() <= 1)

    @property
    def agrees_wholly(self) -> bool:
        """Whether the results vary, but never within a set."""
        firsts = np.unique(self.sets, return_index=True)[1]
        return not self.shows_nothing and np.array_equal(self.results, self.results[firsts][self.sets], equal_nan=True)

    def agrees_beyond_chance(self, level: float) -> bool:
        # One large set among the small ones, such as that of "no error", would drown them all.
        small = self.sizes <= 4 * max(SMALL, self.typical_size)
        kept = small & (np.cumsum(self.sizes * small) * self.results.shape[1] <= _MOST_CELLS)
        rows = kept[self.sets]
        results, sets = self.results[rows], np.unique(self.sets[rows], return_inverse=True)[1]
        amounts = None if self.amounts is None else self.amounts[kept]
        # Among many candidates, the agreement of the best one alone would be lost in the sum.
        views = [results] if results.shape[1] <= _FEW_CANDIDATES else [results, results[:, :1]]
        return any(agree_beyond_chance(view, sets, level / len(views), amounts) for view in views)

    @property
    def tracks_results(self) -> bool:
        """Whether the amounts rise or fall closely with some results, as another score of the same answers does."""
        if self.amounts is None or self.count < 2 or self.shows_nothing:
            return False
        columns = np.ma.masked_invalid(np.column_stack([self.amounts[self.sets], self.results]))
        return bool((np.abs(np.ma.corrcoef(columns, rowvar=False)[0, 1:]) > 0.5).any())


def cut_by(samples: Samples, column: str) -> Cut | None:
    """None if the column varies within an example or group, so that it does not cut them into sets."""
    if samples.varies_within(column, ["unit", "candidate"]):
        return None
    sample = samples.by_value[column]
    rows = sample.rows()
    # A column such as each candidate's own conversation cuts the examples in another way for each.
    candidates = 1 if samples.varies_within(column, ["unit"]) else MOST_RESULTS
    ranked = (
        rows.group_by("candidate")
        .agg(loss=pl.col("result 0").fill_nan(None).mean())
        .sort("loss", "candidate", nulls_last=True)
    )
    rows = rows.filter(rows["candidate"].is_in(ranked["candidate"].head(candidates).implode()))
    means = rows.group_by("value", "unit", "candidate").agg(pl.col("amount").first(), RESULTS.fill_nan(None).mean())
    means = means.sort("value", "unit", "candidate")

    example = means.select(pl.struct("value", "unit").rle_id()).to_series().to_numpy()
    candidate = means["candidate"].rank("dense").to_numpy() - 1
    examples = means.unique(["value", "unit"], maintain_order=True)
    cells = means.select(RESULTS).to_numpy()
    matrix = np.full((examples.height, candidate.max(initial=0) + 1, cells.shape[1]), np.nan)
    matrix[example, candidate] = cells
    matrix = matrix.reshape(examples.height, matrix.shape[1] * matrix.shape[2])
    matrix = matrix[:, ~np.isnan(matrix).all(axis=0)]
    best_first = np.argsort(np.nanmean(matrix, axis=0), kind="stable") if matrix.size else np.arange(0)

    amounts = examples.unique("value", maintain_order=True)["amount"]
    return Cut(
        column,
        examples["value"].rle_id().to_numpy().astype(np.intp),
        matrix[:, best_first],
        amounts.to_numpy() if amounts.is_finite().fill_null(False).all() else None,
        sample.is_whole,
    )
