"""`compare`."""

import os
from dataclasses import dataclass, replace
from typing import Any, Literal

from riskcert.checks import flag, number
from riskcert.comparison.gains import compared
from riskcert.comparison.gate import Gate
from riskcert.comparison.preferences import BASELINE, with_baseline
from riskcert.comparison.result import Comparison
from riskcert.comparison.wins import WINS
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.data.seeds import RandomState, resolve_seed
from riskcert.errors import InputError, spelled
from riskcert.priors.listed import ListedPrior
from riskcert.readers.arguments import table_from_arguments, table_from_data, with_labels
from riskcert.selection.api import strata_of
from riskcert.selection.notes import some_names
from riskcert.selection.settings import Settings

_MOST_QUESTIONS = 200


def compare(
    results: Any = None,
    new: Any = None,
    /,
    *,
    higher_is_better: bool | None = None,
    losses: Any = None,
    scores: Any = None,
    preferences: Any = None,
    baseline: Any = None,
    tolerance: float = 0.0,
    value_range: tuple[float, float] | None = None,
    confidence_level: float = 0.95,
    groups: Any = None,
    by: Any = None,
    macro: Any = None,
    missing: Literal["worst"] | None = None,
    candidates_tried: int | None = None,
    scoring: str | None = None,
    positive_class: Any = None,
    error_scale: float | None = None,
    human: Any = None,
    human_file: str | os.PathLike[str] | None = None,
    judge_weight: float | None = None,
    anytime: bool = False,
    approximate: bool = False,
    allow_undecided: bool = False,
    comparison_share: float = 0.5,
    random_state: RandomState = None,
) -> Comparison:
    """Is a challenger better than the baseline, or at least no worse, on new examples?

    Parameters
    ----------
    results, new : what `riskcert.read` returned; or the baseline's results and then the challenger's, as two files or
        frames, which are matched by id, or as two vectors, which are matched by position.
    higher_is_better : needed with `new`: True for scores, False for losses.
    losses, scores, value_range, confidence_level, groups, macro, candidates_tried : as for `select`.
    preferences : in place of results, the challenger's verdict on each example: "win", "tie" or "loss", or 1, 0.5 or 0.
        They are compared by wins.
    baseline : the candidate to beat, named before the results were seen. All others are challengers: the best observed
        one is compared, and the limits pay for that choice. If the results were read from several files, and the
        first holds one candidate, that is the default.
    tolerance : how much worse is still "no worse", in the results' units: 0.01 is one point of accuracy.
    by : each row's slice, or the column that holds it. One shown to be worse by more than `tolerance` fails the gate.
    missing : "worst" counts a gap against whichever limit is being taken. Without it, a gap is an error.
    scoring : "wins" compares by the share of examples, or groups, won minus the share lost; `tolerance` is then such a
        share. Other names, such as "recall", are for predictions, as in `select`. The default is the mean result.
    positive_class, error_scale : for predictions, as in `select`.
    human, human_file, judge_weight : as in `select`. The gain is then in the human's score, and rests on the examples
        that are labelled for both candidates.
    anytime : makes the limits hold at every look at a growing table, so that you may stop at the first verdict.
    approximate : makes the verdict follow the paired t limits. It is then no guarantee; the certificates stay the same.
    allow_undecided : lets an undecided verdict pass, so that only a regression that is shown fails the gate. Gaps
        count against the challenger in that.
    comparison_share : the part of the failure probability that the slices share.
    random_state : the certificates record it. Of the limits on a mean or on wins, only `human` uses random numbers.

    Examples
    --------
    >>> import numpy as np, riskcert as rc
    >>> example = np.arange(500)
    >>> result = rc.compare(scores={"main": example < 400, "new": (example >= 12) & (example < 446)}, baseline="main")
    >>> result.verdict, result.wins, result.losses, round(result.lower, 4)
    ('better', 46, 12, 0.0417)
    >>> rc.compare([3, 4, 2] * 4, [4, 5, 3] * 4, higher_is_better=True, value_range=(1, 5), scoring="wins").verdict
    'better'
    """
    gate = Gate(flag("approximate", approximate), flag("allow_undecided", allow_undecided))
    if gate.approximate and anytime:
        raise InputError(
            f"{spelled('approximate')} cannot go with {spelled('anytime')}: t limits are for one look. Leave one out."
        )
    by, strata = strata_of(results if new is None else None, by, macro)
    given = _Given(results, new, higher_is_better, losses, scores, preferences, value_range, missing, groups, by)
    table = given.table()
    if table.scoring.preferences:
        _check_preferences(baseline, scoring)
        table, baseline, scoring = with_baseline(table), BASELINE, WINS
    if new is not None and baseline is None:
        baseline = table.names[0]
    by_wins = _is_by_wins(scoring, positive_class, error_scale)
    settings = Settings(
        confidence_level,
        candidates_tried=candidates_tried,
        anytime=anytime,
        baseline=_baseline_in(table, baseline, by_wins),
        comparison_share=comparison_share,
        tolerance=number("tolerance, in the results' units,", tolerance, 0),
        seed=None if random_state is None else resolve_seed(random_state),
        scoring=None if by_wins else scoring,
        wins=by_wins,
        positive_class=None if positive_class is None else str(positive_class),
        error_scale=error_scale,
        human=human is not None or human_file is not None,
        judge_weight=judge_weight,
        **strata,
    )
    table = with_labels(table, human, human_file, losses if scores is None else scores, groups=groups)
    result = compared(table, settings, ListedPrior(None, table.names, candidates_tried), gate=gate)
    return _with_questions(result, table)


@dataclass(frozen=True)
class _Given:
    """The arguments of `compare` that make its table."""

    results: Any
    new: Any
    higher_is_better: bool | None
    losses: Any
    scores: Any
    preferences: Any
    value_range: tuple[float, float] | None
    missing: Literal["worst"] | None
    groups: Any
    by: Any

    def table(self) -> LossTable:
        if self.new is not None:
            return self._of_pair()
        if self.higher_is_better is not None:
            raise InputError(
                "higher_is_better goes with two sets of results, as in compare(old, new, higher_is_better=True). "
                "Give one table as scores= or losses=, and one file through riskcert.read."
            )
        if self.preferences is not None:
            self._refuse("preferences", "results", "losses", "scores")
            scoring = replace(self._metric(higher_is_better=True), preferences=True)
            return table_from_data(self.preferences, scoring, groups=self.groups, by=self.by)
        return table_from_arguments(
            self.results,
            losses=self.losses,
            scores=self.scores,
            value_range=self.value_range,
            missing=self.missing,
            groups=self.groups,
            by=self.by,
        )

    def _of_pair(self) -> LossTable:
        from riskcert.readers.pairs import table_from_pair  # only here, so that a plain array needs no polars

        self._refuse("compare(old, new)", "losses", "scores", "preferences")
        if self.higher_is_better is None:
            raise InputError("Say which way is better: higher_is_better=True for scores, or False for losses.")
        scoring = self._metric(flag("higher_is_better", self.higher_is_better))
        return table_from_pair(self.results, self.new, scoring, groups=self.groups, by=self.by)

    def _metric(self, higher_is_better: bool) -> Metric:
        return Metric(higher_is_better, (0.0, 1.0) if self.value_range is None else self.value_range, self.missing)

    def _refuse(self, chosen: str, *others: str) -> None:
        for name in others:
            if getattr(self, name) is not None:
                raise InputError(f"{chosen} gives all the results. Leave out {name}.")


def _check_preferences(baseline: Any, scoring: str | None) -> None:
    if baseline is not None:
        raise InputError(f"Preferences are verdicts against the baseline already. Leave out {spelled('baseline')}.")
    if scoring not in (None, WINS):
        raise InputError(f"Preferences are compared by wins. Leave out {spelled('scoring', scoring)}.")


def _is_by_wins(scoring: Any, positive_class: Any, error_scale: float | None) -> bool:
    if not isinstance(scoring, str | None):
        raise InputError(f"A comparison has one verdict, so scoring must be one name; got {scoring!r}.")
    if scoring == WINS and (positive_class is not None or error_scale is not None):
        raise InputError(
            f"{spelled('scoring', WINS)} compares the results as they stand. Leave out {spelled('positive_class')} "
            f"and {spelled('error_scale')}."
        )
    return scoring == WINS


def _baseline_in(table: LossTable, baseline: Any, by_wins: bool) -> Any:
    names = table.names
    if len(names) < 2:
        # Taking the column for verdicts unasked would pass any system that is right more often than not.
        advice = f" If it holds pairwise verdicts, name it with {spelled('preferences')}." if by_wins else ""
        raise InputError(
            f"There is only one candidate, {names[0]!r}. Give the results of a baseline and a challenger.{advice}"
        )
    if baseline is not None:
        return baseline
    # Several files may also be parts of one table, each with every candidate.
    if table.read_first is None or len(table.read_first().names) > 1:
        choices = some_names([repr(str(name)) for name in names], len(names), 8)
        raise InputError(f"Say which is the baseline, with --baseline (baseline=): {choices}.")
    return names[0]


def _with_questions(result: Comparison, table: LossTable) -> Comparison:
    """A group has no one question."""
    if table.read_questions is None or table.grouped or not result.lost:
        return result
    return replace(result, questions=table.read_questions(set(map(str, result.lost[:_MOST_QUESTIONS]))))
