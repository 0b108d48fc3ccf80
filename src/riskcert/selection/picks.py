"""Finding the predictors with the best bounds: one candidate, one draw, a Gibbs posterior or a slab."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from riskcert import bounds
from riskcert.certificate import Call, Limit, Measurement
from riskcert.checks import Floats
from riskcert.data.seeds import Seed, stream
from riskcert.posteriors import FiniteClass, Slabs, bin_of, minimise, objective
from riskcert.scores import Derivation
from riskcert.scores.terms import DIRICHLET
from riskcert.selection.candidates import FEW, ScoredCandidates
from riskcert.selection.localising import LocalisedBound, LocalisedPrior, can_draw, gibbs_draw
from riskcert.selection.settings import VARIANCE_RULES, Settings
from riskcert.selection.shares import SINGLE_EVENT


@dataclass(frozen=True)
class Pick:
    """A predictor, with the measurement, the rule and the event that certify it.

    Attributes
    ----------
    position : the candidate, or None for a random pick.
    detail : what fixes it, given the data and the prior: beta, the slab's bin, or the pool that it was drawn from.
    localised : if given, it certifies the pick. `measured` and `rule` then serve further claims, under the plain prior.
    rivals : the event on which the other candidates' localised bounds hold too.
    """

    position: int | None
    measured: Measurement
    rule: str
    weigh: Callable[[], Floats]
    detail: dict[str, Any] = field(default_factory=dict)
    event: str = SINGLE_EVENT
    localised: LocalisedBound | None = None
    rivals: LocalisedPrior | None = None

    @classmethod
    def of(cls, position: int, derivation: Derivation, n_candidates: int) -> "Pick":
        """One candidate, whose limit a score has derived."""
        return cls(
            position, derivation.shown, derivation.limits[0].rule or "", partial(_point_mass, position, n_candidates)
        )

    @cached_property
    def weights(self) -> Floats:
        weights = self.weigh()
        weights.flags.writeable = False
        return weights

    @property
    def limit(self) -> Limit:
        return self.localised.limit(self.event) if self.localised else Limit(self.measured, self.event, self.rule)

    def take(self, column: Floats) -> float:
        """The predictor's value in a column that has an entry for each candidate."""
        if self.position is not None:
            return float(column[self.position])
        return float(np.clip(self.weights @ column, column.min(), column.max()))

    def on(self, n: int, sums: Floats, *, binary: bool, moments: Mapping[str, Floats] | None = None) -> Measurement:
        """The same predictor, at the same price, on other losses of the candidates: a slice's, say."""
        further = {name: self.take(column) for name, column in (moments or {}).items()}
        loss = min(max(self.take(sums) / n, 0.0), 1.0)
        return Measurement(n, loss, self.measured.divergence, binary=binary, further=further)


def single_pick(
    candidates: ScoredCandidates, settings: Settings, call: Call, event: str, rule: str, named: int | None
) -> Pick:
    """The candidate that is `named`; or else the one with the best bound, or one that is drawn from among the best."""
    table, delta, seed = candidates.table, call.shares[event], settings.seed_in(call)
    localises = _localises(candidates, settings, call)
    # These ways of picking go by the candidates' sums alone.
    rule_on_sums = settings.named_rule or call.default_rule(binary=table.binary)
    if settings.method == "draw" and localises:
        drawn = gibbs_draw(table, candidates.log_prior(), delta, call.delta, seed)
        pick = _with_localised(named_pick(candidates, rule_on_sums, drawn.position), drawn)
    elif settings.method == "draw":
        pick = drawn_pick(candidates, rule_on_sums, delta, seed)
    elif localises:
        position = best_position(candidates, rule_on_sums, delta) if named is None else named
        rivals = LocalisedPrior(table, candidates.log_prior(), delta, call.delta, seed, position)
        pick = replace(
            _with_localised(named_pick(candidates, rule_on_sums, position), rivals.bound(position)), rivals=rivals
        )
    else:
        prepare_bounds(candidates, rule, delta)
        pick = named_pick(candidates, rule, best_position(candidates, rule, delta) if named is None else named)
    return replace(pick, event=event)


def random_pick(candidates: ScoredCandidates, settings: Settings, call: Call, event: str, beta: float | None) -> Pick:
    """The slab or the Gibbs posterior with the best bound. A recorded `beta` takes the place of the search for it."""
    rule, delta = settings.random_rule(call), call.shares[event]
    if settings.method == "slab":
        return replace(slab_pick(candidates, rule, delta), event=event)
    return replace(gibbs_pick(candidates, rule, delta, beta), event=event)


def _localises(candidates: ScoredCandidates, settings: Settings, call: Call) -> bool:
    """Whether a localised prior applies. The options and the kind of table settle it, and never who did well."""
    table = candidates.table
    if not call.recipe.localise or settings.inequality or settings.anytime or settings.by_cost or settings.macro:
        return False
    if not table.has_blocks or table.counts is not None or not candidates.are_all:
        return False
    if table.binary and len(table.names) == 1:
        return False  # Nothing beats the exact tail of a lone candidate.
    if not table.binary and call.recipe.dirichlet and len(table.names) <= FEW:
        return False
    return settings.method == "auto" or (settings.method == "draw" and can_draw(table))


def _with_localised(pick: Pick, bound: LocalisedBound) -> Pick:
    return replace(pick, detail={"paid_for": bound.paid_for}, localised=bound)


def prepare_bounds(candidates: ScoredCandidates, rule: str, delta: float, mark: float | None = None) -> None:
    """Read what `candidate_bounds` can use besides the sums. A `mark` is a loss that the bounds are to get under."""
    if rule == DIRICHLET and not candidates.table.binary:
        candidates.look_closely(delta, mark)


def candidate_bounds(candidates: ScoredCandidates, rule: str, delta: float, which: Any = slice(None)) -> Floats:
    """Each candidate's own bound. They all hold together."""
    if rule == DIRICHLET and not candidates.table.binary:
        return candidates.dirichlet_bounds(delta)[which]
    if rule == DIRICHLET:
        rule = "occam_binomial"  # It is the same number, and is worked out for many candidates at once.
    each = candidates.measure(which)
    if rule == "occam_binomial" and candidates.prior.stated is None and candidates.table.counts is None:
        losses, of_candidate = np.unique(each.loss, return_inverse=True)
        return replace(each, loss=losses, divergence=each.divergence[0]).bound(rule, delta)[of_candidate]
    return each.bound(rule, delta)


def named_pick(candidates: ScoredCandidates, rule: str, position: int) -> Pick:
    return Pick(
        position, candidates.measure_for(rule, position), rule, partial(_point_mass, position, len(candidates.names))
    )


def best_position(candidates: ScoredCandidates, rule: str, delta: float) -> int:
    # A steadier candidate can have the better bound despite a worse mean.
    steadiness_counts = rule in VARIANCE_RULES.values() or (rule == DIRICHLET and not candidates.table.binary)
    shortlist = np.argsort(candidates.table.sums, kind="stable") if steadiness_counts else candidates.leaders
    shortlist = shortlist[candidates.log_prior(shortlist) > -np.inf]
    return int(shortlist[np.argmin(candidate_bounds(candidates, rule, delta, shortlist))])


def drawn_pick(candidates: ScoredCandidates, rule: str, delta: float, seed: Seed) -> Pick:
    """One uniform draw from the pool of 1, 2, 4, ... candidates whose worst member has the least bound."""
    each, sums, tried = candidates.measure(), candidates.table.sums, candidates.prior.size
    ranking_rule = rule if rule in VARIANCE_RULES.values() else "occam_kl"

    def pool_of(size: int) -> Any:
        divergence = np.maximum(each.divergence - bounds.pool_bonus(pool_size=size, n_candidates=tried), 0)
        return np.lexsort((sums, replace(each, divergence=divergence).bound(ranking_rule, delta)))[:size]

    def member(position: int, size: int) -> Pick:
        pick = named_pick(candidates, f"drawn_{rule}", position)
        further = {**pick.measured.further, "pool_size": size, "n_candidates": tried}
        return replace(pick, measured=replace(pick.measured, further=further), detail={"pool_size": size})

    def worst_bound(pool: Any) -> float:
        last = member(int(pool[-1]), len(pool))
        return last.measured.bound(last.rule, delta)

    by_loss = np.argsort(sums, kind="stable") if candidates.prior.stated is None and ranking_rule != rule else None
    sizes = [2**j for j in range(1, len(sums).bit_length())]
    pools: Any = (
        [best_position(candidates, rule, delta)],
        *(pool_of(k) if by_loss is None else by_loss[:k] for k in sizes),
    )
    pool = min(pools, key=worst_bound)
    # Raw bits stay the same in later NumPy releases, and a power of two divides their range evenly.
    bits = stream(seed.for_sums(sums, candidates.table.n), "draw").bit_generator.random_raw()
    return member(int(pool[bits % len(pool)]), len(pool))


def gibbs_pick(candidates: ScoredCandidates, rule: str, delta: float, beta: float | None = None) -> Pick:
    """The Gibbs posterior with the least bound, or that at `beta`."""
    if beta is not None:
        return _weighted_pick(candidates, rule, partial(FiniteClass.weights, beta=beta), {"beta": beta})
    if rule not in VARIANCE_RULES.values():
        best = minimise(candidates.pooled, objective(rule, candidates.n, delta))
        return gibbs_pick(candidates, rule, delta, best.point.beta)
    # These bounds depend on more than the loss and KL, so the optimiser's proof does not apply; any beta is valid.
    betas = [0.0, *np.geomspace(1, 1000 * candidates.n, 80).tolist()]
    picks = (gibbs_pick(candidates, rule, delta, each) for each in betas)
    return min(picks, key=lambda pick: pick.measured.bound(rule, delta))


def slab_pick(candidates: ScoredCandidates, rule: str, delta: float) -> Pick:
    chosen = Slabs.of(candidates.pooled, candidates.n).best(rule, delta)
    return _weighted_pick(candidates, rule, partial(_slab, chosen, candidates.n), {"bin": chosen})


def _weighted_pick(
    candidates: ScoredCandidates, rule: str, posterior: Callable[[FiniteClass], Floats], detail: dict[str, Any]
) -> Pick:
    # Pooled candidates share their level's weight in proportion to the prior, which leaves the loss and KL the same.
    loss, kl = candidates.pooled.measure(posterior(candidates.pooled))
    measured = Measurement(candidates.n, loss, max(kl, 0.0))
    pick = Pick(None, measured, rule, partial(_on_candidates, posterior, candidates), detail)
    if rule not in VARIANCE_RULES.values():
        return pick
    table = candidates.table
    return replace(pick, measured=pick.on(table.n, table.sums, binary=False, moments=candidates.moments))


# Module-level functions rather than closures, so that a choice can be pickled. Pickles name them.
def _point_mass(position: int, size: int) -> Floats:
    return (np.arange(size) == position).astype(np.float64)


def _slab(chosen: int, n: int, hypotheses: FiniteClass) -> Floats:
    return hypotheses.restricted(bin_of(hypotheses.losses, n) == chosen)


def _on_candidates(posterior: Callable[[FiniteClass], Floats], candidates: ScoredCandidates) -> Floats:
    return posterior(candidates.unpooled())
