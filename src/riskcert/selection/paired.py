"""A challenger against a baseline, example by example: the measurement behind every claim of an improvement."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import logsumexp, ndtri

from riskcert.certificate import Call, Finding, Limit, Measurement, Scale
from riskcert.checks import Floats, Indices
from riskcert.data.loss_table import Block, LossTable
from riskcert.data.seeds import Seed
from riskcert.errors import InputError
from riskcert.selection import folds
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.claims import ONE_SEED, ONLY_TWO_VALUES, name_of, paired_assumptions
from riskcert.selection.localising import DEFAULT_SEED, own_bets
from riskcert.selection.settings import Settings

NAMED_BASELINE = "The baseline was named before the results were seen."
IMPROVEMENT = "the improvement over the baseline"
NOISE = 1e-12  # a smaller difference comes from averaging in another order
_MOST_KEPT = 2**22  # graded differences; beyond it their sums have to do
_SUMS = ("gain", "harm", "gain_squares", "harm_squares")


def leads(block: Block, first: Any, second: Any) -> Floats:
    """How much less the columns `first` lose than `second`. A gap is the worst for those, and the best for these."""
    theirs = block.losses[:, second] - (0 if block.gaps is None else block.gaps[:, second])
    return np.where(np.equal(first, second), 0, np.maximum(theirs, 0) - block.losses[:, first])


@dataclass(frozen=True, eq=False)
class Lead:
    """One side's lead over the other. The arrays of sums have an entry for each slice.

    Attributes
    ----------
    sums : those named in `_SUMS`, and then the numbers of units won and lost.
    unknown : on how many units the gaps leave open which side did better.
    scores : the total loss of this side, and of the other, as the lead counts their gaps.
    each, slices : every unit's lead and slice, where a bound needs them.
    """

    sizes: Indices
    sums: Floats
    scores: Floats
    unknown: Floats
    binary: bool
    each: Floats | None = None
    slices: Indices | None = None

    def part(self, code: int) -> "Lead":
        each = None if self.each is None else self.each[self.slices == code]
        return Lead(
            self.sizes[[code]], self.sums[:, [code]], self.scores[:, [code]], self.unknown[[code]], self.binary, each
        )

    def pooled(self) -> "Lead":
        sums, scores = (each.sum(axis=1, keepdims=True) for each in (self.sums, self.scores))
        return Lead(
            self.sizes.sum(keepdims=True), sums, scores, self.unknown.sum(keepdims=True), self.binary, self.each
        )

    def mean(self, totals: Floats) -> Any:
        """With equal weight on each slice."""
        return (totals / self.sizes).mean(axis=-1)

    @property
    def observed(self) -> float:
        return float(self.mean(self.sums[0] - self.sums[1]))


def measure(table: LossTable, challenger: int | Floats, baseline: int, *, reverse: bool = False) -> Lead:
    """The lead of a candidate, or of a random pick with these weights. With `reverse`, the baseline's lead over it."""
    if table.counts is not None:
        raise InputError("A baseline needs a metric that is a mean over the same examples for every candidate.")
    single = np.ndim(challenger) == 0
    columns = np.atleast_1d(challenger) if single else np.flatnonzero(challenger)
    weights = np.ones(1) if single else np.asarray(challenger)[columns]
    first, second = ([baseline], columns) if reverse else (columns, [baseline])
    keep = single and not table.binary and table.n <= _MOST_KEPT
    totals, each, slices = np.zeros((8, max(table.slice_codes.values(), default=0) + 1)), [], []
    unknown = np.zeros(totals.shape[1])
    for block in table.blocks():
        lead = leads(block, first, second)
        codes = np.zeros(len(lead), np.intp) if block.slices is None else block.slices
        if block.gaps is not None:
            at_best = -leads(block, second, first)
            is_open = (lead <= NOISE) & (at_best >= -NOISE) & (at_best - lead > NOISE)
            unknown += np.bincount(codes, is_open @ weights, len(unknown))
        gain, harm = np.maximum(lead, 0), np.maximum(-lead, 0)
        own = np.broadcast_to(block.losses[:, first], lead.shape)
        terms = (gain, harm, gain**2, harm**2, gain > NOISE, harm > NOISE, own)
        totals += [np.bincount(codes, term, totals.shape[1]) for term in (*(term @ weights for term in terms), None)]
        if keep:
            each.append(lead[:, 0])
            slices.append(codes)
    scores = np.stack([totals[6], totals[6] + totals[0] - totals[1]])
    kept = (np.concatenate(each), np.concatenate(slices)) if keep else (None, None)
    return Lead(totals[7].astype(np.intp), totals[:6], scores, unknown, table.binary and single, *kept)


def limit_on(
    lead: Lead, divergence: float, event: str, delta: float, *, anytime: bool, seed: Seed | None, single: bool = True
) -> Limit:
    """The limit on minus the lead. Its rule depends on the kind of results and their number, not on who won."""
    n = int(lead.sizes.sum())

    def limit(rule: str, **inputs: Any) -> Limit:
        return Limit(Measurement(n, -lead.observed, divergence, further=inputs), event, rule)

    bets = limit(
        "betting_excess_anytime" if anytime else "betting_excess",
        **dict(zip(_SUMS, lead.sums, strict=False)),
        sizes=lead.sizes,
    )
    if anytime or not single:
        return bets
    if len(lead.sizes) > 1:
        if _bets_suit(lead.sizes, divergence, delta):
            return bets
        halves = np.clip((1 + (lead.sums[1] - lead.sums[0]) / lead.sizes) / 2, 0, 1)
        return limit("stratified_excess", empirical_losses=halves, sizes=lead.sizes)
    if lead.binary:
        return limit("exact_excess", gain=round(lead.sums[0, 0]), harm=round(lead.sums[1, 0]))
    if lead.each is None:
        return bets
    assert seed is not None
    return limit("localised_excess", **own_bets([(1 - lead.each) / 2], delta, 0.0 - divergence, seed))


def _bets_suit(sizes: Indices, divergence: float, delta: float) -> bool:
    """The bets adapt to the variance, but one tiny stratum caps all stakes. Try both on results that are made up."""
    flips = dict.fromkeys(_SUMS, sizes / 10)
    trial = Measurement(
        0, 0, divergence, further=flips | {"sizes": sizes, "empirical_losses": np.full(len(sizes), 0.5)}
    )
    return bool(trial.bound("betting_excess", delta) < trial.bound("stratified_excess", delta))


def finding_for(
    limit: Limit, like: Finding, table: LossTable, baseline: int, seed: int | None, *, reverse: bool = False
) -> Finding:
    """The claim about the improvement of `like`'s subject: a lower limit, or with `reverse` an upper one."""
    width, name = abs(like.scale.at_one - like.scale.at_zero), name_of(table.names, baseline)
    exact = [ONLY_TWO_VALUES] * (limit.rule == "exact_excess")
    seeded = [ONE_SEED] * (limit.rule == "localised_excess" and seed != DEFAULT_SEED)
    return replace(
        like,
        scale=Scale(f"the improvement over {name}", 0.0, width if reverse else -width, like.scale.percent),
        limits=[limit],
        assumptions=(*paired_assumptions(like, table), *exact, *seeded, NAMED_BASELINE),
        loss_range=(-1.0, 1.0),
        shown=None,
        evidence={**like.evidence, "baseline": name},
    )


def challenger_prices(log_prior: Floats, baseline: int) -> Floats:
    """ln(1 / prior mass) for each challenger. The baseline is none, so its mass is shared among the others."""
    others = logsumexp(np.append(np.delete(log_prior, baseline), -1e300))
    rest = max(math.log(max(-math.expm1(log_prior[baseline]), 1e-300)), others)
    return np.maximum(rest - log_prior, 0)


def best_challenger(losses: Floats, prices: Floats, baseline: int) -> int:
    """The best observed among those with some prior mass; the baseline itself if it stands alone."""
    is_baseline = np.arange(len(losses)) == baseline
    return int(np.lexsort((prices, losses, is_baseline, np.isinf(prices) & ~is_baseline))[0])


def improvement(
    call: Call,
    fraction: float,
    table: LossTable,
    like: Finding,
    *,
    pick: int | Floats,
    baseline: int,
    log_prior: Floats,
    seed: int | None,
    anytime: bool = False,
    macro: bool = False,
    evidence: Mapping[str, Any] | None = None,
) -> Finding:
    """A lower limit on the pick's improvement. If the pick is the baseline, it is about the best challenger.

    Parameters
    ----------
    fraction : of the call's failure probability, which this sets aside.
    like : the pick's own finding, for its scale, assumptions and number of candidates, and a random pick's KL.
    pick, baseline : positions in the table. A random pick is given by its weights.
    log_prior : the log prior mass of each of the table's candidates.
    seed : for graded results. It must not be chosen by them.
    macro : whether the table's slices are weighted equally.
    """
    delta, prices = call.share(IMPROVEMENT, fraction), challenger_prices(log_prior, baseline)
    like, single = replace(like, evidence=evidence or {}), np.ndim(pick) == 0
    if single:
        evidence = {**like.evidence, "baseline_picked": bool(pick == baseline)}
        if pick == baseline:
            pick = best_challenger(folds.slice_means(table).mean(axis=1) if macro else table.sums, prices, baseline)
        rivals = like.n_candidates and max(like.n_candidates - 1, 1)
        like = replace(like, subject=name_of(table.names, int(pick)), n_candidates=rivals, evidence=evidence)
    divergence = prices[int(pick)] if single else like.measured.divergence
    lead = measure(table, pick, baseline)
    source = None if seed is None else Seed(seed, call.recipe.hashed_seeds)
    limit = limit_on(
        lead if macro else lead.pooled(),
        float(divergence),
        IMPROVEMENT,
        delta,
        anytime=anytime,
        seed=source,
        single=single,
    )
    return finding_for(limit, like, table, baseline, seed)


def no_worse_test(
    candidates: ScoredCandidates, settings: Settings, baseline: int, delta: float, seed: Seed | None
) -> Callable[[int], bool]:
    """Whether `improvement` would show a candidate to be within the tolerance. The baseline itself is."""
    table, prices = candidates.table, challenger_prices(candidates.log_prior(), baseline)
    low, high = table.scoring.value_range
    tolerance, macro = settings.tolerance or 0.0, settings.macro is not None
    # No limit comes near three quarters of the normal margin, so this only saves passes over the table.
    hopeful = candidates.means[baseline] - candidates.means
    if not macro:
        each = (leads(block, np.arange(len(prices)), [baseline]) for block in table.blocks())
        mean, square = reduce(np.add, (np.stack([lead, lead**2]).sum(axis=1) for lead in each)) / table.n
        z = np.clip(-ndtri(delta * np.exp(-prices)), 0, 30)
        hopeful = mean - 0.75 * z * np.sqrt(np.maximum(square - mean**2, 0) / table.n)

    def passes(position: int) -> bool:
        if position == baseline or hopeful[position] * (high - low) < -tolerance:
            return position == baseline
        lead = measure(table, position, baseline)
        options: dict[str, Any] = {"anytime": settings.anytime, "seed": seed}
        limit = limit_on(lead if macro else lead.pooled(), float(prices[position]), IMPROVEMENT, delta, **options)
        assert isinstance(limit.of, Measurement)
        return bool(limit.of.bound(str(limit.rule), delta) * (high - low) <= tolerance)

    return passes
