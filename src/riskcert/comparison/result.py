"""The result of a comparison: a verdict that follows from its certificates alone, and the words for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from riskcert.certificate import Certificate, Scale, recipe, to_json, wording
from riskcert.report import Content, Result, view
from riskcert.report.markdown import render_markdown
from riskcert.report.verdict import Line, Listing, Name, Outcome, Sentence, Sheet, Verdict
from riskcert.scores.gaps import NOISE
from riskcert.selection.notes import tolerance_figure
from riskcert.store.atomic import PathLike, write_text

Word = Literal["better", "no worse", "worse", "undecided"]
_OUTCOMES: dict[Word, Outcome] = {"better": "passed", "no worse": "passed", "worse": "failed", "undecided": "open"}


@dataclass(frozen=True, eq=False)
class Gain:
    """How much better the challenger is than the baseline, in the results' units. For losses, a gain is a fall.

    It is true exactly when the verdict is "better" or "no worse".

    Attributes
    ----------
    verdict : the first that applies of "better" (lower > 0), "no worse" (lower >= -tolerance), "worse" (upper < 0)
        and "undecided".
    lower, upper : limits on the gain on new examples.
    observed : the gain on these. Here and in the two scores, gaps count as they do for `lower`.
    baseline_score, challenger_score : the two observed results.
    wins, losses : on how many of the `n_examples` the challenger did better, and worse, whatever the gaps hide.
        They are None for a score, such as balanced accuracy, that gives no loss for each unit.
    unknown : on how many the gaps leave that open.
    """

    verdict: Word
    lower: float
    upper: float
    observed: float
    baseline_score: float
    challenger_score: float
    wins: int | None
    losses: int | None
    n_examples: int
    unknown: int = field(default=0, kw_only=True)

    def __bool__(self) -> bool:
        return _OUTCOMES[self.verdict] == "passed"


def _word(low: float, high: float, tolerance: float) -> Word:
    if low > 0:
        return "better"
    if low >= -tolerance:
        return "no worse"
    return "worse" if high < 0 else "undecided"


def gain_of(lower: Certificate, upper: Certificate, tolerance: float) -> Gain:
    low, high = lower.guarantee, upper.guarantee
    word = _word(low, high, tolerance)
    observed = lower.claim.scale.value(lower.claim.observed)
    counted = {"wins": None, "losses": None, **lower.evidence["counted"]}
    if "unknown" in counted:
        # The upper limit counts every gap in the challenger's favour, so its losses are the certain ones.
        counted["losses"] = upper.evidence["counted"]["losses"]
    return Gain(word, low, high, observed, **counted, n_examples=lower.n_examples)


def _pairs(certificates: Sequence[Certificate]) -> list[tuple[Certificate, Certificate]]:
    """The lower and the upper limit overall, and then those of each slice."""
    pairs = list(zip(certificates[::2], certificates[1::2], strict=True))
    labels = [None, *certificates[0].evidence["slices"]]
    expected = [(role, label) for label in labels for role in ("improvement", "upper limit")]
    in_order = [(each.facts.role, each.facts.slice) for each in certificates] == expected
    sides = {(each.claim.subject, each.evidence["baseline"]) for each in certificates}
    whole, *parts = (lower.n_examples for lower, _ in pairs)
    # The slices of a score's own units, such as its pairs of rows, need not add up.
    is_whole = sum(parts) in (0, whole) or certificates[0].evidence["selection"]["settings"].get("scoring") is not None
    if not in_order or len(sides) > 1 or not is_whole:
        raise ValueError("These are not all the certificates of one comparison, in their order.")
    return pairs


def outline(certificates: Sequence[Certificate]) -> dict[str, Any]:
    """The figures that stand beside the certificates in a comparison's file."""
    overall, *parts = _pairs(certificates)
    first = certificates[0]
    tolerance = first.evidence["selection"]["settings"]["tolerance"]
    gain = gain_of(*overall, tolerance)
    slices = {lower.facts.slice: gain_of(lower, upper, tolerance) for lower, upper in parts}
    failed = [upper.facts.slice for _, upper in parts if upper.guarantee < -tolerance]
    of_slices = {label: asdict(each) for label, each in slices.items()}
    if not recipe.recorded(first.evidence).counts_unknown:
        for figures in of_slices.values():
            del figures["unknown"]  # earlier files do not have it
    return {
        "verdict": gain.verdict,
        "passed": _OUTCOMES[gain.verdict] == "passed" and not failed,
        "baseline": first.evidence["baseline"],
        "challenger": first.claim.subject,
        **asdict(gain),
        "tolerance": tolerance,
        "confidence_level": first.confidence_level,
        "n_challengers": first.claim.n_candidates,
        "slices": of_slices,
        "failed_slices": failed,
    }


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Gain, Result):
    """A verdict on a challenger, with the figures of `Gain`. All its limits hold together at the stated confidence.

    It is true exactly when `passed` is, so ``assert riskcert.compare(...)`` is a gate.

    Attributes
    ----------
    baseline, challenger : their names, or column numbers. Of several challengers, this is the best observed.
    passed : whether the verdict is "better" or "no worse", and no slice has failed.
    slices : the `Gain` on each slice, if `by` was given.
    failed_slices : those shown to be worse by more than the tolerance.
    won, lost : the ids of up to 10,000 wins and losses, the largest first; row numbers from 0 if there are no ids.
        The parts of an id, such as a task and a number, are joined by a slash.
    more_examples : if undecided, an estimate of how many more would settle it; None if no number is likely to.
    certificate : the lower limit's.
    certificates : the lower and the upper limit's, and then those of each slice.
    """

    baseline: Any
    challenger: Any
    tolerance: float
    passed: bool
    slices: Mapping[Any, Gain]
    failed_slices: list[Any]
    won: list[Any]
    lost: list[Any]
    more_examples: int | None
    certificate: Certificate
    certificates: tuple[Certificate, ...]
    _scale: Scale
    _has_ids: bool
    _has_estimate: bool
    _others: Sequence[tuple[str, float]]
    _notes: tuple[str, ...]
    _like: str = "these"

    __repr__ = Result.__repr__

    def __bool__(self) -> bool:
        return self.passed

    def to_json(self, path: PathLike | None = None) -> str:
        """The certificate file's text, with the verdict first. It is also written to `path` if one is given."""
        flipped = {"won": list(map(str, self.won)), "lost": list(map(str, self.lost))}
        more = {"more_examples_estimate": self.more_examples, "notes": self._notes}
        text = to_json(self.certificates, outline(self.certificates) | flipped | more)
        if path is not None:
            write_text(path, text)
        return text

    def to_markdown(self) -> str:
        """The verdict as GitHub-flavoured Markdown, for a pull request."""
        return render_markdown(self._content(detailed=False))

    def _certificates(self) -> tuple[Certificate, ...]:
        return self.certificates

    def _content(self, *, detailed: bool) -> Content:
        heading, unit = f"Verdict: {self.verdict}", view.unit(self.certificate)
        if self.failed_slices:
            joint = "and" if self.verdict == "worse" else "but"
            heading += f" overall, {joint} worse in {view.counted(len(self.failed_slices), 'slice')}"
        which = f"{unit}s" if self._has_ids else "rows, counted from 0"
        listings = [
            Listing(f"{side} {which}", list(map(str, ids)), total)
            for side, ids, total in (("Lost", self.lost, self.losses), ("Won", self.won, self.wins))
            if total
        ]
        verdict = Verdict(
            heading,
            "failed" if self.failed_slices else _OUTCOMES[self.verdict],
            list(self._sentences()),
            [self._scores(), *([self._slices()] if self.slices else [])],
            listings,
            span=(self.lower, self.observed, self.upper),
            threshold=-self.tolerance,
            complete=True,
        )
        return Content("Comparison with a baseline", self.certificates, self._notes, verdict=verdict)

    def _sentences(self) -> Iterator[Sentence]:
        lower, upper = self.certificates[:2]
        challenger, baseline, unit = Name(lower.claim.subject), Name(lower.evidence["baseline"]), view.unit(lower)
        tolerance = f"the tolerance of {tolerance_figure(self.tolerance, self._scale)}"
        macro = lower.evidence["selection"]["settings"]["macro"]
        allowed = f", within {tolerance}" if self.tolerance else ""
        yield {
            "better": (challenger, " is better than ", baseline, "."),
            "no worse": (challenger, " is no worse than ", baseline, f"{allowed}."),
            "worse": (challenger, " is worse than ", baseline, "."),
            "undecided": (challenger, " is shown neither to be as good as ", baseline, f"{allowed}, nor to be worse."),
        }[self.verdict]
        yield (
            "Its gain in ",
            Name(self._scale.name),
            "" if self._scale.higher_is_better else " (a fall is a gain)",
            f" on new {unit}s",
            *(() if self._like == "these" else (" like ", Name(self._like))),
            *((", averaged equally over the values of ", Name(macro), ",") if macro else ()),
            f" is between {_signed(view.bound_text(lower))} and {_signed(view.bound_text(upper))}",
            f", with {wording.confidence_figure(lower.confidence_level)} confidence.",
        )
        yield (f"Observed: {_signed(view.observed_text(lower))}.", self._counts(unit))
        size = lower.claim.n_candidates or 1
        if size > 1:
            yield (f"It is the best observed of {size:,} challengers, and the limits allow for that choice.",)
        if self.failed_slices:
            names = [part for label in self.failed_slices[:5] for part in (", ", Name(label))][1:]
            by = f" by more than {tolerance}" if self.tolerance else ""
            yield (f"This fails the gate: it is worse{by} in ", *names, f"{view.more(len(self.failed_slices), 5)}.")
        if self.verdict == "undecided" and self._has_estimate:
            yield (self._advice(unit),)

    def _counts(self, unit: str) -> str:
        if self.wins is None or self.losses is None:
            return ""
        ties = self.n_examples - self.wins - self.losses - self.unknown
        unknown = f" Missing results leave {self.unknown:,} unknown." if self.unknown else ""
        return f" It wins {view.counted(self.wins, unit)}, loses {self.losses:,} and ties {ties:,}.{unknown}"

    def _advice(self, unit: str) -> str:
        if self.more_examples is not None:
            more = view.counted(self.more_examples, f"more {unit}")
            anytime = self.certificate.evidence["selection"]["settings"]["anytime"]
            again = (
                "" if anytime else " Each further look adds its own risk of a wrong verdict, unless all are anytime."
            )
            return f"Estimate: about {more} would settle it, if the observed rates hold.{again}"
        if sum(each.claim.observed or 0 for each in self.certificates[:2]) > NOISE:
            return f"The missing results could go either way, so more {unit}s are not estimated to help: fill them in."
        return (
            f"The two are level, so no number of further {unit}s is estimated to settle it. To ask whether it is "
            "no worse, state a tolerance."
        )

    def _scores(self) -> Sheet:
        lower, upper = self.certificates[:2]

        def seen(key: str) -> str:
            ends = sorted(each.evidence["counted"][key] for each in (lower, upper))
            return " to ".join(dict.fromkeys(map(self._figure, ends)))

        rows = [
            (Name(lower.evidence["baseline"]), "baseline", seen("baseline_score")),
            (Name(lower.claim.subject), "challenger", seen("challenger_score")),
            *((Name(name), "also tried", self._figure(score)) for name, score in self._others),
        ]
        return Sheet("Observed scores", ("Candidate", "Role", Name(self._scale.name)), [Line(row) for row in rows])

    def _slices(self) -> Sheet:
        limits = dict(zip(self.slices, _pairs(self.certificates)[1:], strict=True))

        def urgency(label: Any) -> tuple[bool, float]:
            return label not in self.failed_slices, self.slices[label].observed

        lines = [self._slice_line(label, limits[label]) for label in sorted(self.slices, key=urgency)]
        size = f"{view.unit(self.certificate).title()}s"
        gain_in = "Gain (points)" if self._scale.percent else "Gain"
        return Sheet("Slices, the worst first", ("Slice", size, "Baseline", "Challenger", gain_in, "Verdict"), lines)

    def _slice_line(self, label: Any, limits: tuple[Certificate, Certificate]) -> Line:
        gain = self.slices[label]
        verdict: str = gain.verdict
        outcome = _OUTCOMES[gain.verdict]
        if label in self.failed_slices:
            verdict, outcome = f"{verdict}: fails", "failed"
        elif verdict == "worse":
            outcome = "open"  # It is not shown to be worse by more than the tolerance.
        scores = map(self._figure, (gain.baseline_score, gain.challenger_score))
        interval = " to ".join(_signed(view.bound_text(each)).removesuffix(" points") for each in limits)
        cells = (Name(label), f"{gain.n_examples:,}", *scores, interval, verdict)
        return Line(cells, outcome, (gain.lower, gain.observed, gain.upper))

    def _figure(self, value: float) -> str:
        scale = self._scale
        return wording.observed_figure((value - scale.at_zero) / (scale.at_one - scale.at_zero), scale)


def _signed(figure: str) -> str:
    return figure if figure.startswith("-") else f"+{figure}"
