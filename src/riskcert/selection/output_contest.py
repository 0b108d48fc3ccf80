"""Candidates whose outputs are at hand, so that any score can judge them, at a threshold or as they are."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Limit, Measurement
from riskcert.checks import Floats, Indices
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.posteriors import FiniteClass, minimise, objective
from riskcert.scores import Derivation, Rows, Score, Terms, gaps
from riskcert.scores.score import Output
from riskcert.scores.thresholds import Region, Threshold, limit_rule
from riskcert.scores.units import Labels, Mask
from riskcert.selection.contest import Contest, Request
from riskcert.selection.parts import Part, Slice
from riskcert.selection.picks import Pick
from riskcert.selection.shares import RANDOM_EVENT, SINGLE_EVENT

_NEGLIGIBLE_WEIGHT = 1e-6  # such a model is dropped from the random pick, before its loss and KL are computed
_GAP = 1e-4  # how far the random pick's bound may lie above the best possible


@dataclass(frozen=True, eq=False)
class Entrant:
    """One candidate on some rows of a table. Neither it nor its prior mass has been affected by those rows.

    Attributes
    ----------
    subject : its name in a sentence.
    places, truth, groups : where its rows stand in the table, their true values, and their groups.
    output : gives its output of some kind for those rows.
    missing : the rows for which it gave nothing.
    evidence : what its certificates record about it.
    threshold : that of a model that is deployed already. The rows must lead to it again.
    """

    subject: str
    log_prior: float
    places: Indices
    truth: Labels
    groups: Indices | None
    output: Callable[[Output], NDArray[Any]]
    missing: Mask | None = None
    evidence: Mapping[str, Any] = field(default_factory=dict)
    threshold: float | None = None

    def rows(self, needs: Output) -> Rows:
        return Rows(self.truth, self.output(needs), self.groups, self.missing)

    def members(self, where: Slice | None) -> Mask:
        """Which of its rows are in a slice."""
        if where is None or where.members is None:
            return np.ones(len(self.places), bool)
        return where.members[self.places]


class OutputContest(Contest):
    """An entrant is None if the candidate failed. It then keeps its prior mass, and cannot be picked.

    A recorded `beta` takes the place of the search for the Gibbs posterior.
    """

    # A candidate far behind cannot have the best bound, and some bounds take a while.
    most_bounded: int | None = 32

    def __init__(
        self, request: Request, names: Sequence[Any], entrants: Sequence[Entrant | None], beta: float | None = None
    ) -> None:
        super().__init__(request, names)
        self.entrants, self.criteria, self._beta = entrants, request.criteria, beta
        self._headlines: dict[int, Derivation | None] = {}

    @property
    def random_share(self) -> float:
        """Only a plain mean over all rows is, for a random pick, the mean of its candidates' own."""
        is_contested = len(self.names) > 1 and self.criteria.score.is_plain_mean
        return 1 - self.call.recipe.single_share if is_contested else 0.0

    def log_prior(self) -> Floats:
        return np.array([-np.inf if each is None else each.log_prior for each in self.entrants])

    def subject(self, position: int) -> str:
        return self.entrant(position).subject

    def entrant(self, position: int) -> Entrant:
        entrant = self.entrants[position]
        assert entrant is not None
        return entrant

    def evidence(self, position: int) -> Mapping[str, Any]:
        threshold = self.thresholds.get(position)
        own = self.entrant(position).evidence
        return own if threshold is None else {**own, "threshold": threshold.value}

    def rows(self, position: int, score: Score) -> Rows:
        """A candidate's rows as a score sees them: with its threshold applied, if it has one."""
        entrant, limit = self.entrant(position), self.criteria.limit
        if limit is None or score.needs != "predictions":
            return entrant.rows(score.needs)
        return limit.applied(self.thresholds[position], entrant.rows("scores"))

    @cached_property
    def deployable(self) -> list[int]:
        """The candidates that have outputs, and a threshold if one is needed."""
        present = [position for position, entrant in enumerate(self.entrants) if entrant is not None]
        if self.criteria.limit is None:
            return present
        if not self.thresholds:
            raise self._no_threshold(max(present, key=lambda position: self.entrant(position).log_prior))
        return list(self.thresholds)

    @cached_property
    def thresholds(self) -> dict[int, Threshold]:
        """For each candidate that can be shown to meet the limit, its threshold."""
        if self.criteria.limit is None:
            return {}
        found = {position: self._threshold(each) for position, each in enumerate(self.entrants) if each is not None}
        return {position: threshold for position, threshold in found.items() if threshold is not None}

    def _threshold(self, entrant: Entrant) -> Threshold | None:
        assert self.criteria.limit is not None
        if entrant.log_prior == -np.inf:
            return None
        found = self.criteria.limit.threshold(entrant.rows("scores"), self._regions(entrant), 0.0 - entrant.log_prior)
        if entrant.threshold is None:
            return found if found is not None and found.is_finite else None
        # Another batch, or another machine, may round the model's scores differently.
        if found is None or not math.isclose(found.value, entrant.threshold, rel_tol=2e-4, abs_tol=2e-6):
            raise InputError("These rows give another threshold than the model's.")
        return replace(found, value=entrant.threshold)

    def _regions(self, entrant: Entrant) -> list[Region]:
        parts = self.request.limited_parts
        return [Region(entrant.members(part.slice), self.call.shares[part.event], part.name) for part in parts]

    def _no_threshold(self, position: int, whose: str = "") -> InputError:
        entrant, limit = self.entrant(position), self.criteria.limit
        assert limit is not None
        if entrant.log_prior == -np.inf:
            return InputError(
                f"The prior gives {self.names[position]} no weight, so it can have no threshold. Give some."
            )
        return limit.unreachable(entrant.rows("scores"), self._regions(entrant), 0.0 - entrant.log_prior, whose)

    def _threshold_price(self, position: int, score: Score) -> tuple[Mask, float]:
        """The rows that a claim must set aside for this candidate's threshold, and what that adds to its price."""
        entrant, limit = self.entrant(position), self.criteria.limit
        if limit is None:
            return np.zeros(len(entrant.places), bool), 0.0
        return limit.price(self.thresholds[position], score, entrant.rows("scores"))

    def _observed_by(self, score: Score) -> Floats:
        observed = np.full(len(self.names), np.nan)
        observed[self.deployable] = [score.observed(self.rows(position, score)) for position in self.deployable]
        return observed

    @cached_property
    def observed(self) -> Floats:
        return self._observed_by(self.criteria.score)

    def merits(self) -> Floats:
        return self._observed_by(self.criteria.ranking) if self.criteria.headline_is_limited else self.bounds()

    def bounds(self) -> Floats:
        for position in self.deployable:
            self._headline(position)
        return self.known_bounds()

    def known_bounds(self) -> Floats:
        """The bounds that have been worked out so far, and NaN for the others."""
        bounds = np.full(len(self.names), np.nan)
        for position, derivation in self._headlines.items():
            if derivation is not None:
                bounds[position] = derivation.bound(self.call)
        return bounds

    def _figures(self, pick: Pick) -> tuple[Floats, Floats | None]:
        observed = self.observed.copy()
        for position, derivation in self._headlines.items():
            # A claim leaves out the row that set the threshold, so its observed figure can differ a little.
            observed[position] = np.nan if derivation is None else derivation.shown.loss
        return observed, self.known_bounds()

    def _headline(self, position: int) -> Derivation | None:
        if position not in self._headlines:
            if self.criteria.headline_is_limited:
                self._headlines[position] = self._limited(position, 0, self.criteria.score)
            else:
                self._headlines[position] = self._limit(position, Part(self.criteria.score, event=SINGLE_EVENT))
        return self._headlines[position]

    def _limit(self, position: int, part: Part) -> Derivation | None:
        entrant = self.entrant(position)
        left_out, for_threshold = self._threshold_price(position, part.score)
        rows = self.rows(position, part.score).only(entrant.members(part.slice) & ~left_out)
        return part.score.limit(rows, self.request.terms(part.event, for_threshold - entrant.log_prior))

    def _limited(self, position: int, number: int, score: Score) -> Derivation:
        """The limit on one of the limited parts. It rests on the errors that were allowed, and shows those seen."""
        part, allowed = self.request.limited_parts[number], self.thresholds[position].limits[number]
        rows = self.rows(position, score).only(self.entrant(position).members(part.slice))
        limit = Limit(allowed, part.event, limit_rule(grouped=rows.groups is not None))
        return Derivation([limit], replace(allowed, loss=score.observed(rows)))

    def picks(self, named: int | None) -> list[Pick]:
        position = self._best() if named is None else named
        if position not in self.deployable:
            raise self._no_threshold(position, f" for {self.names[position]}")
        derivation = self._headline(position)
        if derivation is None:
            who = "no candidate predicts" if named is None else "the pick never predicts"
            raise InputError(
                f"The {self.criteria.score.scale.name} is undefined on the {len(self.entrant(position).places):,} "
                f"certifying rows: they lack a class that it needs, or {who} the positive class. Give more such rows, "
                f"or choose a threshold with {spelled('min_precision')} or {spelled('max_miss_rate')}."
            )
        single = Pick.of(position, derivation, len(self.names))
        return [single] if self.pick_events.random is None else [single, self._random_pick()]

    def _best(self) -> int:
        deployable = np.array(self.deployable)
        if self.criteria.headline_is_limited or self.pick_events.random or self.most_bounded is None:
            merits = self.merits()
        else:
            n_rows = len(self.entrant(deployable[0]).places)
            hopes = (self.observed + np.sqrt(-self.log_prior() / n_rows))[deployable]
            for position in deployable[np.argsort(hopes, kind="stable")[: self.most_bounded]].tolist():
                self._headline(position)
            merits = self.known_bounds()
        # NaN sorts last.
        return int(deployable[np.lexsort((self.observed[deployable], merits[deployable]))[0]])

    def _random_pick(self) -> Pick:
        """Each candidate enters at its own price, which includes its threshold's, and with the least n of any."""
        losses, log_masses, sizes = np.ones(len(self.names)), np.full(len(self.names), -np.inf), []
        for position in self.deployable:
            derivation = self._headline(position)
            if derivation is not None:
                losses[position], log_masses[position] = derivation.shown.loss, -derivation.shown.divergence
                sizes.append(derivation.shown.n)
        # The variance-sensitive rules need the same rows for every candidate.
        rule = (
            self.call.default_rule("random pick")
            if self.settings.needs_moments
            else self.settings.random_rule(self.call)
        )
        curve = FiniteClass(losses, log_masses)
        weights, detail = self.posterior(curve, rule, min(sizes))
        loss, kl = curve.measure(weights)
        return Pick(
            None, Measurement(min(sizes), loss, max(kl, 0.0)), rule, partial(np.copy, weights), detail, RANDOM_EVENT
        )

    def posterior(self, curve: FiniteClass, rule: str, n: int) -> tuple[Floats, dict[str, Any]]:
        """The random pick's weights, and what fixes them."""
        beta = self._beta
        if beta is None:
            beta = minimise(curve, objective(rule, n, self.call.shares[RANDOM_EVENT]), gap=_GAP).point.beta
        weights = curve.weights(beta)
        weights[weights < _NEGLIGIBLE_WEIGHT * weights.max()] = 0
        return weights / weights.sum(), {"beta": beta}

    def headline(self, pick: Pick) -> Derivation:
        derivation = Derivation.of(pick.limit) if pick.position is None else self._headline(pick.position)
        assert derivation is not None
        return derivation

    def on_part(self, pick: Pick, part: Part) -> Derivation | None:
        assert pick.position is not None
        return self._limit(pick.position, part)

    def on_limited_parts(self, pick: Pick) -> list[tuple[Part, Derivation]]:
        assert pick.position is not None
        parts = enumerate(self.request.limited_parts)
        return [(part, self._limited(pick.position, number, part.score)) for number, part in parts]

    def gap(self, ahead: int | Floats, behind: int, terms: Terms, where: Slice | None = None) -> Derivation | None:
        score, kept = self.criteria.score, self.entrant(behind).members(where)
        if self.criteria.limit is not None:
            return self._gap_at_thresholds(int(ahead), behind, terms, kept)
        return score.gap(self.rows(int(ahead), score).only(kept), self.rows(behind, score).only(kept), terms)

    def pair_losses(self, ahead: int, behind: int, where: Slice | None = None) -> Floats:
        score = self.criteria.score
        own, other = self._pair(ahead, behind, where)
        return np.array([score.observed(own), score.observed_at_best(other)])

    def lead(self, ahead: int, behind: int, where: Slice | None = None) -> gaps.Lead | None:
        score = self.criteria.score
        if "same units" not in score.abilities or self.criteria.limit is not None:
            return None
        table = score.loss_table(self._pair(ahead, behind, where))
        return None if table is None else gaps.measure(table, 0, 1).pooled()

    def _pair(self, ahead: int, behind: int, where: Slice | None) -> list[Rows]:
        kept = self.entrant(behind).members(where)
        return [self.rows(position, self.criteria.score).only(kept) for position in (ahead, behind)]

    def _gap_at_thresholds(self, challenger: int, baseline: int, terms: Terms, kept: Mask) -> Derivation | None:
        """The claim depends on two thresholds. So it pays for both, and sets the rows of both aside."""
        limit, score = self.criteria.limit, self.criteria.score
        assert limit is not None
        thresholds = self.thresholds[challenger], self._baseline_threshold(baseline, challenger)
        sides = []
        for position, threshold in zip((challenger, baseline), thresholds, strict=True):
            scored = self.entrant(position).rows("scores")
            left_out, for_threshold = limit.price(threshold, score, scored)
            kept = kept & ~left_out
            terms = replace(terms, price=terms.price + for_threshold)
            sides.append(limit.applied(threshold, scored))
        derivation = score.gap(sides[0].only(kept), sides[1].only(kept), terms)
        return derivation and replace(derivation, evidence={"baseline_threshold": thresholds[1].value})

    def _baseline_threshold(self, baseline: int, challenger: int) -> Threshold:
        """It is set on the challenger's terms. A smaller prior mass, or gaps, would handicap it."""
        entrant, limit = self.entrant(baseline), self.criteria.limit
        assert limit is not None
        if entrant.missing is not None:
            raise InputError(
                f"The baseline, {self.names[baseline]}, has gaps. They would spoil its threshold, and so flatter its "
                f"challengers. Fill them in, or leave out {spelled('baseline')}."
            )
        arguments = entrant.rows("scores"), self._regions(entrant), 0.0 - self.entrant(challenger).log_prior
        found = limit.threshold(*arguments)
        if found is None or not found.is_finite:
            raise limit.unreachable(*arguments, f" for the baseline, {self.names[baseline]},")
        return found

    def rows_of_all(self, part: Part) -> list[Rows | None]:
        """Each candidate's rows in a part, without any threshold; None for one that failed."""
        needs = part.score.needs
        return [None if each is None else each.rows(needs).only(each.members(part.slice)) for each in self.entrants]

    def loss_table(self, strata: Labels | None = None) -> LossTable:
        score = self.criteria.score
        table = score.loss_table(self.rows_of_all(Part(score)), strata)
        if table is None:
            raise InputError(f"The {score.scale.name} is undefined: no row is of the class that it needs. Give some.")
        return replace(table, names=self.names)
