"""Picking under limits: on other metrics, against a baseline, and on the pick's own guarantee."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Call, Certificate, Finding
from riskcert.checks import Floats
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import OutOfRangeError, UnitsInDoubt
from riskcert.errors import InputError, MisreadError
from riskcert.report import view
from riskcert.report.verdict import Line, Name, Sentence, Sheet, Verdict
from riskcert.selection import claims
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.notes import tolerance_figure
from riskcert.selection.picks import Pick, candidate_bounds, named_pick
from riskcert.selection.requirement import Requirement
from riskcert.selection.settings import Settings

Mask = NDArray[np.bool_]


class Screen:
    """Every candidate against one requirement. The limits hold for all at once, so the pick may depend on them.

    Attributes
    ----------
    met : which candidates are shown to meet it.
    shortfall : by how much each one's bound misses it, as a loss.
    """

    def __init__(self, text: str, main: ScoredCandidates, settings: Settings, call: Call, fraction: float) -> None:
        self._wanted = wanted = Requirement.parse(text)
        scoring = replace(wanted.scoring, missing=main.table.scoring.missing)
        if call.recipe.wording < 3 and scoring.threshold_written == "plain" and (scoring.threshold or 0) < 1:
            scoring = replace(scoring, threshold_written=None)  # earlier certificates rightly took it for a fraction
        try:
            table = main.table.other(wanted.column, scoring)
        except OutOfRangeError as error:
            raise InputError(
                f"For the limit {text!r}: {error.cause} State the range in the limit, as in "
                f"'{wanted.column}[LOW,HIGH]', or limit a quantile, as in 'p95({wanted.column})'."
            ) from None
        except UnitsInDoubt as error:
            raise wanted.units_question(str(error)) from None
        except MisreadError:
            raise
        except InputError as error:
            raise InputError(f"The limit {text!r} cannot be read from these results. {error}") from None
        self._candidates = ScoredCandidates(table, main.prior, macro=settings.macro is not None)
        self._rule = replace(settings, inequality=None).single_rule(call, binary=table.binary)
        self._event, self._scale = f"the limit {text}", wanted.scale(table.binary)
        bounds = candidate_bounds(self._candidates, self._rule, call.share(self._event, fraction))
        self.met: Mask = wanted.is_met(bounds, self._scale)
        allowed = (wanted.allowed - self._scale.at_zero) / (self._scale.at_one - self._scale.at_zero)
        self.shortfall: Floats = np.maximum(bounds - allowed, 0)

    def finding(self, pick: Pick, like: Finding, main: LossTable) -> Finding:
        assert pick.position is not None
        wanted, table = self._wanted, self._candidates.table
        said = [text for text in like.assumptions if text not in (claims.ONLY_TWO_VALUES, claims.gaps_assumption(main))]
        if wanted.scoring.threshold is None:
            low, high = wanted.scoring.value_range
            values = (
                f"{low:.15g} or {high:.15g}" if self._rule == "occam_binomial" else f"from {low:.15g} to {high:.15g}"
            )
            said.append(f"Values of {wanted.column} not yet seen are also {values}.")
        if table.gaps:
            said.append(f"Missing values of {wanted.column} ({table.gaps:,}) count as the worst.")
        return replace(
            like,
            scale=self._scale,
            limits=[replace(named_pick(self._candidates, self._rule, pick.position), event=self._event).limit],
            assumptions=(*said, *claims.reading_assumptions(table, macro=self._candidates.strata is not None)),
            shown=None,
            evidence={**like.evidence, "limit": wanted.text},
        )


def preferred(
    candidates: ScoredCandidates,
    bounds: Floats,
    prices: Floats | None,
    screens: Sequence[Screen],
    meets_target: Any,
    no_worse: Callable[[int], bool] | None,
) -> int:
    """The cheapest, or else the best, that meets everything; if none does, the one that comes closest.

    `no_worse` is costly, so it is asked only until one candidate passes.
    """
    misses, shortfall = np.zeros((2, len(bounds)))
    for screen in screens:
        misses, shortfall = misses + ~screen.met, shortfall + screen.shortfall
    merit, eligible = (candidates.means, bounds), (misses == 0) & meets_target
    order = np.lexsort(merit if prices is None else (*merit, prices))
    passing = (i for i in order[eligible[order]].tolist() if no_worse is None or no_worse(i))
    return next(passing, int(np.lexsort((*merit, shortfall, misses))[0]))


def _limits(certificates: Sequence[Certificate]) -> Iterator[tuple[str, Certificate, bool]]:
    """Each limit that was asked for, the certificate that answers it, and whether it is met."""
    first = certificates[0]
    settings = Settings(**first.evidence["selection"]["settings"])
    if settings.target_guarantee is not None:
        yield "target", first, bool(settings.meets_target(first.bound, first.claim.scale))
    by_text = {each.evidence["limit"]: each for each in certificates if "limit" in each.evidence}
    pick = first.claim.subject
    for text in settings.require:
        claim, bound = by_text[text].claim, by_text[text].bound
        yield text, by_text[text], claim.subject == pick and bool(Requirement.parse(text).is_met(bound, claim.scale))
    if settings.tolerance is not None:
        (gain,) = (each for each in certificates if "baseline_picked" in each.evidence)
        is_within = gain.claim.subject == pick and gain.guarantee >= -settings.tolerance
        yield "baseline", gain, gain.evidence["baseline"] == pick if gain.evidence["baseline_picked"] else is_within


def reading_notes(settings: Settings) -> list[str]:
    """The table's own notes concern the main metric, and may call these columns unused."""
    columns = dict.fromkeys(repr(Requirement.parse(text).column) for text in settings.require)
    return [f"Read for the limits: {', '.join(columns)}."] if columns else []


def unmet(certificates: Sequence[Certificate]) -> list[str]:
    return [text for text, _, met in _limits(certificates) if not met]


def outline(certificates: Sequence[Certificate]) -> dict[str, Any]:
    """What a selection's file says of its limits. A script must not take a candidate that misses one for the best."""
    guarantees = {each.evidence["limit"]: each.guarantee for each in certificates if "limit" in each.evidence}
    missed = unmet(certificates)
    none = {"best": None, "closest": certificates[0].evidence["pick"]} if missed else {}
    return {"limits": guarantees, "unmet": missed, **none}


def verdict(
    certificates: Sequence[Certificate], settings: Settings, met: Mapping[str, Mask], *, by_cost: bool
) -> Verdict:
    """`met` has each candidate's outcome for the limits on which all were tested."""
    first, lines, said = certificates[0], [], list[Sentence]()
    pick, size = Name(first.claim.subject), first.claim.n_candidates
    for text, certificate, is_met in _limits(certificates):
        figures = view.observed_text(certificate), f"{view.side(certificate)} {view.bound_text(certificate)}"
        if text == "baseline":
            allowed = f", within {tolerance_figure(settings.tolerance or 0, certificate.claim.scale)}"
            verb, label = "be", f"no worse than {certificate.evidence['baseline']}{allowed * bool(settings.tolerance)}"
            figures = ("", "is the baseline") if certificate.evidence["baseline_picked"] else figures
        elif text == "target":
            verb, label = "reach", f"a guarantee of {settings.target_guarantee:g}"
        else:
            verb, label = "meet the limit", Requirement.parse(text).label
        others = f"{met[text].sum():,} of {size:,}" if text in met else ""
        lines.append(
            Line((Name(label), *figures, "met" if is_met else "not shown", others), "passed" if is_met else "open")
        )
        if not is_met:
            nobody = ", nor is any other candidate" * (text in met and not met[text].any())
            said.append((pick, f" is not shown to {verb} ", Name(label), f"{nobody}."))
    sheet = Sheet("The limits", ("Limit", "Observed", "Guaranteed", "Outcome", "Met by"), lines)
    if not said:
        which = (
            "shown" if settings.pick is not None else f"the {'cheapest' if by_cost else 'best'} candidate that is shown"
        )
        return Verdict("Every limit is met", "passed", [(pick, f" is {which} to meet them all.")], [sheet])
    if settings.pick is not None:
        return Verdict("The named candidate is not shown to meet every limit", "open", said, [sheet])
    closest = ("There is no pick. The figures below are for ", pick, ", which comes closest.")
    return Verdict("No candidate is shown to meet every limit", "open", [closest, *said], [sheet])
