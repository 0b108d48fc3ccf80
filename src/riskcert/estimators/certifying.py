"""From fitted models' outputs on unseen rows to a pick, a posterior and the findings about them.

Fitting and verifying both measure through `Certifier.findings`. docs/scores.md has the proofs.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context

from riskcert.certificate import Call, Certificate, Finding, Limit, Measurement
from riskcert.checks import Floats, Indices
from riskcert.errors import InputError, spelled
from riskcert.estimators.criteria import Criteria
from riskcert.estimators.decisions import ThresholdDecision
from riskcert.estimators.leaks import rowwise_output
from riskcert.estimators.rows import LabelledRows, class_codes, take
from riskcert.estimators.slices import Part, further_claims, plain_by
from riskcert.posteriors import FiniteClass, minimise, objective
from riskcert.selection import thresholds
from riskcert.selection.claims import RANDOM_PICK
from riskcert.selection.localising import LocalisedBound
from riskcert.selection.picks import RANDOM_EVENT, SINGLE_EVENT
from riskcert.selection.scores import (
    ALL_CLASSES_SEEN,
    Labels,
    Output,
    Score,
    Tally,
    clipping_note,
    measurement,
    rates_note,
    trivial_note,
)

_NEGLIGIBLE_WEIGHT = 1e-6  # such a model is dropped from the random pick, before its loss and KL are computed
_GAP = 1e-4  # how far the random pick's bound may lie above the best possible


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """A model with its outputs on `rows`. Neither the model nor its prior mass has been affected by those rows.

    Attributes
    ----------
    outputs : by kind. Further kinds are added when a claim needs them.
    evidence : what its certificates record about it.
    threshold : once it has one, `model` applies it.
    """

    model: Any
    log_prior: float
    rows: Indices
    outputs: dict[Output, NDArray[Any]]
    name: str = "the best model"
    evidence: Mapping[str, Any] = field(default_factory=dict)
    threshold: thresholds.Threshold | None = None


@dataclass(frozen=True, eq=False)
class Decision:
    """Which model is deployed, and which are drawn from. The arrays have an entry for each of `models`.

    Attributes
    ----------
    models : as they are to be deployed, with their thresholds.
    single, random : the first steps of the two picks' certificates. `random` is None if it is the single pick.
    observed, bounds : losses; NaN for a model that has no score, or cannot meet the limit.
    localised : what the single pick paid, under a localised prior.
    """

    models: list[ScoredModel]
    pick: int
    posterior: Floats
    single: Limit
    random: Limit | None
    observed: Floats
    bounds: Floats
    localised: LocalisedBound | None = None


class Certifier:
    """Measures models on a table. The headline, the limit and all further claims get equal failure probabilities.

    Parameters
    ----------
    naming_rows : rows that certify nothing, and so may say which slices there are; None if there are none.
    spare : how many more equal shares the caller needs.

    Attributes
    ----------
    fraction : one share, as a part of the call's failure probability. The headline's is set aside with the pick.
    """

    def __init__(
        self, criteria: Criteria, data: LabelledRows, call: Call, naming_rows: Indices | None = None, spare: int = 0
    ) -> None:
        self.criteria, self.data, self.call, self.grouped = criteria, data, call, data.groups is not None
        self.headline = Part(criteria.score, SINGLE_EVENT)
        self.limited, self.parts = further_claims(criteria, data, naming_rows)
        for_limit = criteria.limit.shares if criteria.limit else 0
        self.fraction = 1 / (1 + bool(self.parts) + for_limit + spare)
        for parts, shares in ((self.limited, for_limit), (self.parts, 1)):
            for part in parts:
                call.share(part.event, self.fraction * shares * part.fraction)

    def decide(
        self,
        models: Sequence[ScoredModel],
        random_share: float,
        *,
        pick: int | None = None,
        posterior: Floats | None = None,
    ) -> Decision:
        """Pick the model with the least bound, and the posterior with the least.

        Parameters
        ----------
        random_share : the random pick's part of the headline's share. With 0, it is the single pick.
        pick, posterior : if they are settled already, as when an earlier decision is measured again.
        """
        call, score = self.call, self.criteria.score
        call.share(SINGLE_EVENT, self.fraction * (1 - random_share))
        deployed = [self.with_threshold(model) for model in models]
        if not any(deployed):
            raise self._unreachable_limit(max(models, key=lambda model: model.log_prior))
        limits = [self._limit(model, self.headline) if model else None for model in deployed]
        figures = [(score.figure(measurement(x).loss), score.bound(x, call)) if x else (np.nan,) * 2 for x in limits]
        observed, bounds = np.array(figures).T
        merits = bounds
        if self.criteria.headline_is_limited:  # the limit gives every model about the same bound
            observed, merits = (self._observed(each, deployed) for each in (score, self.criteria.ranking))
        if pick is None:  # NaN sorts last
            pick = int(np.lexsort((observed, merits))[0])
        if (single := limits[pick]) is None:
            raise InputError(
                f"The {score.scale.name} is undefined on the {len(models[pick].rows):,} certifying rows: they lack a "
                "class that it needs, or no model predicts the positive class for any. Give more such rows, or choose "
                f"a threshold with {spelled('min_precision')} or {spelled('max_miss_rate')}."
            )
        random = None
        if random_share:
            delta, measured = call.share(RANDOM_EVENT, self.fraction * random_share), [x and x.of for x in limits]
            curve, n = _as_class(measured)
            if posterior is None:
                best = minimise(curve, objective(call.recipe.random_rule, n, delta), gap=_GAP)
                posterior = curve.weights(best.point.beta)
                posterior[posterior < _NEGLIGIBLE_WEIGHT * posterior.max()] = 0
                posterior /= posterior.sum()
            loss, kl = curve.measure(posterior)
            random = Limit(Measurement(n, loss, max(kl, 0.0)), RANDOM_EVENT)
        elif posterior is not None and posterior[pick] != 1:
            raise InputError("The random pick's weights are not those that were certified.")
        weights = posterior if random and posterior is not None else np.eye(1, len(models), pick)[0]
        models = [new or old for new, old in zip(deployed, models, strict=True)]
        return Decision(models, pick, weights, single, random, observed, bounds)

    def findings(self, decision: Decision, **common: Any) -> list[Finding]:
        """About the pick, the random pick, the limit, and each further claim with rows. `common` are in them all."""
        best, score = decision.models[decision.pick], self.criteria.score
        shared = Finding("single model", best.name, score.scale, [], grouped=self.grouped, **common)
        own = replace(shared, evidence={**shared.evidence, **best.evidence})
        if best.threshold:
            own = replace(own, evidence={**own.evidence, "threshold": best.model.threshold})
        single = score.finding(own, decision.single)
        if self.criteria.headline_is_limited:
            single = replace(single, shown=replace(single.measured, loss=decision.observed[decision.pick]))
        if best.threshold and (price := measurement(decision.single).divergence + best.log_prior) > 0:
            single = replace(single, evidence={**single.evidence, "threshold_nats": price})
        drawn = single
        if decision.random:
            weights = {"weights": decision.posterior[decision.posterior > 0]}
            drawn = score.finding(replace(shared, evidence={**shared.evidence, **weights}), decision.random)
        found = [single, replace(drawn, covers="random pick", subject=RANDOM_PICK)]
        for part, allowed in zip(self.limited, best.threshold.limits if best.threshold else (), strict=True):
            if part.event == decision.single.event and part.score.scale == score.scale:
                continue  # the headline says the same
            limit = Limit(allowed, part.event, thresholds.limit_rule(grouped=self.grouped))
            seen = replace(allowed, loss=part.score.observed(*self.sample(best, part)))
            found.append(replace(self._about(own, part, limit), shown=seen))
        return found + [self._about(own, part, x) for part in self.parts if (x := self._limit(best, part))]

    def notes(self, decision: Decision, certificates: Sequence[Certificate]) -> list[str]:
        """What to read beside the certificates. Its figures are observed ones."""
        best, criteria = decision.models[decision.pick], self.criteria
        y, output, groups = self.sample(best, self.headline)
        notes = [self._threshold_note(best)] if best.threshold else []
        if groups is None and not criteria.score.is_mean and (n := certificates[0].n_examples) < len(y):
            notes.append(f"This score is no mean over all {len(y):,} certifying rows: its margin rests on {n:,}.")
        # A limit makes a model do worse than a constant on purpose.
        bound = None if best.threshold else certificates[0].bound
        try:
            constant = trivial_note(criteria.score, y, groups, criteria.classes, bound)
            notes.append(constant + " That answer is not held to the limit." * bool(best.threshold))
        except (InputError, TypeError, ValueError):
            notes.append("The loss could not score a constant answer, so there is no trivial baseline.")
        if criteria.clipped_at is not None:
            notes.append(clipping_note(criteria.scoring, criteria.clipped_at, y, output))
        paid = {certificate.steps[0].event for certificate in certificates}
        for part in (part for part in self.parts if part.event not in paid):
            examples = f"examples {part.name}" if part.name else "examples"
            notes.append(
                f"The certifying rows hold no {examples} that count for the {part.score.scale.name}, so it has no "
                "certificate there."
            )
        return notes

    def _threshold_note(self, best: ScoredModel) -> str:
        label, scale = self.criteria.positive_class, _threshold_scale(best.model)
        y, predictions, _ = self.sample(best, self.headline)
        rates = rates_note(y, predictions, label)
        return f"The model predicts {label!r} where {scale} is at least {best.model.threshold:.6g}. {rates}"

    def rescored(self, model: Any, log_prior: float, rows: Indices) -> ScoredModel:
        """A deployed model, scored again. Its threshold must be the one that these rows give."""
        bare = model.estimator if self.criteria.limit else model
        output = self.criteria.output(bare, take(self.data.X, rows))
        scored = ScoredModel(bare, log_prior, rows, {self.criteria.needs: output})
        if bare is model:
            return scored
        again = self.with_threshold(scored)
        if again is None or not math.isclose(again.model.threshold, model.threshold, rel_tol=2e-4, abs_tol=2e-6):
            raise InputError("These rows give another threshold than the model's.")
        return replace(again, model=model, outputs={"scores": output, "predictions": model.decide(output)})

    def check_same_data(self, certificate: Certificate) -> None:
        if certificate.evidence.get("data_sha256") not in (None, self.data.sha256()):
            raise InputError("Its SHA-256 differs: the values, their order or the groups are not the same.")

    def sample(
        self, scored: ScoredModel, part: Part, left_out: NDArray[np.bool_] | None = None
    ) -> tuple[NDArray[Any], NDArray[Any], Indices | None]:
        """The true values, the model's output and the groups of a part's rows."""
        if (needs := part.score.needs) not in scored.outputs:
            output_of = partial(self.criteria.output, needs=needs)
            scored.outputs[needs] = rowwise_output(output_of, scored.model, take(self.data.X, scored.rows))
        kept = np.ones(len(scored.rows), bool) if part.members is None else part.members[scored.rows]
        kept = kept if left_out is None else kept & ~left_out
        rows = scored.rows[kept]
        return self.data.y[rows], scored.outputs[needs][kept], self.data.groups_of(rows)

    def _observed(self, score: Score, models: Sequence[ScoredModel | None]) -> Floats:
        return np.array([score.observed(*self.sample(each, self.headline)) if each else np.nan for each in models])

    def _limit(self, scored: ScoredModel, part: Part) -> Limit | None:
        divergence, left_out = 0.0 - scored.log_prior, None
        if scored.threshold and (limit := self.criteria.limit):
            if part is self.headline and self.criteria.headline_is_limited:
                return Limit(scored.threshold.limits[0], limit.event, thresholds.limit_rule(grouped=self.grouped))
            units = scored.rows if self.data.groups is None else self.data.groups[scored.rows]
            left_out, price = limit.price(scored.threshold, part.score, units, grouped=self.grouped)
            divergence += price
        return part.score.limit(*self.sample(scored, part, left_out), divergence, self.call, part.event)

    def _about(self, like: Finding, part: Part, limit: Limit) -> Finding:
        if part.name:
            like = replace(like, population=f"""new {"groups' " * self.grouped}examples {part.name}""")
        if self.grouped and part.score.of_class is not None:
            like = replace(like, assumptions=(*like.assumptions, ALL_CLASSES_SEEN))
        return part.score.finding(like, limit)

    def _slices(self, scored: ScoredModel) -> list[tuple[NDArray[np.bool_], float]]:
        """For each limited rate, which of the model's rows are in its slice, and its failure probability."""
        rows, whole = scored.rows, np.ones(len(scored.rows), bool)
        return [(whole if p.members is None else p.members[rows], self.call.shares[p.event]) for p in self.limited]

    def with_threshold(self, scored: ScoredModel) -> ScoredModel | None:
        """The model as it is to be deployed; None if no threshold can be shown to meet the limit."""
        if (limit := self.criteria.limit) is None or scored.threshold:
            return scored
        scores, found = scored.outputs["scores"], self._threshold(scored, limit)
        # An earlier release's model with a threshold beyond all scores gives every row one class, as was certified.
        if found is None or (not found.is_finite and self.call.recipe.wording >= 3):
            return None
        model = ThresholdDecision(scored.model, self.criteria.positive_class, found.value)
        return replace(
            scored, model=model, outputs={"scores": scores, "predictions": model.decide(scores)}, threshold=found
        )

    def _threshold(self, scored: ScoredModel, limit: thresholds.RateLimit) -> thresholds.Threshold | None:
        y, groups = self.data.y[scored.rows], self.data.groups_of(scored.rows)
        return limit.threshold(scored.outputs["scores"], y, groups, self._slices(scored), 0.0 - scored.log_prior)

    def _unreachable_limit(self, scored: ScoredModel) -> InputError:
        limit = self.criteria.limit
        assert limit is not None
        if self._threshold(scored, limit) is not None:
            return InputError(f"{limit.unreachable(len(scored.rows))} {limit.too_many_infinite()}")
        if limit.option == "min_precision":
            return InputError(
                f"{limit.unreachable(len(scored.rows))} That takes dozens of rows above it, at a precision well over "
                "the limit. Lower the limit, or give more rows or a better model."
            )
        shortfalls = []
        for (members, delta), part in zip(self._slices(scored), self.limited, strict=True):
            members = members & (self.data.y[scored.rows] == limit.score.of_class)
            groups = self.data.groups_of(scored.rows[members])
            needed = max(math.ceil((math.log(delta) + scored.log_prior) / math.log1p(-limit.most)), 2)
            shortfalls.append((members.sum() if groups is None else len(np.unique(groups)), needed, part.name))
        found, needed, name = min(shortfalls, key=lambda each: each[0] - each[1])
        return InputError(
            f"{spelled(limit.option, limit.value)} needs at least {needed:,} certifying "
            f"{'groups with rows' if self.grouped else 'rows'} {name}, but there are {found:,}. Raise the limit, or "
            "give more such rows."
        )


def fresh_tallies(
    model: Any,
    certificates: Sequence[Certificate],
    options: Mapping[str, Any],
    classes: Labels | None,
    rows: tuple[Any, Any, Any, Any],
) -> list[Tally | None]:
    """For each certificate, what new rows show of the mean that its first step bounds; None if they cannot.

    `rows` are X, y, groups and `by`, which must give their own labels: stored ones belong to the rows that certified.
    """
    data, by = LabelledRows.checked(*rows[:3], classes=classes is not None), rows[3]
    if classes is not None:
        class_codes(classes, data.y)  # labels that are spelled otherwise would look like a breach
    if data.sha256() == certificates[0].evidence.get("data_sha256"):
        raise InputError("These are the rows that the model was made from. Give rows that came later.")
    if by is None and isinstance(by := options["by"], Mapping):
        by = {name: rule for name, rule in by.items() if callable(rule)}
    criteria = Criteria.checked({**options, "by": plain_by(by, len(data))}, classes)
    scored = ScoredModel(model, 0, np.arange(len(data)), {})
    certifier = Certifier(criteria, data, Call.of(certificates), scored.rows)
    parts = {part.event: part for part in (certifier.headline, *certifier.limited, *certifier.parts)}
    found = (parts.get(certificate.steps[0].event or "") for certificate in certificates)
    return [part.score.tally(*certifier.sample(scored, part)) if part else None for part in found]


def facts(model: Any, X: Any, y: Any, certificate: Certificate, doubts: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """What identifies a model and its data, for a report that is to be filed."""
    evidence, shape = certificate.evidence, getattr(X, "shape", ())
    with config_context(print_changed_only=True):
        found = {"Model": " ".join(repr(model).split())}
    unnamed = f"{math.prod(shape[1:]):,}, without names" if shape[1:] else f"a {type(X).__name__}, without names"
    found["Features"] = ", ".join(map(str, X.columns)) if hasattr(X, "columns") else unnamed
    found["Target"] = "without a name" if getattr(y, "name", None) in (None, "") else str(y.name)
    if hasattr(model, "classes_"):
        found["Classes"] = ", ".join(map(repr, np.asarray(model.classes_).tolist()))
    found["SHA-256 of the data"] = evidence["data_sha256"]
    if "threshold" in evidence:
        found["Threshold"] = f"{evidence['threshold']!r}, on {_threshold_scale(model)}"
    return (*found.items(), *(("Warning", doubt) for doubt in doubts))


def _threshold_scale(model: ThresholdDecision) -> str:
    if not hasattr(model, "decision_function"):
        return f"predict_proba for {model.positive_class!r}"
    return "decision_function" if model.classes_.tolist()[1] == model.positive_class else "minus decision_function"


def _as_class(measured: Sequence[Any]) -> tuple[FiniteClass, int]:
    """Measurements, with None for a model that has none, as a finite class; and the n that holds for all of them."""
    losses, log_prior = zip(*((m.loss, -m.divergence) if m else (1.0, -np.inf) for m in measured), strict=True)
    return FiniteClass(losses, log_prior), min(m.n for m in measured if m)
