"""A certificate in words and rounded figures. Every rendering takes them from here."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal, localcontext
from typing import TYPE_CHECKING

from riskcert.certificate.facts import Unit, unit_of
from riskcert.certificate.scale import Scale
from riskcert.errors import printable as printable

if TYPE_CHECKING:
    from riskcert.certificate.record import Certificate, Claim

INDEPENDENT_EXAMPLES = "The examples are an independent random sample of those to come."
INDEPENDENT_GROUPS = "The groups are an independent random sample of those to come."
UNTUNED_CANDIDATES = "No candidate was built or tuned on these examples."
PER_GROUP = "The unit is the group: the guarantee is about new groups, per group, weighted equally; not per row."
PER_DISTINCT_ROW = "per distinct row"
_COPIES_COUNT_ONCE = "Rows repeat more than chance explains, so copies count once"
POOLED = "The tasks are pooled: the guarantee is about their mixture in these proportions, not about any one of them."
JUDGED = "A model gave the scores: the guarantee is about that judge's score, not about whether the judge is right."
FIXED_REPEATS = "How often an example was repeated did not depend on its results."
ONE_LABEL = "Labels that differ only in case or spacing mean the same."
MIX = "The rows are drawn at random from this mix of"
FIXED_PRIOR = "The prior was fixed without looking at these examples."
WRITTEN_BEFORE_RESULTS = "Every candidate counted was written before the results of any were seen."
UNSORTED_OR_RANDOM_SEED = "The rows were not sorted, as by class, or else the seed of their split was drawn at random."
SEPARATE_PILOT = "The pilot table shares no example with this one."
UNCOUNTED_RETRIES = (
    "Some results are from a journal that kept no count of retries: the guarantee is about the candidate with those "
    "that it had then, after None and NaN too."
)
# What a score of 0 or 1 is called when its source does not name it.
UNNAMED_RATE = "success rate"

# Stored claims are compared with their data word by word. So to change or add a sentence, list it here under the last
# version that did not say it so, with what that version said instead ("" for nothing), and raise `Recipe.wording`.
REWORDED: dict[int, dict[str, str]] = {
    1: {
        UNNAMED_RATE: "accuracy",
        JUDGED: "",
    },
    2: {
        FIXED_REPEATS: "",
        UNCOUNTED_RETRIES: "",
        WRITTEN_BEFORE_RESULTS: "",
        UNSORTED_OR_RANDOM_SEED: "",
    },
}

ERROR_RATE = Scale("error rate", 0.0, 1.0, percent=True)
ACCURACY = Scale("accuracy", 1.0, 0.0, percent=True)

_EXACT = Context(prec=700)  # holds any float, whatever precision the caller's own decimals have


def as_of(version: int, text: str) -> str:
    """Today's `text` as it stood in an earlier version of the wording."""
    for earlier in sorted((each for each in REWORDED if each >= version), reverse=True):
        text = REWORDED[earlier].get(text, text)
    return text


def _figure(value: float, scale: Scale, rounding: str, smallest_part: float) -> str:
    shift = 2 if scale.percent else 0
    # A thousandth of the range, and two digits of a figure that lies close to one end.
    part = min(1e-3, max(smallest_part / 10, 1e-12) if smallest_part > 0 else 1e-3)
    places = max(0, -math.floor(math.log10(abs(scale.at_one - scale.at_zero)) + math.log10(part) + shift + 1e-9))
    with localcontext(_EXACT):
        # Adding 0 drops the sign of a negative zero.
        rounded = Decimal(repr(float(value))).scaleb(shift).quantize(Decimal(1).scaleb(-places), rounding) + 0
    # An improvement is 0 at no excess loss and falls from there; it is a difference of percentages.
    unit = " points" if scale.at_zero == 0 and scale.higher_is_better else "%"
    return f"{rounded:,f}{unit if scale.percent else ''}"


def observed_figure(loss: float, scale: Scale) -> str:
    """A measured loss in the user's units, rounded to the nearest."""
    # A random pick's tiny weights on the losers leave a trace that no count of examples could show.
    return _figure(scale.value(loss), scale, ROUND_HALF_EVEN, abs(loss) if abs(loss) >= 1e-6 else 0)


def observed_column(losses: Sequence[float], scale: Scale) -> list[str]:
    """Measured losses that stand one above another, all with the decimals that the finest of them needs."""
    return _column(losses, scale, ROUND_HALF_EVEN)


def safe_column(bounds: Sequence[float], scale: Scale) -> list[str]:
    """Bounds with the same decimals, each rounded to the safe side."""
    return _column(bounds, scale, ROUND_FLOOR if scale.higher_is_better else ROUND_CEILING)


def safe_best_column(least: Sequence[float], scale: Scale) -> list[str]:
    """Lower limits on losses with the same decimals, each rounded to its safe side."""
    return _column(least, scale, ROUND_CEILING if scale.higher_is_better else ROUND_FLOOR)


def _column(losses: Sequence[float], scale: Scale, rounding: str) -> list[str]:
    finest = min((abs(loss) for loss in losses if abs(loss) >= 1e-6), default=0)
    return [_figure(scale.value(loss), scale, rounding, finest) if math.isfinite(loss) else "none" for loss in losses]


def safe_figure(bound: float, scale: Scale) -> str:
    """A bound in the user's units, rounded to the safe side."""
    return _figure(scale.value(bound), scale, ROUND_FLOOR if scale.higher_is_better else ROUND_CEILING, abs(bound))


def width_figure(loss: float, scale: Scale) -> str:
    """A difference of losses, such as a margin, in the user's units."""
    text = _figure(abs(loss * (scale.at_one - scale.at_zero)), scale, ROUND_HALF_EVEN, abs(loss))
    return text.replace("%", " points")


def plain_number(value: float, digits: int = 6) -> str:
    """Such as "34,660" at four digits, in place of "3.466e+04". It is rounded to the nearest, so it suits no bound."""
    short = f"{value:,.{digits}g}"
    if "e" not in short or not 1e-9 <= abs(value) < 1e15:
        return short
    return f"{Decimal(short):,f}"


def in_points(figure: str, claim: "Claim") -> str:
    """A quantity that can be negative is a difference, and a difference of percentages is in points."""
    return figure.replace("%", " points") if claim.loss_range[0] < 0 else figure


def confidence_figure(confidence_level: float) -> str:
    return f"{Decimal(repr(float(confidence_level))).scaleb(2, _EXACT):f}%"


def guarantee_phrase(certificate: "Certificate") -> str:
    """Such as "accuracy is at least 72.3%"."""
    scale = certificate.claim.scale
    if certificate.covers == "set of candidates":
        return f"in a shortlist of {math.ceil(certificate.bound):,}"
    if certificate.covers == "ranking":
        pairs = round(certificate.claim.loss_range[1])
        return f"{pairs - math.ceil(certificate.bound):,} of {pairs:,} pairs are told apart"
    side = "at least" if scale.higher_is_better else "at most"
    return f"{printable(scale.label)} is {side} {in_points(safe_figure(certificate.bound, scale), certificate.claim)}"


def statement(certificate: "Certificate") -> str:
    """The claim in a sentence."""
    claim = certificate.claim
    subject, population, phrase = printable(claim.subject), printable(claim.population), guarantee_phrase(certificate)
    confidence = confidence_figure(certificate.confidence_level)
    if claim.covers == "ranking":
        # Its limits say something even if no pair is told apart.
        return (
            f"For {subject} (a ranking), each score lies within its limits and each rank within its range on "
            f"{population}, and {phrase}, with {confidence} confidence."
        )
    if claim.covers == "set of candidates":
        sentence = f"On {population}, {subject} is {phrase} (a set of candidates)"
    else:
        sentence = f"For {subject} ({claim.covers}), {phrase} on {population}"
    return f"{sentence}, with {confidence} confidence." + (
        " This is vacuous: it rules nothing out." if certificate.vacuous else ""
    )


def sample_assumptions(*, grouped: bool) -> tuple[str, ...]:
    return (INDEPENDENT_GROUPS, PER_GROUP) if grouped else (INDEPENDENT_EXAMPLES,)


def new_units(*, grouped: bool, like: str = "these") -> str:
    return f"new {'groups' if grouped else 'examples'} like {like}"


def copies_assumption(kept: int, given: int) -> str:
    return (
        f"{_COPIES_COUNT_ONCE}: {kept:,} of the {given:,} rows are examples. "
        "The guarantee is per distinct row, not per row. If the repeats are separate cases, say so with "
        "--real-repeats (real_repeats=True)."
    )


def unit_stated_in(assumptions: Sequence[str]) -> Unit:
    """The unit that these sentences tell a reader of."""
    distinct_rows = any(text.startswith(_COPIES_COUNT_ONCE) for text in assumptions)
    return unit_of(grouped=PER_GROUP in assumptions, distinct_rows=distinct_rows)


def candidates_assumption(tried: int) -> str:
    if tried == 1:
        return "Only this one candidate was tried on them."
    return f"No more than {tried:,} candidates were tried on them."
