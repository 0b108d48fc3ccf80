"""The result of a comparison: its verdict, the figures that its file holds, and the words for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from riskcert.certificate import Certificate, Scale, recipe, to_json, wording
from riskcert.comparison.approximate import Interval
from riskcert.comparison.gate import NO_GUARANTEE, Gate, Word, word_for
from riskcert.errors import spelled
from riskcert.report import Content, Result, view
from riskcert.report.diagnostics import CertifyingRows
from riskcert.report.markdown import render_markdown
from riskcert.report.verdict import Line, Listing, Name, Outcome, Sentence, Sheet, Verdict
from riskcert.scores.gaps import NOISE
from riskcert.selection.notes import tolerance_figure
from riskcert.store.atomic import PathLike, write_text
from riskcert.store.classes import set_upgraded_state

_OUTCOMES: dict[Word, Outcome] = {"better": "passed", "no worse": "passed", "worse": "failed", "undecided": "open"}
_PLAIN_GATE = Gate()
_LET_PASS = "The gate lets an undecided change pass. That does not show that the change is no worse."
_FILL_GAPS = "Fill them in; where a run really failed, with the worst value."
_HELD_BY_GAPS = (
    f"This fails the gate, although an undecided change may pass: missing results may hide a regression. {_FILL_GAPS}"
)


@dataclass(frozen=True, eq=False)
class Gain:
    """How much better the challenger is than the baseline, in the results' units. For losses, a gain is a fall.

    It is true exactly when the verdict is "better" or "no worse".

    Attributes
    ----------
    verdict : the first that applies of "better" (lower > 0), "no worse" (lower >= -tolerance), "worse" (upper < 0)
        and "undecided". With `approximate`, it follows the approximate limits where there are any.
    lower, upper : limits on the gain on new examples.
    guaranteed_verdict : the verdict that those two give.
    approximate_lower, approximate_upper : the paired t limits, which are no guarantee. They are None unless means are
        compared at a single look, and their differences have some spread.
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
    approximate_lower: float | None = field(default=None, kw_only=True)
    approximate_upper: float | None = field(default=None, kw_only=True)
    guaranteed_verdict: Word = field(kw_only=True)

    __setstate__ = set_upgraded_state

    def __bool__(self) -> bool:
        return _OUTCOMES[self.verdict] == "passed"


def _guaranteed(lower: Certificate, upper: Certificate) -> Interval:
    return Interval(lower.guarantee, upper.guarantee)


def _deciding(lower: Certificate, upper: Certificate, gate: Gate) -> Interval:
    return gate.deciding(lower.facts.slice, _guaranteed(lower, upper))


def _observed_gain(limit: Certificate) -> float:
    """With the gaps as this limit counts them."""
    return float(limit.claim.scale.value(limit.claim.observed))


def gain_of(lower: Certificate, upper: Certificate, tolerance: float, gate: Gate) -> Gain:
    guaranteed = _guaranteed(lower, upper)
    approximate_lower, approximate_upper = gate.t_limits.get(lower.facts.slice, (None, None))
    counted: dict[str, Any] = {"wins": None, "losses": None, **lower.evidence["counted"]}
    if "unknown" in counted:
        # The upper limit counts every gap in the challenger's favour, so its losses are the certain ones.
        counted["losses"] = upper.evidence["counted"]["losses"]
    return Gain(
        word_for(_deciding(lower, upper, gate), tolerance),
        guaranteed.lower,
        guaranteed.upper,
        _observed_gain(lower),
        **counted,
        n_examples=lower.n_examples,
        approximate_lower=approximate_lower,
        approximate_upper=approximate_upper,
        guaranteed_verdict=word_for(guaranteed, tolerance),
    )


def _left_open(lower: Certificate, upper: Certificate) -> float:
    """By how much the gaps can move the observed gain."""
    # A judge's gaps affect only the margin.
    if lower.evidence["selection"]["settings"].get("human"):
        return 0.0
    return _observed_gain(upper) - _observed_gain(lower)


def _gaps_hide_a_fall(lower: Certificate, upper: Certificate, gate: Gate, allowed: float) -> bool:
    """Whether the upper limit would show a fall of more than `allowed`, if the gaps counted against the challenger.

    The upper limit counts gaps for the challenger, so one that gave no results is never shown to be worse. Here it is
    moved by as much as the gaps move the observed gain. That only withholds a pass, so it spends no delta.
    """
    return _deciding(lower, upper, gate).upper - _left_open(lower, upper) < -allowed


def _gaps_span_the_range(lower: Certificate, upper: Certificate) -> bool:
    """Whether they leave as much open as a run without any results does."""
    width = abs(lower.claim.scale.at_one - lower.claim.scale.at_zero)
    return _left_open(lower, upper) >= width * (1 - NOISE)


def _passes_overall(verdict: Word, limits: tuple[Certificate, Certificate], gate: Gate) -> bool:
    if verdict != "undecided":
        return verdict != "worse"
    if not gate.allow_undecided:
        return False
    return not (_gaps_span_the_range(*limits) or _gaps_hide_a_fall(*limits, gate, 0.0))


def _slices_held_by_gaps(certificates: Sequence[Certificate], gate: Gate, tolerance: float) -> list[str | None]:
    """Those that would fail the gate if their gaps counted against the challenger."""
    if not recipe.recorded(certificates[0].evidence).counts_unknown:
        return []  # Earlier files passed without this check.
    parts = _pairs(certificates)[1:]
    return [lower.facts.slice for lower, upper in parts if _gaps_hide_a_fall(lower, upper, gate, tolerance)]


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


def outline(certificates: Sequence[Certificate], gate: Gate) -> dict[str, Any]:
    """The figures that stand beside the certificates in a comparison's file."""
    overall, *parts = _pairs(certificates)
    first = certificates[0]
    tolerance = first.evidence["selection"]["settings"]["tolerance"]
    gain = gain_of(*overall, tolerance, gate)
    slices = {lower.facts.slice: gain_of(lower, upper, tolerance, gate) for lower, upper in parts}
    failed = [upper.facts.slice for lower, upper in parts if _deciding(lower, upper, gate).upper < -tolerance]
    held = _slices_held_by_gaps(certificates, gate, tolerance)
    of_slices = {label: _of_slice(each) for label, each in slices.items()}
    if not recipe.recorded(first.evidence).counts_unknown:
        for figures in of_slices.values():
            del figures["unknown"]  # earlier files do not have it
    return {
        "verdict": gain.verdict,
        "passed": _passes_overall(gain.verdict, overall, gate) and not failed and not held,
        **gate.record(),
        "baseline": first.evidence["baseline"],
        "challenger": first.claim.subject,
        **asdict(gain),
        "tolerance": tolerance,
        "confidence_level": first.confidence_level,
        "n_challengers": first.claim.n_candidates,
        "slices": of_slices,
        "failed_slices": failed,
    }


def _of_slice(gain: Gain) -> dict[str, Any]:
    """A slice's keys are compared as a whole when a file is verified, so there can be no new ones."""
    return {key: value for key, value in asdict(gain).items() if not key.startswith(("approximate", "guaranteed"))}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Gain, Result):
    """A verdict on a challenger, with the figures of `Gain`. All its limits hold together at the stated confidence.

    It is true exactly when `passed` is, so ``assert riskcert.compare(...)`` is a gate.

    Attributes
    ----------
    baseline, challenger : their names, or column numbers. Of several challengers, this is the best observed.
    passed : whether the verdict is "better" or "no worse", no slice has failed, and missing results hide no slice's
        failure. With `allow_undecided`, an undecided verdict passes too, unless missing results may hide a regression.
    slices : the `Gain` on each slice in which the score is defined, if `by` was given.
    failed_slices : those shown to be worse by more than the tolerance.
    won, lost : the ids of up to 10,000 wins and losses, the largest first; row numbers from 0 if there are no ids.
        The parts of an id, such as a task and a number, are joined by a slash.
    questions : by id, the questions of the first 200 losses, where the input has them.
    more_examples : if the guarantee leaves a mean undecided, an estimate of how many more would settle it; None if no
        number is likely to.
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
    _others: Sequence[tuple[str, float]]
    _notes: tuple[str, ...]
    _like: str = "these"
    _has_estimate: bool = True
    _gate: Gate = _PLAIN_GATE
    _certifying_rows: CertifyingRows | None = None
    questions: Mapping[str, str] = field(default_factory=dict)

    __repr__ = Result.__repr__

    def __bool__(self) -> bool:
        return self.passed

    def to_json(self, path: PathLike | None = None) -> str:
        """The certificate file's text, with the verdict first. It is also written to `path` if one is given."""
        flipped = {"won": list(map(str, self.won)), "lost": list(map(str, self.lost))}
        more = {"more_examples_estimate": self.more_examples, "notes": self._notes}
        text = to_json(self.certificates, outline(self.certificates, self._gate) | flipped | more)
        if path is not None:
            write_text(path, text)
        return text

    def to_markdown(self) -> str:
        """The verdict as GitHub-flavoured Markdown, for a pull request."""
        return render_markdown(self._content(detailed=False))

    def _certificates(self) -> tuple[Certificate, ...]:
        return self.certificates

    @property
    def _settings(self) -> Mapping[str, Any]:
        settings: Mapping[str, Any] = self.certificate.evidence["selection"]["settings"]
        return settings

    @property
    def _is_by_wins(self) -> bool:
        return bool(self._settings.get("wins"))

    def _content(self, *, detailed: bool) -> Content:
        deciding = _deciding(self.certificates[0], self.certificates[1], self._gate)
        lower, upper = self._deciding_figures(deciding)
        observed = _signed(view.observed_text(self.certificate))
        limits = "approximate limits (no guarantee)" if self._gate.is_approximate else "limits"
        verdict = Verdict(
            self._heading(),
            self._outcome(),
            list(self._sentences()),
            list(self._sheets()),
            list(self._listings()),
            span=(deciding.lower, self.observed, deciding.upper),
            threshold=-self.tolerance,
            complete=True,
            span_figures=tuple(figure.removesuffix(" points") for figure in (lower, observed, upper)),
            legend=f"The bar runs between the {limits} on the gain, {lower} and {upper}. The dot is the observed gain.",
        )
        title = "Comparison with a baseline"
        return Content(title, self.certificates, self._notes, verdict=verdict, tested=self._certifying_rows)

    def _outcome(self) -> Outcome:
        if self.failed_slices:
            return "failed"
        return "open" if self._held_slices() else _OUTCOMES[self.verdict]

    def _held_slices(self) -> list[str | None]:
        """The slices whose gaps withhold the pass, unless a regression that is shown has decided already."""
        if self.failed_slices or self.verdict == "worse":
            return []
        return _slices_held_by_gaps(self.certificates, self._gate, self.tolerance)

    def _deciding_figures(self, deciding: Interval) -> list[str]:
        if self._gate.is_approximate:
            return self._gain_figures(deciding, self.certificates[:2])
        return [_signed(view.bound_text(each)) for each in self.certificates[:2]]

    def _failure(self) -> str | None:
        if self.passed:
            return None
        sentences = [self._decision(), (f"Observed gain: {_signed(view.observed_text(self.certificate))}.",)]
        if self.failed_slices:
            sentences.insert(0, ("The gate fails in ", *_some(self.failed_slices), "."))
        return f"{self._heading()}. {' '.join(map(_with_short_names, sentences))}"

    def _heading(self) -> str:
        heading = f"Verdict: {self.verdict}"
        held = self._held_slices()
        if self.failed_slices:
            joint = "and" if self.verdict == "worse" else "but"
            heading += f" overall, {joint} worse in {view.counted(len(self.failed_slices), 'slice')}"
        elif held:
            heading += f" overall, but results are missing in {view.counted(len(held), 'slice')}"
        return f"{heading}; approximate, no guarantee" if self._gate.is_approximate else heading

    def _listings(self) -> Iterator[Listing]:
        which = f"{view.unit(self.certificate)}s" if self._has_ids else "rows, counted from 0"
        if self.losses:
            yield Listing(f"Lost {which}", list(map(str, self.lost)), self.losses, self.questions)
        if self.wins:
            yield Listing(f"Won {which}", list(map(str, self.won)), self.wins)

    def _sentences(self) -> Iterator[Sentence]:
        unit = view.unit(self.certificate)
        yield self._decision()
        if self._gate.is_approximate:
            yield (f"{NO_GUARANTEE} With a guarantee, it is: {self.guaranteed_verdict}.",)
        yield self._guarantee(unit)
        if self._may_be_tolerable:
            yield (f"The loss may lie within {self._tolerance()}, but that is not shown.",)
        yield from self._about_t_limits(unit)
        yield (f"Observed: {_signed(view.observed_text(self.certificate))}.", self._counts(unit))
        size = self.certificate.claim.n_candidates or 1
        if size > 1 and self._others:
            yield (f"It is the best observed of {size:,} challengers, and the limits allow for that choice.",)
        elif size > 1:
            yield (f"The limits allow for having tried {size:,} challengers.",)
        yield from self._about_slices()
        slices_decide = self.failed_slices or self._held_slices()
        if self.verdict == "undecided" and self._gate.allow_undecided and not slices_decide:
            yield (_LET_PASS if self.passed else _HELD_BY_GAPS,)
        if self.verdict == self.guaranteed_verdict == "undecided" and self._has_estimate:
            yield (self._advice(unit),)

    @property
    def _may_be_tolerable(self) -> bool:
        """The verdict "worse" needs only a loss, and not one beyond the tolerance."""
        deciding = _deciding(self.certificates[0], self.certificates[1], self._gate)
        return self.verdict == "worse" and deciding.upper >= -self.tolerance

    def _tolerance(self) -> str:
        return f"the tolerance of {tolerance_figure(self.tolerance, self._scale)}"

    def _decision(self) -> Sentence:
        challenger, baseline = Name(self.certificate.claim.subject), Name(self.certificate.evidence["baseline"])
        allowed = f", within {self._tolerance()}" if self.tolerance else ""
        if self.verdict == "undecided":
            return (challenger, " is shown neither to be as good as ", baseline, f"{allowed}, nor to be worse.")
        verb = "appears" if self._gate.is_approximate else "is"
        ending = allowed if self.verdict == "no worse" else ""
        by_wins = ", by wins" if self._is_by_wins else ""
        return (challenger, f" {verb} {self.verdict} than ", baseline, f"{by_wins}{ending}.")

    def _guarantee(self, unit: str) -> Sentence:
        lower, upper = self.certificates[:2]
        macro = self._settings["macro"]
        return (
            *self._quantity(),
            f" on new {unit}s",
            *(() if self._like == "these" else (" like ", Name(self._like))),
            *((", averaged equally over the values of ", Name(macro), ",") if macro else ()),
            f" is between {_signed(view.bound_text(lower))} and {_signed(view.bound_text(upper))}",
            f", with {wording.confidence_figure(lower.confidence_level)} confidence.",
        )

    def _quantity(self) -> Sentence:
        if self._is_by_wins:
            return ("Its share of wins minus its share of losses",)
        return ("Its gain in ", Name(self._scale.label), "" if self._scale.higher_is_better else " (a fall is a gain)")

    def _about_t_limits(self, unit: str) -> Iterator[Sentence]:
        limits = self._gate.t_limits.get(None)
        if limits is None:
            if self._gate.approximate:
                yield ("The differences have too little spread for approximate limits, so the guarantee decides.",)
            return
        lower, upper = self._gain_figures(limits, self.certificates[:2])
        yield (f"Approximate limits (paired t, no guarantee): {lower} to {upper}.",)
        word = word_for(limits, self.tolerance)
        if word != self.guaranteed_verdict:
            yield (f'They say "{word}" and the guarantee "{self.guaranteed_verdict}": {self._why(word, unit)}.',)
            yield (self._next_run(unit),)

    def _why(self, approximate: Word, unit: str) -> str:
        """Why the approximate limits give another verdict than the guaranteed ones."""
        if self._is_all_or_nothing:
            changed = view.counted((self.wins or 0) + (self.losses or 0), unit)
            return f"a bell curve only approximates the chances of the {changed} that changed"
        is_bolder = self.guaranteed_verdict == "undecided" or approximate == "better"
        if not is_bolder:
            return "the t limits take no account of the skew and the range of the differences"
        change = "gain" if approximate == "worse" else "loss"
        units = view.counted(self.n_examples, unit)
        return f"{units} cannot rule out a rare large {change} that none of them shows, and the t limits ignore that"

    def _next_run(self, unit: str) -> str:
        options = [f"more {unit}s", "a wider tolerance" if self.tolerance else "a tolerance"]
        takes_wins = self._settings.get("scoring") is None and not self._settings.get("human")
        if takes_wins and not self._is_all_or_nothing:
            options.append(f"{spelled('scoring', 'wins')} (exact, and blind to the size of a change)")
        return (
            f"Before the next run, decide on {', '.join(options)} or {spelled('approximate')} (no guarantee). "
            "A choice that is made after seeing the results is not covered."
        )

    @property
    def _is_all_or_nothing(self) -> bool:
        return self.certificate.steps[-1].rule == "exact_excess"

    @staticmethod
    def _gain_figures(limits: Interval, certificates: Sequence[Certificate]) -> list[str]:
        """Two limits, rounded outwards and worded as the certificates' own are."""
        figures = []
        for limit, certificate in zip(limits, certificates, strict=True):
            scale = certificate.claim.scale
            figures.append(_signed(wording.in_points(wording.safe_figure(scale.loss(limit), scale), certificate.claim)))
        return figures

    def _about_slices(self) -> Iterator[Sentence]:
        if self.failed_slices:
            by = f" by more than {self._tolerance()}" if self.tolerance else ""
            yield (f"This fails the gate: it is worse{by} in ", *_some(self.failed_slices), ".")
        held = self._held_slices()
        if held:
            yield ("This fails the gate: missing results may hide a regression in ", *_some(held), f". {_FILL_GAPS}")
        undefined = self.certificate.evidence.get("undefined_slices")
        if undefined:
            of_a_score = "a label or a prediction that the score needs"
            lacking = "human labels for both" if self._settings.get("human") else of_a_score
            yield ("There are no limits in ", *_some(undefined), f": the rows there lack {lacking}.")

    def _counts(self, unit: str) -> str:
        if self.wins is None or self.losses is None:
            return ""
        ties = self.n_examples - self.wins - self.losses - self.unknown
        unknown = f" Missing results leave {self.unknown:,} unknown." if self.unknown else ""
        return f" It wins {view.counted(self.wins, unit)}, loses {self.losses:,} and ties {ties:,}.{unknown}"

    def _advice(self, unit: str) -> str:
        if self.more_examples is not None:
            more = view.counted(self.more_examples, f"more {unit}")
            estimate = f"Estimate: about {more} would give an even chance of settling it, if the observed rates hold."
            if self._settings["anytime"]:
                return estimate
            return (
                f"{estimate} Each time that you add {unit}s and compare again, the risk of a wrong verdict grows, "
                f"unless every run from the first uses the option {spelled('anytime')}."
            )
        if sum(each.claim.observed or 0 for each in self.certificates[:2]) > NOISE:
            return f"The missing results could go either way, so more {unit}s are not estimated to help: fill them in."
        return (
            f"The two are level, so no number of further {unit}s is estimated to settle it. To ask whether it is "
            "no worse, state a tolerance."
        )

    def _sheets(self) -> Iterator[Sheet]:
        yield self._scores()
        if self._is_by_wins and self._others:
            lines = [Line((Name(name), f"{100 * net:+.1f}")) for name, net in self._others]
            yield Sheet("Other challengers", ("Also tried", "Won minus lost (points)"), lines)
        if self.slices:
            yield self._slices()

    def _scores(self) -> Sheet:
        lower, upper = self.certificates[:2]

        def seen(key: str) -> str:
            ends = sorted(each.evidence["counted"][key] for each in (lower, upper))
            return " to ".join(dict.fromkeys(map(self._figure, ends)))

        rows = [
            (Name(lower.evidence["baseline"]), "baseline", seen("baseline_score")),
            (Name(lower.claim.subject), "challenger", seen("challenger_score")),
        ]
        if not self._is_by_wins:
            rows += [(Name(name), "also tried", self._figure(score)) for name, score in self._others]
        return Sheet("Observed scores", ("Candidate", "Role", Name(self._scale.label)), [Line(row) for row in rows])

    def _slices(self) -> Sheet:
        limits = dict(zip(self.slices, _pairs(self.certificates)[1:], strict=True))

        def urgency(label: Any) -> tuple[bool, float]:
            return label not in self.failed_slices, self.slices[label].observed

        lines = [self._slice_line(label, limits[label]) for label in sorted(self.slices, key=urgency)]
        size = f"{view.unit(self.certificate).title()}s"
        gain_in = "Gain (points)" if self._scale.percent else "Gain"
        approximate = ["Approximate"] if self._gate.is_approximate else []
        header = ("Slice", size, "Baseline", "Challenger", gain_in, *approximate, "Verdict")
        return Sheet("Slices, the worst first", header, lines)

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
        approximate = [self._t_limits_in(label, limits)] if self._gate.is_approximate else []
        cells = (Name(label), f"{gain.n_examples:,}", *scores, interval, *approximate, verdict)
        deciding = _deciding(*limits, self._gate)
        return Line(cells, outcome, (deciding.lower, gain.observed, deciding.upper))

    def _t_limits_in(self, label: Any, certificates: tuple[Certificate, Certificate]) -> str:
        limits = self._gate.t_limits.get(str(label))
        if limits is None:
            return "none"
        return " to ".join(figure.removesuffix(" points") for figure in self._gain_figures(limits, certificates))

    def _figure(self, value: float) -> str:
        scale = self._scale
        return wording.observed_figure((value - scale.at_zero) / (scale.at_one - scale.at_zero), scale)


def _some(labels: Sequence[Any]) -> Sentence:
    """The first five, and how many more there are."""
    parts = [part for label in labels[:5] for part in (", ", Name(label))]
    return (*parts[1:], view.more(len(labels), 5))


def _with_short_names(sentence: Sentence) -> str:
    return "".join(view.shortened(part, 32) if isinstance(part, Name) else part for part in sentence)


def _signed(figure: str) -> str:
    return figure if figure.startswith("-") else f"+{figure}"
