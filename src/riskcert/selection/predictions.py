"""Selecting on a table of predictions by a score such as F1, which is no mean of one table of losses."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Call, Finding, Limit, wording
from riskcert.checks import Floats
from riskcert.data.entries import position_of
from riskcert.data.groups import Twins, folded, merged_codes, two_true_spellings
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.priors.listed import ListedPrior
from riskcert.report import Candidates, Content, view
from riskcert.selection import claims, notes, scores
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.choice import Choice
from riskcert.selection.picks import SINGLE_EVENT, named_pick
from riskcert.selection.settings import Settings
from riskcert.selection.thresholds import INFINITE_SCORE, RateLimit, limit_rule

_MOST_BOUNDED = 32  # a candidate far behind cannot have the best bound, and some bounds take a while


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceByScore(Choice):
    _shown: Candidates

    def _content(self, *, detailed: bool) -> Content:
        margin = view.margin_parts(self.certificate)
        return Content("Certified selection", self.certificates, self._notes, margin, self._shown)


def choose_by_score(table: LossTable, settings: Settings, prior: ListedPrior, call: Call) -> Choice:
    score, y, outputs, slices, classes, rate, twins = _scored(table, settings)
    table = table.respelled(twins)
    candidates, names, share = ScoredCandidates(table, prior), table.names, settings.comparison_share
    fraction = 1 / (1 + rate.shares) if rate else 1
    call.share(SINGLE_EVENT, fraction * (1 - share if table.slice_codes else 1))
    masses = prior.log_mass()
    prices, kept, thresholds = 0.0 - masses, np.ones(outputs.shape, bool), {}
    remedy = "Loosen the limit, or give more rows or a better model."
    if rate:
        whole = [(np.ones(len(y), bool), call.share(rate.event, fraction * rate.shares))]
        raw, outputs, prices = outputs, np.full(outputs.shape, rate.negative, object), np.full(len(names), np.inf)
        for j in np.flatnonzero(masses > -np.inf).tolist():
            found = rate.threshold(raw[:, j], y, None, whole, 0.0 - masses[j])
            if found and not found.is_finite:
                remedy = rate.too_many_infinite()
            elif found:
                left_out, price = rate.price(found, score, np.arange(len(y)), grouped=False)
                thresholds[j], kept[:, j], prices[j] = found, ~left_out, price - masses[j]
                outputs[raw[:, j] >= found.value, j] = rate.positive

    def measured(j: int, event: str, members: Any = True) -> Limit | None:
        rows = kept[:, j] & members
        return score.limit(y[rows], outputs[rows, j], None, prices[j], call, event)

    observed = np.array([score.observed(y, column) for column in outputs.T])
    ranking = [j for j in np.argsort(observed + np.sqrt(prices / table.n), kind="stable") if prices[j] < np.inf]
    named = [] if settings.pick is None else [position_of(settings.pick, names, "pick")]
    if rate and not thresholds.keys() & (named or ranking):
        raise InputError(f"{rate.unreachable(len(y))} {remedy}")
    bounds, limits = np.full(len(names), np.nan), {}
    for j in {*ranking[:_MOST_BOUNDED], *named}:
        if limit := measured(j, SINGLE_EVENT):
            limits[j], bounds[j] = limit, score.bound(limit, call)
    if (best := named[0] if named else int(np.lexsort((observed, bounds))[0])) not in limits:
        raise InputError(
            f"The {score.scale.name} is undefined: the table lacks a class that it needs, or "
            f"{'the pick never' if named else 'no candidate'} predicts the positive class. Give more such rows."
        )

    pick = named_pick(candidates, "", best)
    record = claims.record(candidates, settings, [pick])
    of_gaps = [claims.gaps_assumption(table)] if table.gaps else []
    like = Finding(
        "single model",
        claims.name_of(names, best),
        score.scale,
        [],
        assumptions=(*prior.assumptions, *prior.counting_assumptions, *of_gaps, *table.assumptions),
        n_candidates=prior.size,
        population=wording.new_units(grouped=False, like=table.like),
        evidence=record,
    )
    evidence, said, limited = record | prior.evidence | claims.pick_evidence(pick, names), [], []
    if rate:
        value, allowed = thresholds[best].value, thresholds[best].limits[0]
        like = replace(like, subject=f"{like.subject} with its threshold", evidence=record | {"threshold": value})
        evidence |= {"threshold": value, "threshold_nats": prices[best] + masses[best]}
        examples = "new examples" if table.like == "these" else like.population
        of_class = "" if rate.score.of_class is None else f"{examples} of class {rate.score.of_class!r}"
        about = replace(like, population=of_class or like.population, evidence={**like.evidence, "limit": rate.option})
        finding = rate.score.finding(about, Limit(allowed, rate.event, limit_rule(grouped=False)))
        limited.append(replace(finding, shown=replace(allowed, loss=rate.score.observed(y, outputs[:, best]))))
        rates = scores.rates_note(y, outputs[:, best], rate.positive)
        said.append(f"Predict {rate.positive!r} where that column is at least {value!r}. {rates}")
    certificate, sliced = call.issue(score.finding(replace(like, evidence=evidence), limits[best])), {}
    for label, code in table.slice_codes.items():
        call.share(event := f"the slice {label!r}", fraction * share / len(table.slice_codes))
        if limit := measured(best, event, slices == code):
            sliced[label] = call.issue(score.finding(claims.in_slice(like, table, label), limit))
        else:
            said.append(f"The {score.scale.name} is undefined in the slice {label}, which has no certificate.")
    if not score.is_mean and (n := certificate.n_examples) < len(y):
        said.append(f"This score is no mean over all {len(y):,} rows: its margin rests on {n:,}.")
    said.append(scores.trivial_note(score, y, None, classes, None if rate else certificate.bound))
    if settings.error_scale is not None:
        said.append(scores.clipping_note(settings.scoring, settings.error_scale, y, outputs[:, best]))
    met = None if settings.target_guarantee is None else bool(settings.meets_target(certificate.bound, score.scale))
    if met is not None:
        said.append(notes.target_note(met, settings, by_cost=False))
    return ChoiceByScore(
        best=names[best],
        certificate=certificate,
        gibbs_certificate=certificate,
        improvement=None,
        could_be_best=None,
        slices=sliced,
        meets_target=met,
        limits={},
        unmet=["target"] * (met is False),
        certificates=(certificate, *map(call.issue, limited), *sliced.values()),
        _candidates=candidates,
        _pick=pick,
        _random_pick=pick,
        _columns={},
        _notes=(*said, *table.notes),
        _verdict=None,
        _shown=Candidates(names, np.where(prices < np.inf, observed, np.nan) if rate else observed, bounds, None, best),
    )


def _scored(
    table: LossTable, settings: Settings
) -> tuple[scores.Score, NDArray[Any], NDArray[Any], Any, Any, RateLimit | None, Twins | None]:
    """The score, the true values, each candidate's outputs, each row's slice, the classes, any limit, and any twins."""
    name, option = str(settings.scoring), settings.rate_limit
    asking = spelled(option) if option else spelled("scoring", name)
    blocks: list[Any] = list(table.blocks(labelled=True))
    if any(block.truth is None for block in blocks):
        raise InputError(
            f"{asking} needs a table of predictions with one row for each example, and without groups. Name "
            "the column of true values with --label-column (label_column= in riskcert.read)."
        )
    y, said = np.concatenate([block.truth for block in blocks]), np.concatenate([block.predicted for block in blocks])
    slices = np.concatenate([block.slices for block in blocks]) if table.slice_codes else None
    gaps = np.equal(said, np.array(None))
    if name in scores.OF_NUMBERS:
        score = scores.clipped_error(name, settings.error_scale)
        return score, _numbers(y, asking), _numbers(said, asking), slices, None, None, None
    y, twins = _true_classes(y, table.spellings)
    classes, positive = sorted(set(y)), settings.positive_class
    numeric = option or name == "roc_auc"
    if not numeric and table.spellings != "apart":
        twins = _respell(said, classes) or twins
    if option or name in scores.OF_POSITIVE_CLASS:
        if len(classes) != 2 and (numeric or positive is None):
            raise InputError(
                f"{asking} is for two classes, but the table has {len(classes)}. Use balanced_accuracy, or "
                f"name the {spelled('positive_class')} of a precision, a recall or an F1."
            )
        positive = scores.checked_positive(_as_read(positive, classes), classes, asking)
    # A gap is the worst answer for its row.
    if numeric:
        said = _finite_scores(_numbers(said, asking), y == positive)
    else:
        said = np.where(gaps, np.where(y == positive, np.array(None), np.array(positive, object))[:, None], said)
    rate = RateLimit(option, getattr(settings, option), positive, *{*classes} - {positive}) if option else None
    return scores.class_score(name, classes, positive), y, said, slices, np.array(classes), rate, twins


def _true_classes(y: NDArray[Any], spellings: str | None) -> tuple[NDArray[Any], Twins | None]:
    """The true labels with one spelling for each class, and a pair that this made one."""
    codes, classes, twins = merged_codes(y, len(y))
    if twins is None or spellings == "apart":
        return y, None
    if spellings is None:
        raise two_true_spellings(*twins)
    return np.array(classes, object)[codes], twins


def _finite_scores(numbers: Floats, positive: scores.Mask) -> Floats:
    """Scores without infinities, and with the worst one for its row in place of each NaN."""
    worst = np.where(positive, -np.inf, np.inf)
    filled = np.where(np.isnan(numbers), worst[:, None], numbers)
    return np.clip(filled, -INFINITE_SCORE, INFINITE_SCORE)


def _respell(said: NDArray[Any], classes: list[str]) -> Twins | None:
    """Spell the predictions as the true classes are spelled, in place. It returns a pair that this made one."""
    by_key, twins = {folded(label): label for label in classes}, None
    for text in sorted(set(said.ravel().tolist()) - {None, *classes}):
        if (label := by_key.get(folded(text))) is not None:
            said[said == text] = label
            twins = twins or (text, label)
    return twins


def _as_read(label: str | None, classes: list[str]) -> str | None:
    """The class that the user means. The readers spell 1.0 and TRUE as 1."""
    if label is None or label in classes:
        return label
    known = {"true": "1", "false": "0"} | {folded(each): each for each in classes}
    return known.get(folded(label), label.removesuffix(".0"))


def _numbers(texts: NDArray[Any], asking: str) -> NDArray[np.float64]:
    try:
        return texts.astype(np.float64)
    except ValueError as error:
        raise InputError(f"{asking} needs numbers, and not classes: {error}.") from None
