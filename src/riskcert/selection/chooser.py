"""The one chooser. `select`, `certify`, the search's finalists and the race's all come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from riskcert.certificate import Finding
from riskcert.checks import Floats
from riskcert.data.entries import position_of
from riskcert.scores.units import Mask
from riskcert.selection import questions, shares
from riskcert.selection.contest import Contest
from riskcert.selection.parts import Part
from riskcert.selection.picks import Pick
from riskcert.selection.screen import Screen
from riskcert.selection.shortlist import Shortlist, shortlist


@dataclass(frozen=True, eq=False)
class Answers:
    """The picks, and a finding for each question that was asked. They are yet to be issued.

    Attributes
    ----------
    picks, headlines : the single pick, the random pick, or both in that order. All else is about the first.
    thresholds : about the rates that its threshold limits.
    required : about each limit on another metric, by its text.
    further : about each further score, class and slice that has rows.
    """

    picks: Sequence[Pick]
    headlines: Sequence[Finding]
    thresholds: Sequence[Finding] = ()
    required: Mapping[str, Finding] = field(default_factory=dict)
    improvement: Finding | None = None
    shortlist: Shortlist | None = None
    further: Mapping[Part, Finding] = field(default_factory=dict)


def choose(contest: Contest, screens: Sequence[Screen] = (), preference: Floats | None = None) -> Answers:
    """Pick, and answer every question about the pick.

    Parameters
    ----------
    screens : one for each of the settings' `require`.
    preference : a number for each candidate, such as its price. Of those that meet every condition, the one with the
        least is then picked, and not the best.
    """
    set_shares_aside(contest)
    picks = contest.picks(_wanted(contest, screens, preference))
    pick = picks[0]
    improvement = None if contest.baseline is None else questions.improvement(contest, pick)
    return Answers(
        picks,
        headlines=[questions.headline(contest, each) for each in picks],
        thresholds=questions.thresholds(contest, pick),
        required={screen.text: screen.finding(contest, pick) for screen in screens},
        improvement=improvement,
        shortlist=shortlist(contest, pick, improvement) if contest.settings.could_be_best else None,
        further=questions.further(contest, pick),
    )


def set_shares_aside(contest: Contest) -> None:
    for event, fraction in shares.share_out(contest.settings, contest.plan()).items():
        contest.call.share(event, fraction)


def meeting_target(contest: Contest) -> Mask:
    """Which candidates have a guarantee, and one that meets `target_guarantee` if that is given."""
    bounds, settings = contest.bounds(), contest.settings
    if settings.target_guarantee is None:
        return ~np.isnan(bounds)
    return np.asarray(settings.meets_target(bounds, contest.request.criteria.score.scale))


def _wanted(contest: Contest, screens: Sequence[Screen], preference: Floats | None) -> int | None:
    """The candidate that the user's name or conditions lead to; None if the best is wanted.

    Every limit that is tested here holds for all candidates at once, so the pick may depend on them.
    """
    settings = contest.settings
    if settings.pick is not None:
        return position_of(settings.pick, contest.names, "pick")
    if not settings.has_limits and preference is None:
        return None
    # np.lexsort sorts by its last key first.
    by_merit = (contest.observed, contest.merits())
    in_order = np.lexsort(by_merit if preference is None else (*by_merit, preference))
    is_eligible = np.all([meeting_target(contest), *(screen.met for screen in screens)], axis=0)
    eligible = in_order[is_eligible[in_order]].tolist()
    if settings.tolerance is not None:
        # This test is costly, so it is made only until one candidate passes.
        eligible = filter(questions.no_worse_test(contest), eligible)
    for position in eligible:
        return int(position)
    return _closest(contest, screens)


def _closest(contest: Contest, screens: Sequence[Screen]) -> int:
    """If no candidate meets every condition: the one that misses the fewest limits, and those by the least."""
    n_missed, shortfall = np.zeros((2, len(contest.names)))
    for screen in screens:
        n_missed += ~screen.met
        shortfall += screen.shortfall
    has_no_bound = np.isnan(contest.bounds())
    return int(np.lexsort((contest.observed, contest.merits(), shortfall, n_missed, has_no_bound))[0])
