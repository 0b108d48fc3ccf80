"""How a call's failure probability is shared out. It is settled here, before any loss is looked at."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from riskcert.selection.settings import Settings

SINGLE_EVENT = "the single pick"
RANDOM_EVENT = "the random pick"
SHORTLIST_EVENT = "the set that holds the best candidate"
_EVERY_PICK = "every pick, at every look"

# Events, each with its fraction of some failure probability. The fractions add up to 1.
Fractions = Mapping[str, float]


class PickEvents(NamedTuple):
    """The events that pay for the single pick and for the random one; None for a pick that is not made."""

    single: str | None
    random: str | None


@dataclass(frozen=True)
class Plan:
    """What the candidates and the score add to the settings.

    Attributes
    ----------
    random_share : the random pick's part of what the picks may spend.
    threshold_weight : how many times as much as the picks a threshold's limit gets; 0 without a threshold.
    limited, further, gap : the events of that limit, of the further scores and slices, and of a baseline's claim.
    """

    random_share: float
    threshold_weight: float
    limited: Fractions
    further: Fractions
    gap: Fractions


def share_out(settings: Settings, plan: Plan) -> dict[str, float]:
    """Each event's fraction of the call's failure probability.

    The picks get all of it, unless there are further questions. Those get `comparison_share`, in equal parts. A
    threshold's limit then gets its weight times what the picks have, and all are scaled down to add up to 1.
    """
    questions = _further_questions(settings, plan)
    for_questions = settings.comparison_share if questions else 0.0
    for_picks = 1 - for_questions
    for_threshold = plan.threshold_weight * for_picks

    budgets = [(for_picks, _of_picks(settings, plan.random_share)), (for_threshold, plan.limited)]
    budgets += [(for_questions / len(questions), events) for events in questions]
    total = 1 + for_threshold
    return {event: budget * fraction / total for budget, events in budgets for event, fraction in events.items()}


def _further_questions(settings: Settings, plan: Plan) -> list[Fractions]:
    """The events of each question. All the slices, classes and further scores together count as one."""
    questions: list[Fractions] = [{requirement_event(text): 1.0} for text in settings.require]
    if settings.baseline is not None:
        questions.append(plan.gap)
    if settings.could_be_best:
        questions.append({SHORTLIST_EVENT: 1.0})
    if plan.further:
        questions.append(plan.further)
    return questions


def _of_picks(settings: Settings, random_share: float) -> Fractions:
    single, random = pick_events(settings, random_share)
    if single is not None and random is not None and single != random:
        return {single: 1 - random_share, random: random_share}
    return {event: 1.0 for event in (single, random) if event is not None}


def pick_events(settings: Settings, random_share: float) -> PickEvents:
    if settings.method in ("gibbs", "slab"):
        return PickEvents(None, RANDOM_EVENT)
    if settings.method != "auto" or not random_share:
        return PickEvents(SINGLE_EVENT, None)
    if settings.anytime:
        # That bound holds for all posteriors at once, and so for one candidate too.
        return PickEvents(_EVERY_PICK, _EVERY_PICK)
    return PickEvents(SINGLE_EVENT, RANDOM_EVENT)


def requirement_event(text: str) -> str:
    return f"the limit {text}"
