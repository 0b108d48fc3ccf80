"""Copies of rows: whether there are more than chance explains, and what is left if each counts once.

A table arrives as `cells`, a matrix of numbers in which a text is a large whole number and a gap is NaN.
docs/checks.md explains the tests.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Certificate, Finding, upgrade, with_evidence, wording
from riskcert.certificate.facts import unit_of
from riskcert.certificate.record import Claim
from riskcert.checks import Floats, Indices
from riskcert.data.seeds import priorities
from riskcert.errors import InputError

Hashes = NDArray[np.uint64]
Stated = TypeVar("Stated", Finding, Claim)

_FEW_VALUES = 20  # a column with no more values than this holds categories or grades
_IDENTIFYING = 0.9  # the share of rows in which an identifier has a value of its own
_NEGLIGIBLE = 0.1  # times the root of the number of rows: so few copies move a mean by a tenth of its standard error
_RARE = 2  # a rare row is expected to have fewer chance twins than this
_ALLOWANCE = 1.5  # for dependence among the columns that the estimate of chance misses
_NOISE = 1.5  # three standard deviations of the root of a Poisson count
_PEAK = 4  # how much denser values may lie at their mode than over their whole range
_BLOCK_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Copies:
    """Which rows of a table count.

    Attributes
    ----------
    kept : their numbers, in increasing order.
    n_rows : how many rows the table has.
    divisor : a row that occurs k times counts k / divisor times, rounded up.
    left_out : the columns that were not compared, since they identify each row.
    """

    kept: Indices
    n_rows: int
    divisor: int = 1
    left_out: tuple[int, ...] = ()

    @classmethod
    def none(cls, n_rows: int) -> "Copies":
        return cls(np.arange(n_rows), n_rows)

    @classmethod
    def find(cls, cells: Floats, groups: Indices | None = None) -> "Copies":
        """All rows, unless they repeat more than chance explains. With groups, only copies in other groups matter."""
        # A copy often gets a new record number, so the table is first compared without such columns.
        for left_out in dict.fromkeys([*_identifiers(cells), ()]):
            compared = _without(cells, left_out)
            hashes = _row_hashes(compared)
            divisor = _divisor(compared, hashes, groups)
            if divisor > 1:
                return cls(_kept(hashes, divisor, groups), len(cells), divisor, left_out)
        return cls.none(len(cells))

    @classmethod
    def recorded(cls, record: Mapping[str, Any], cells: Floats, groups: Indices | None) -> "Copies":
        """The rows that counted when `record` was made. Chance is not judged again."""
        left_out = tuple(record["left_out"])
        if len(cells) == record["n_rows"] and max(left_out, default=0) < cells.shape[1]:
            kept = _kept(_row_hashes(_without(cells, left_out)), record["divisor"], groups)
            if len(kept) == record["n_kept"]:
                return cls(kept, len(cells), record["divisor"], left_out)
        raise InputError(
            f"The model was certified with {record['n_rows']:,} rows, of which {record['n_kept']:,} were no copies, "
            "and this table differs. Give the table that certified it."
        )

    @property
    def record(self) -> dict[str, Any] | None:
        """What a certificate keeps under "copies"; None if every row counts."""
        if len(self.kept) == self.n_rows:
            return None
        return {"n_rows": self.n_rows, "n_kept": len(self.kept), "divisor": self.divisor, "left_out": [*self.left_out]}

    def among(self, values: Any) -> Any:
        """The entries of the rows that count, from an array with an entry for each row, or None."""
        return values if values is None or self.record is None else values[self.kept]

    def stated(self, finding: Finding) -> Finding:
        """The finding, saying and recording that copies counted once if any did."""
        if self.record is None:
            return finding
        stated = finding_per_distinct_row(finding, self.record)
        return replace(stated, evidence={**finding.evidence, "copies": self.record})


def finding_per_distinct_row(finding: Finding, record: Mapping[str, Any]) -> Finding:
    """A finding in the words, and with the unit, for a table whose copies counted once."""
    population = finding.population or wording.new_units(grouped=finding.grouped)
    return _reworded(replace(finding, population=population, distinct_rows=True), record)


def certificate_per_distinct_row(certificate: Certificate, record: Mapping[str, Any]) -> Certificate:
    """The same for a certificate whose estimator never saw the copies, since they were taken out before its fit."""
    reworded = replace(certificate, claim=_reworded(certificate.claim, record))
    if upgrade.is_older(certificate):
        # It must still equal the one in its saved file, which records no facts.
        return with_evidence(reworded, {})
    unit = unit_of(grouped=certificate.facts.grouped, distinct_rows=True)
    return with_evidence(reworded, {"facts": replace(certificate.facts, unit=unit)})


def _reworded(claim: Stated, record: Mapping[str, Any]) -> Stated:
    assumptions = (*claim.assumptions, wording.copies_assumption(record["n_kept"], record["n_rows"]))
    return replace(claim, population=f"{claim.population}, {wording.PER_DISTINCT_ROW}", assumptions=assumptions)


def shared_copies(training: Floats, held: Floats) -> tuple[Indices, int]:
    """The training rows that are no copies of hold-out rows, and how many of those have one. Chance matches stay."""
    everything = np.arange(len(training))
    if training.shape[1] != held.shape[1]:
        return everything, 0
    pooled = np.vstack([training, held])
    copies = Copies.find(pooled)
    trained, tested = np.split(_row_hashes(_without(pooled, copies.left_out)), [len(training)])
    # Even a few shared rows are no chance if no training row equals another.
    if copies.record is None and len(np.unique(trained)) < len(trained):
        return everything, 0
    kept, n_shared = everything[~np.isin(trained, tested)], int(np.isin(tested, trained).sum())
    if not len(kept):
        raise InputError(
            f"{n_shared:,} of the {len(held):,} rows that would certify are copies of rows that would train, and no "
            "other row is left to train on. Certify on rows that are new to the model."
        )
    return kept, n_shared


def _row_hashes(cells: Floats) -> Hashes:
    salts = priorities(np.arange(cells.shape[1]))
    hashes = []
    for block in np.array_split(cells, cells.size // _BLOCK_CELLS + 1):
        # Gaps have many bit patterns, and zero has two.
        bits = np.where(np.isnan(block), np.nan, block + 0.0).view(np.uint64)
        hashes.append(priorities((bits ^ salts).view(np.int64)).sum(axis=1, dtype=np.uint64))
    return np.concatenate(hashes)


def occurrence_numbers(hashes: NDArray[Any]) -> Indices:
    """For each row, how many equal ones come before it."""
    order = np.argsort(hashes, kind="stable")
    numbers = np.empty(len(hashes), np.intp)
    numbers[order] = np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    return numbers


def _identifiers(cells: Floats) -> list[tuple[int, ...]]:
    """The columns of whole numbers or text in which nearly every row has its own value; then those in which all have.

    The second choice keeps a text that only the copies repeat. The last column, the target, is in neither.
    """
    features = cells[:, :-1]
    is_whole = (features == np.floor(features)) | np.isnan(features)
    columns = np.flatnonzero(is_whole.all(axis=0))
    sizes = _count_values(features[:, columns])
    nearly = columns[sizes > _IDENTIFYING * len(cells)]
    wholly = columns[sizes == len(cells)]
    return [tuple(nearly.tolist()), tuple(wholly.tolist())]


def _without(cells: Floats, columns: tuple[int, ...]) -> Floats:
    return np.delete(cells, columns, axis=1) if columns else cells


def _count_values(cells: Floats) -> Indices:
    """How many different values each column has. Its gaps are one."""
    ordered = np.sort(cells, axis=0)
    return 1 + ((ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])).sum(axis=0)


def _kept(hashes: Hashes, divisor: int, groups: Indices | None) -> Indices:
    _, firsts, kinds, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    if groups is not None:  # a row belongs to the first group that has it
        return np.flatnonzero(groups == groups[firsts[kinds]])
    return np.flatnonzero(occurrence_numbers(hashes) * divisor < counts[kinds])


def _divisor(cells: Floats, hashes: Hashes, groups: Indices | None) -> int:
    """1 if chance explains the repeats; k if the whole table is listed k times; otherwise the number of rows."""
    rows = np.arange(len(cells))
    if groups is not None:  # a group's own repeats stay together in any case
        rows = np.unique(hashes ^ priorities(groups), return_index=True)[1]
    _, firsts, counts = np.unique(hashes[rows], return_index=True, return_counts=True)
    if len(rows) - len(counts) <= _NEGLIGIBLE * np.sqrt(len(rows)) or cells.shape[1] < 2:
        return 1
    listings = int(np.gcd.reduce(counts)) if len(counts) > _FEW_VALUES and groups is None else 1
    counts //= listings
    if _one_count_stands_out(counts) or _rare_rows_repeat(cells[rows[firsts]], counts):
        return len(cells)
    return listings


def _one_count_stands_out(counts: Indices) -> bool:
    """Whether more rows occur just k times than any source of independent rows would give.

    Each row's count is then about Poisson. So by Cauchy-Schwarz, the expected number n[k] of rows that occur k times
    has n[k]**2 <= n[k - 1] * n[k + 1] * (k + 1) / k.
    """
    roots = np.sqrt(np.bincount(counts, minlength=counts.max() + 2))
    least, most = np.maximum(roots - _NOISE, 0) ** 2, (roots + _NOISE) ** 2
    k = np.arange(2, len(roots) - 1)
    return bool((least[k] ** 2 > most[k - 1] * most[k + 1] * (k + 1) / k).any())


def _rare_rows_repeat(distinct: Floats, counts: Indices) -> bool:
    """Whether rows repeat although the other rows show that chance would seldom make them twice."""
    twins = _chance_twins(distinct, counts)
    rare = twins < _RARE
    if not rare.any():
        return False
    # Where most rows are common, the rare ones are the fringe of a dense cloud, whose chances are underestimated most.
    allowance = max(_ALLOWANCE, counts.sum() / counts[rare].sum())
    repeats, expected = (counts[rare] - 1).sum(), allowance * twins[rare].sum()
    return bool(repeats > expected + 2 * _NOISE * np.sqrt(expected) + _NEGLIGIBLE * np.sqrt(counts.sum()))


def _chance_twins(distinct: Floats, counts: Indices) -> Floats:
    """For each distinct row, about how many rows would equal it by chance.

    The columns are taken in turn, the coarsest first. A block is a set of rows that agree in all columns so far.
    """
    sizes = _count_values(distinct)
    is_measurement = sizes > max(_FEW_VALUES, len(distinct) / 2)
    whole_table = np.zeros(len(distinct), np.intp)
    blocks, previous, twins = whole_table, whole_table, np.full(len(distinct), float(counts.sum()))
    for column in np.argsort(sizes, kind="stable"):
        if blocks.max() + 1 == len(distinct) and not is_measurement[column]:
            continue
        values, codes = np.unique(distinct[:, column], return_inverse=True)
        finer = _divided(blocks, codes)
        if finer.max() == blocks.max() and not is_measurement[column]:
            continue  # It may be a function of the earlier columns.
        rates = [_agreement(codes, given, counts) for given in (whole_table, previous, blocks)]
        twins = twins * np.max([*rates, _least_chances(values, np.bincount(codes, counts))[codes]], axis=0)
        # A block that is plainly larger than this shows a dependence that the rates missed.
        twins = np.maximum(twins, _at_least(_others(finer, counts)))
        blocks, previous = finer, codes
    return twins


def _divided(blocks: Indices, codes: Indices) -> Indices:
    return np.unique(blocks * (codes.max() + 1) + codes, return_inverse=True)[1]


def _others(blocks: Indices, counts: Indices) -> Floats:
    """For each distinct row, how many rows of its block are not equal to it."""
    return (np.bincount(blocks, counts)[blocks] - counts).astype(np.float64)


def _agreement(codes: Indices, blocks: Indices, counts: Indices) -> Floats:
    """For each row, how often a row with its value shares that value with another row of its block."""
    pairs = np.bincount(codes, _others(blocks, counts))
    agreeing = np.bincount(codes, _others(_divided(blocks, codes), counts))
    return (agreeing / np.maximum(pairs, 1))[codes]


def _at_least(counts: Floats) -> Floats:
    """A lower limit on the mean of a Poisson count."""
    return np.maximum(np.sqrt(counts) - 1, 0) ** 2


def _least_chances(values: Floats, frequencies: NDArray[Any]) -> Floats:
    """The chance of each of a column's sorted values, even if no other row has it.

    A category, a zero, a gap and an end of the scale can be as common as they are seen to be. Any other value has the
    chance of one step of the scale.
    """
    shares = frequencies / frequencies.sum()
    if len(values) <= _FEW_VALUES:
        return np.maximum(shares, 1 / len(values))
    scale = values[np.isfinite(values)]
    step = _PEAK * np.diff(scale / 2).min() / np.ptp(scale / 2)  # Halves cannot overflow.
    can_be_common = ~np.isfinite(values) | np.isin(values, [0, scale[0], scale[-1]])
    return np.maximum(shares * can_be_common, step)
