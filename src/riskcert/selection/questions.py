"""The questions about a pick, each written once. They know nothing of any particular score."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from riskcert.certificate import Finding, Scale
from riskcert.checks import Floats
from riskcert.data.seeds import DEFAULT_SEED
from riskcert.errors import InputError
from riskcert.scores import Derivation, Score
from riskcert.scores.score import ALL_CLASSES_SEEN, IMPROVEMENT
from riskcert.selection import claims
from riskcert.selection.contest import Contest
from riskcert.selection.parts import Part, Slice, new_examples
from riskcert.selection.picks import Pick


def about(contest: Contest, position: int | None) -> Finding:
    """A finding that lacks only its limits: about one candidate, or about the random pick."""
    pattern = contest.request.pattern
    if position is None:
        return replace(pattern, covers="random pick", subject=claims.RANDOM_PICK)
    evidence = {**pattern.evidence, **contest.evidence(position)}
    return replace(pattern, subject=contest.subject(position), evidence=evidence)


def derived(contest: Contest, finding: Finding, score: Score, derivation: Derivation) -> Finding:
    """The finding with its limits, and with all that they assume."""
    assumptions = [*finding.assumptions, *score.assumptions]
    for limit in derivation.limits:
        assumptions += contest.assumptions(limit.rule or "")
        if limit.rule in contest.seeded_rules and contest.settings.seed not in (None, DEFAULT_SEED):
            assumptions.append(claims.ONE_SEED)
    return replace(
        finding, scale=score.scale, limits=derivation.limits, shown=derivation.shown, assumptions=assumptions
    )


def headline(contest: Contest, pick: Pick) -> Finding:
    """How good is the pick?"""
    criteria, derivation = contest.request.criteria, contest.headline(pick)
    finding = derived(contest, about(contest, pick.position), criteria.score, derivation)
    if criteria.limit is None or pick.position is None:
        return finding
    if criteria.headline_is_limited:
        finding = replace(finding, topic=criteria.limit.option)
    # The report names what the threshold cost beyond the choice of the candidate.
    nats = derivation.shown.divergence + contest.log_prior()[pick.position]
    return replace(finding, evidence={**finding.evidence, "threshold_nats": nats}) if nats > 0 else finding


def thresholds(contest: Contest, pick: Pick) -> list[Finding]:
    """Does the pick's threshold meet its limit?"""
    criteria, found = contest.request.criteria, []
    for part, derivation in contest.on_limited_parts(pick):
        assert criteria.limit is not None
        if part.slice is None and criteria.headline_is_limited and part.score.scale == criteria.score.scale:
            continue  # The headline says the same.
        finding, option = _of_part(contest, pick, part, derivation), criteria.limit.option
        found.append(replace(finding, role="threshold", topic=option, evidence={**finding.evidence, "limit": option}))
    return found


def further(contest: Contest, pick: Pick) -> dict[Part, Finding]:
    """How good is the pick by each further score, on each class and in each slice?"""
    found = {}
    for part in contest.request.further_parts:
        derivation = contest.on_part(pick, part)
        if derivation is not None:
            found[part] = _of_part(contest, pick, part, derivation)
    return found


def _of_part(contest: Contest, pick: Pick, part: Part, derivation: Derivation) -> Finding:
    request, score = contest.request, part.score
    finding = about(contest, pick.position)
    # A part pools its rows, even where the headline is a macro average.
    pooled = [text for text in finding.assumptions if not text.startswith(claims.EQUAL_WEIGHT)]
    finding = replace(finding, role="further", population=request.new_units, assumptions=pooled)
    if part.slice is not None:
        finding = in_slice(finding, part.slice)
    if part.is_class_rate:
        units = new_examples(grouped=finding.grouped) if request.like == "these" else request.new_units
        finding = replace(finding, population=f"{units} {part.name}", topic=f"class {score.of_class!r}")
    elif score is not request.criteria.score:
        finding = replace(finding, topic=score.scale.name)
    if finding.grouped and score.of_class is not None:
        finding = replace(finding, assumptions=(*finding.assumptions, ALL_CLASSES_SEEN))
    return derived(contest, finding, score, derivation)


def in_slice(finding: Finding, where: Slice) -> Finding:
    return replace(
        finding,
        slice=str(where.label),
        population=where.population,
        assumptions=(*finding.assumptions, *where.assumptions),
        evidence={**finding.evidence, **where.evidence},
    )


def improvement(contest: Contest, pick: Pick) -> Finding:
    """By how much is the pick better than the baseline? If it is the baseline, the best challenger takes its place."""
    baseline = contest.baseline
    assert baseline is not None
    if pick.position is None:
        return gain(contest, about(contest, None), _gap(contest, pick.weights, pick.measured.divergence))
    prices = challenger_prices(contest.log_prior(), baseline)
    challenger = pick.position if pick.position != baseline else best_challenger(contest.observed, prices, baseline)
    finding = about(contest, challenger)
    finding = replace(
        finding,
        n_candidates=max((finding.n_candidates or 1) - 1, 1),
        evidence={**finding.evidence, "baseline_picked": pick.position == baseline},
    )
    return gain(contest, finding, _gap(contest, challenger, prices[challenger]))


def _gap(contest: Contest, challenger: int | Floats, price: float) -> Derivation | None:
    assert contest.baseline is not None
    return contest.gap(challenger, contest.baseline, contest.request.terms(IMPROVEMENT, price))


def gain(contest: Contest, finding: Finding, derivation: Derivation | None, *, upper: bool = False) -> Finding:
    """The claim about the improvement of the finding's subject over the baseline: a lower limit, or an `upper` one."""
    assert contest.baseline is not None
    score, baseline = contest.request.criteria.score, contest.subject(contest.baseline)
    if derivation is None:
        raise undefined_gain(contest, finding.subject, remedy="leave out the baseline")
    finding = derived(contest, finding, score, derivation)
    width = abs(score.scale.at_one - score.scale.at_zero)
    return replace(
        finding,
        role="upper limit" if upper else "improvement",
        scale=Scale(f"the improvement over {baseline}", 0.0, width if upper else -width, score.scale.percent),
        assumptions=(*claims.paired_assumptions(finding, contest.request.gaps), claims.NAMED_BASELINE),
        loss_range=(-1.0, 1.0),
        evidence={**finding.evidence, **derivation.evidence, "baseline": baseline},
    )


def undefined_gain(contest: Contest, challenger: str, *, remedy: str) -> InputError:
    assert contest.baseline is not None
    score, baseline = contest.request.criteria.score, contest.subject(contest.baseline)
    return InputError(
        f"The {score.scale.name} of {challenger} cannot be compared with that of {baseline}: {score.why_undefined}. "
        f"Give rows on which both have this score, or {remedy}."
    )


def challenger_prices(log_prior: Floats, baseline: int) -> Floats:
    """ln(1 / prior mass) for each challenger. The baseline is none, so its mass is shared among the others."""
    others = logsumexp(np.append(np.delete(log_prior, baseline), -1e300))
    rest = max(math.log(max(-math.expm1(log_prior[baseline]), 1e-300)), others)
    return np.maximum(rest - log_prior, 0)


def best_challenger(losses: Floats, prices: Floats, baseline: int) -> int:
    """The best observed among those with a score and some prior mass; the baseline itself if it stands alone."""
    is_baseline = np.arange(len(losses)) == baseline
    is_out = (np.isinf(prices) | np.isnan(losses)) & ~is_baseline
    return int(np.lexsort((prices, losses, is_baseline, is_out))[0])


def no_worse_test(contest: Contest) -> Callable[[int], bool]:
    """Whether `improvement` would show a candidate to be within the tolerance. The baseline itself is."""
    baseline, scale = contest.baseline, contest.request.criteria.score.scale
    assert baseline is not None
    prices = challenger_prices(contest.log_prior(), baseline)
    width, tolerance = abs(scale.at_one - scale.at_zero), contest.settings.tolerance or 0.0
    least_gaps = contest.least_gaps(prices)

    def passes(position: int) -> bool:
        if position == baseline:
            return True
        if least_gaps[position] * width > tolerance:
            return False
        gap = _gap(contest, position, prices[position])
        return gap is not None and gap.bound(contest.call) * width <= tolerance

    return passes
