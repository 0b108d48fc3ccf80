"""The pairs of options that no bound of riskcert's covers. All others go together; docs/scores.md has the table."""

from typing import TYPE_CHECKING

from riskcert.errors import InputError, spelled
from riskcert.scores.score import Ability

if TYPE_CHECKING:
    from riskcert.selection.settings import Settings

_BY_CHANCE = ("draw", "gibbs", "slab")
_ONE_CANDIDATE = "the first concerns one candidate, which only method auto or occam picks on its merits"
_OWN_BOUND = "a macro average has a bound of its own"
_ONE_LOOK = "the second holds only for one look"
_CORRECTED = "a judge that labels correct has a bound of its own, for one candidate's mean at one look"
# Options by the names that `_given` has for them, and why they cannot go together.
_CLASHES = {
    ("anytime", "draw"): _ONE_LOOK,
    ("anytime", "inequality"): _ONE_LOOK,
    ("anytime", "threshold"): _ONE_LOOK,
    ("anytime", "per_class"): "later batches could bring new classes",
    ("macro", "anytime"): _OWN_BOUND,
    ("macro", "inequality"): _OWN_BOUND,
    ("macro", "could_be_best"): _OWN_BOUND,
    ("macro", "threshold"): _OWN_BOUND,
    ("human", "wins"): "a judge corrects a mean result, and riskcert has no such bound on wins",
    ("could_be_best", "threshold"): "each candidate's threshold sets other rows aside",
    **{("human", option): _CORRECTED for option in ("anytime", "inequality", "could_be_best", "macro", *_BY_CHANCE)},
    **{
        ("human", option): "human labels correct a judge's scores, and not a score of predictions"
        for option in ("scoring", "threshold", "per_class", "positive_class", "error_scale")
    },
    **{
        (option, method): _ONE_CANDIDATE
        for option in ("pick", "target_guarantee", "require", "tolerance", "macro", "threshold")
        for method in _BY_CHANCE
    },
}
# What an option needs of the headline score, and what a score without that ability lacks.
_NEEDS: dict[str, Ability] = {
    "baseline": "gap",
    "anytime": "any rule",
    "inequality": "any rule",
    "could_be_best": "same units",
    "macro": "averaging",
    **dict.fromkeys(_BY_CHANCE, "averaging"),
}
_LACKS: dict[Ability, str] = {
    "gap": "riskcert has no bound on a difference in that score",
    "any rule": "that score has a bound of its own",
    "same units": "that score is no mean over the same examples for every candidate",
    "averaging": "that score is no mean over the same examples for every candidate",
}
# These options govern the claims about further scores too.
_FOR_EVERY_SCORE = ("anytime", "inequality", "gibbs", "slab")


def refuse_pairs(settings: "Settings") -> None:
    given = _given(settings)
    for (first, second), reason in _CLASHES.items():
        # Under anytime, the inequality is kl anyway.
        is_implied = (first, second) == ("anytime", "inequality") and settings.inequality == "kl"
        if first in given and second in given and not is_implied:
            raise _refusal(given[first], given[second], reason)
    for option, ability in _NEEDS.items():
        scores = settings.named_scores if option in _FOR_EVERY_SCORE else settings.named_scores[:1]
        for score in scores:
            if option in given and ability not in score.abilities:
                raise _refusal(spelled("scoring", score.name), given[option], _LACKS[ability])


def _given(settings: "Settings") -> dict[str, str]:
    """The options that are set, each as the user wrote it."""
    given = {settings.method: f"method {settings.method}"}
    for name in ("anytime", "per_class", "could_be_best", "require", "human", "scoring"):
        if getattr(settings, name):
            given[name] = spelled(name)
    for name in ("baseline", "macro", "pick", "target_guarantee", "tolerance", "positive_class", "error_scale"):
        if getattr(settings, name) is not None:
            given[name] = spelled(name)
    if settings.wins:
        given["wins"] = spelled("scoring", "wins")
    if settings.inequality is not None:
        given["inequality"] = f"inequality {settings.inequality}"
    if settings.threshold_option is not None:
        given["threshold"] = spelled(settings.threshold_option)
    return given


def _refusal(first: str, second: str, reason: str) -> InputError:
    return InputError(f"{first} cannot go with {second}: {reason}. Leave one of them out.")
