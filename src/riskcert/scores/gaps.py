"""A challenger against a baseline, unit by unit: the limit on a gap between two means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskcert.certificate import Limit, Measurement
from riskcert.checks import Floats, Indices
from riskcert.data.histogram import EMPTY, Histogram
from riskcert.data.loss_table import Block, LossTable
from riskcert.errors import InputError
from riskcert.scores.terms import Derivation, Terms, own_bets

NOISE = 1e-12  # a smaller difference comes from averaging in another order
_MOST_BET_ON = 2**22  # Before the Dirichlet limit, bets were made on each difference of at most so many.
_BET_SUMS = ("gain", "harm", "gain_squares", "harm_squares")


def leads(block: Block, first: Any, second: Any) -> Floats:
    """How much less the columns `first` lose than `second`. A gap is the worst for those, and the best for these."""
    theirs = block.losses[:, second] - (0 if block.gaps is None else block.gaps[:, second])
    return np.where(np.equal(first, second), 0, np.maximum(theirs, 0) - block.losses[:, first])


def histogram_of(leads: Floats) -> Histogram:
    """Leads from 1 to -1, as losses from 0 to 1."""
    return Histogram.of((1 - leads) / 2)


@dataclass(frozen=True, eq=False)
class Lead:
    """The lead of a table's columns `first` over its columns `second`.

    Attributes
    ----------
    sizes : the number of units in each slice.
    totals : by the names that `_terms` gives, a total for each slice.
    single : whether each side is one candidate, and not a random pick.
    histograms : for two candidates with graded results, each slice's `histogram_of` the leads.
    code : the table's slice that this is about, if it is about one alone.
    """

    table: LossTable
    first: Any
    second: Any
    single: bool
    sizes: Indices
    totals: Mapping[str, Floats]
    histograms: Sequence[Histogram]
    code: int | None = None

    def part(self, code: int) -> "Lead":
        totals = {name: total[[code]] for name, total in self.totals.items()}
        return replace(self, sizes=self.sizes[[code]], totals=totals, histograms=[self.histograms[code]], code=code)

    def pooled(self) -> "Lead":
        totals = {name: total.sum(keepdims=True) for name, total in self.totals.items()}
        histograms = [sum(self.histograms, EMPTY)]
        return replace(self, sizes=self.sizes.sum(keepdims=True), totals=totals, histograms=histograms)

    def each(self) -> list[Floats]:
        """Every unit's lead, block by block, from another pass over the table."""
        blocks = self.table.blocks()
        if self.code is not None:
            blocks = (block.part(block.slices == self.code) for block in blocks)
        return [leads(block, self.first, self.second)[:, 0] for block in blocks]

    @property
    def net(self) -> Floats:
        """The mean lead in each slice."""
        return (self.totals["gain"] - self.totals["harm"]) / self.sizes

    @property
    def observed(self) -> float:
        """The mean lead, with equal weight on each slice."""
        return float(self.net.mean())

    @property
    def own_loss(self) -> float:
        """This side's mean loss, with equal weight on each slice."""
        return float((self.totals["own_loss"] / self.sizes).mean())


def measure(table: LossTable, challenger: int | Floats, baseline: int) -> Lead:
    """The lead of a candidate, or of a random pick with these weights."""
    if table.counts is not None:
        raise InputError("A baseline needs a metric that is a mean over the same examples for every candidate.")
    single = np.ndim(challenger) == 0
    columns = np.atleast_1d(challenger) if single else np.flatnonzero(challenger)
    weights = np.ones(1) if single else np.asarray(challenger)[columns]
    first, second = columns, [baseline]

    n_slices = max(table.slice_codes.values(), default=0) + 1
    sizes = np.zeros(n_slices, np.intp)
    totals: dict[str, Any] = {}
    histograms = [EMPTY] * n_slices
    for block in table.blocks():
        lead = leads(block, first, second)
        codes = np.zeros(len(lead), np.intp) if block.slices is None else block.slices
        sizes += np.bincount(codes, minlength=n_slices)
        for name, term in _terms(block, lead, first, second).items():
            totals[name] = totals.get(name, 0.0) + np.bincount(codes, term @ weights, n_slices)
        if single and not table.binary:
            for code, part in Block(lead, slices=codes).by_slice():
                histograms[code] += histogram_of(part.losses[:, 0])
    return Lead(table, first, second, single, sizes, totals, histograms)


def _terms(block: Block, lead: Floats, first: Any, second: Any) -> dict[str, Any]:
    """What is summed over the units. "unknown" marks those on which the gaps leave open which side did better."""
    gain, harm = np.maximum(lead, 0), np.maximum(-lead, 0)
    at_best = lead if block.gaps is None else -leads(block, second, first)
    return {
        "gain": gain,
        "harm": harm,
        "gain_squares": gain**2,
        "harm_squares": harm**2,
        "wins": gain > NOISE,
        "losses": harm > NOISE,
        "unknown": (lead <= NOISE) & (at_best >= -NOISE) & (at_best - lead > NOISE),
        "own_loss": np.broadcast_to(block.losses[:, first], lead.shape),
    }


def limit_on(lead: Lead, terms: Terms) -> Derivation:
    """The limit on minus the lead, with equal weight on each of its slices."""
    rule, inputs = _rule_and_inputs(lead, terms)
    measured = Measurement(int(lead.sizes.sum()), -lead.observed, terms.price, further=inputs)
    return Derivation.of(Limit(measured, terms.event, rule))


def _rule_and_inputs(lead: Lead, terms: Terms) -> tuple[str, dict[str, Any]]:
    """The rule depends on the kind of results and on their number, never on who won."""
    sums = {name: lead.totals[name] for name in _BET_SUMS} | {"sizes": lead.sizes}
    if terms.anytime:
        return "betting_excess_anytime", sums
    if not lead.single:
        return "betting_excess", sums
    if len(lead.sizes) > 1:
        if _bets_suit(lead.sizes, terms):
            return "betting_excess", sums
        return "stratified_excess", {"empirical_losses": np.clip((1 - lead.net) / 2, 0, 1), "sizes": lead.sizes}
    if lead.table.binary:
        return "exact_excess", {name: round(lead.totals[name][0]) for name in ("gain", "harm")}
    if terms.call.recipe.dirichlet:
        (histogram,) = lead.histograms
        return "dirichlet_excess", histogram.inputs | {"empirical_loss": histogram.mean}
    if lead.table.n > _MOST_BET_ON:
        return "betting_excess", sums
    halves = (1 - np.concatenate(lead.each())) / 2
    return "localised_excess", own_bets([halves], terms.delta, 0.0 - terms.price, terms.seed)


def _bets_suit(sizes: Indices, terms: Terms) -> bool:
    """The bets adapt to the variance, but one tiny stratum caps all stakes. Try both on results that are made up."""
    made_up = dict.fromkeys(_BET_SUMS, sizes / 10) | {"sizes": sizes, "empirical_losses": np.full(len(sizes), 0.5)}
    trial = Measurement(0, 0, terms.price, further=made_up)
    return bool(trial.bound("betting_excess", terms.delta) < trial.bound("stratified_excess", terms.delta))


def gains_and_harms(table: LossTable, references: list[int], *, for_references: bool) -> tuple[Floats, Floats]:
    """A row for each reference r, with each candidate's sums of max(loss_r - loss, 0) and max(loss - loss_r, 0).

    Gaps count against the side that a claim is to be made for, and in favour of the other.
    """
    gain, harm = np.zeros((2, len(references), len(table.names)))
    for block in table.blocks():
        best = block.losses if block.gaps is None else np.maximum(block.losses - block.gaps, 0)
        losses, theirs = (best, block.losses) if for_references else (block.losses, best)
        theirs = theirs[:, list(references)].T
        if table.binary:
            gain += theirs @ (1 - losses)
            harm += (1 - theirs) @ losses
            continue
        for row, reference in enumerate(theirs):
            gain[row] += np.maximum(reference[:, None] - losses, 0).sum(axis=0)
            harm[row] += np.maximum(losses - reference[:, None], 0).sum(axis=0)
    itself = np.arange(len(references)), list(references)
    gain[itself] = harm[itself] = 0
    return gain, harm
