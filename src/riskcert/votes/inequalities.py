"""The bounds on a vote as lists of limits, which both the search for weights and the certificate take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import rel_entr

from riskcert.certificate import Call, Certificate, Finding, Limit, Measurement, wording
from riskcert.certificate.facts import Payment
from riskcert.certificate.rules import all_rules
from riskcert.checks import Floats, one_of
from riskcert.errors import InputError
from riskcert.votes.ballots import Ballots
from riskcert.votes.committees import log_mass

THE_VOTE, SINGLES, PAIRS = "the vote", "single voters", "pairs of voters"
# The events that each inequality rests on, with their parts of delta.
EVENTS = {
    "occam": {THE_VOTE: 0.9, SINGLES: 0.1},
    "first_order": {SINGLES: 1.0},
    "tandem": {PAIRS: 1.0},
    **{name: {SINGLES: 0.5, PAIRS: 0.5} for name in ("c_bound", "cctnd", "combined")},
}


def share_out(call: Call, inequality: str, *, common_rows: bool) -> str:
    """Pays for the inequality's events, and returns its name with "auto" resolved."""
    if one_of("inequality", inequality, ("auto", *EVENTS)) == "auto":
        inequality = "occam" if common_rows else "combined"
    if inequality == "occam" and not common_rows:
        raise InputError(
            "inequality='occam' scores the vote itself, so it needs rows that no voter trained on. "
            "Use validation='holdout', or inequality='auto'."
        )
    for event, fraction in EVENTS[inequality].items():
        call.share(event, fraction)
    return inequality


@dataclass(frozen=True)
class VoteBound:
    """One inequality, for these ballots and this prior over voters.

    Without `committees`, "occam" stakes all of its prior mass on the vote with the prior's own weights.
    """

    inequality: str
    ballots: Ballots
    prior: Floats
    committees: bool = False

    @property
    def pair_losses(self) -> Floats:
        if self.inequality == "combined":
            return self.ballots.plurality
        return self.ballots.disagreement if self.inequality == "c_bound" else self.ballots.tandem

    def findings(
        self, weights: Floats, subject: str, payment: Payment, assumptions: Sequence[str], **evidence: Any
    ) -> list[Finding]:
        """That of the vote, and that of a voter drawn by weight, which the same events give."""
        loss, pair_loss, kl = self.sums(weights)
        vote, limits = self.measure_vote(weights), self.limits(loss, pair_loss, kl)
        of_vote, of_voter = limits, limits[:1]
        if self.inequality == "occam":
            histogram = self.ballots.vote_histogram(weights)
            of_vote = [Limit(vote if histogram is None else replace(vote, further=histogram.inputs), THE_VOTE)]
        if self.inequality == "tandem":
            of_voter.append(_combine("gibbs_from_tandem", tandem_loss="tandem loss"))
        finding = partial(
            Finding,
            kind="vote",
            payment=payment,
            assumptions=assumptions,
            grouped=self.ballots.grouped,
            n_candidates=len(weights),
            evidence={**evidence, "inequality": self.inequality, "weights": weights},
        )
        scale, voter = wording.ERROR_RATE, Measurement(vote.n, loss)
        return [
            finding("vote", subject, scale, of_vote, shown=vote),
            finding("random pick", "a voter drawn for each row", scale, of_voter, shown=voter),
        ]

    def measure_vote(self, weights: Floats) -> Measurement:
        """The vote as a single model."""
        alone = 0.0 if np.array_equal(weights, self.prior) else -math.inf
        price = -(log_mass(weights, self.prior) if self.committees and len(weights) > 1 else alone)
        return Measurement(
            self.ballots.n_units, self.ballots.vote_loss(weights), price, binary=not self.ballots.grouped
        )

    def sums(self, weights: Floats) -> tuple[float, float, float]:
        """The mean loss of single voters, that of pairs, and the KL."""
        weights = weights / weights.sum()
        pairs = weights @ self.pair_losses @ weights if PAIRS in EVENTS[self.inequality] else 0.0
        kl = rel_entr(weights, self.prior).sum()
        return min(float(weights @ self.ballots.losses), 1.0), min(float(pairs), 1.0), max(float(kl), 0.0)

    def limits(self, loss: Any, pair_loss: Any, kl: Any) -> list[Limit]:
        """From the voters' own errors to a bound on their vote."""
        singles = Measurement(self.ballots.n, loss, kl)
        gibbs = Limit(singles, SINGLES, "pac_bayes_kl", "Gibbs loss")
        if PAIRS not in EVENTS[self.inequality]:
            return [gibbs, _combine("vote_first_order", gibbs_loss=gibbs.name)]

        # Two independent draws of a voter have twice the KL of one.
        pairs = Measurement(self.ballots.n_pairs, pair_loss, 2 * kl)
        if self.inequality == "c_bound":
            apart = Limit(pairs, PAIRS, "pac_bayes_kl_lower", "disagreement")
            return [gibbs, apart, _combine("vote_c_bound", gibbs_loss=gibbs.name, disagreement=apart.name)]
        if self.inequality == "combined":
            return [
                gibbs,
                Limit(pairs, PAIRS, "pac_bayes_kl", "plurality loss"),
                _combine("vote_first_order", "first order", gibbs_loss=gibbs.name),
                _combine("vote_plurality", "second order", plurality_loss="plurality loss"),
                _combine("minimum", first="first order", second="second order"),
            ]
        tandem = Limit(pairs, PAIRS, "pac_bayes_kl", "tandem loss")
        if self.inequality == "tandem":
            return [tandem, _combine("vote_tandem", tandem_loss=tandem.name)]
        least = Limit(singles, SINGLES, "pac_bayes_kl_lower", "least Gibbs loss")
        cctnd = _combine("vote_cctnd", tandem_loss=tandem.name, gibbs_loss=gibbs.name, gibbs_loss_lower=least.name)
        return [gibbs, least, tandem, cctnd]


def _combine(rule: str, name: str = "bound", **earlier: str) -> Limit:
    return Limit(earlier, rule=rule, name=name)


def last_limit(limits: Sequence[Limit], delta: float) -> Any:
    """The last one's value if every event gets `delta`, for searching. The measurements may hold arrays."""
    values: dict[str, Any] = {}
    for limit in limits:
        assert limit.rule is not None
        if isinstance(limit.of, Measurement):
            values[limit.name] = limit.of.bound(limit.rule, delta)
        else:
            values[limit.name] = all_rules()[limit.rule].function(**{k: values[v] for k, v in limit.of.items()})
    return np.asarray(values[limits[-1].name])


def looser_note(certificates: Sequence[Certificate]) -> tuple[str, ...]:
    """Tell a reader why a bound is far above the observed error, where that is the inequality's doing."""
    if certificates[0].evidence["inequality"] == "occam":
        return ()
    return (
        "This bound reasons from the voters' own errors, so it stays well above the vote's. "
        "Scoring the vote itself on rows that no voter saw (inequality 'occam') is usually far tighter.",
    )
