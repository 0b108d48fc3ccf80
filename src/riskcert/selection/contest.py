"""What the chooser works on: a request, and candidates that can be measured as it asks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from riskcert.certificate import Call, Finding, wording
from riskcert.checks import Floats
from riskcert.data.entries import position_of
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.report import Candidates
from riskcert.scores import Derivation, Terms
from riskcert.scores.criteria import Criteria
from riskcert.scores.gaps import Lead
from riskcert.scores.score import IMPROVEMENT
from riskcert.scores.thresholds import LIMITS
from riskcert.selection import shares
from riskcert.selection.parts import Cut, Part, Slice, further_parts, limited_parts
from riskcert.selection.picks import Pick
from riskcert.selection.settings import Settings


@dataclass(frozen=True, eq=False)
class Request:
    """All that one call asks for.

    Attributes
    ----------
    pattern : what all its findings have in common: the kind, the payment, the assumptions and the evidence.
    cuts : the ways in which the rows are cut into slices.
    like : what the examples to come must be like, as in "new examples like these".
    gaps : how many results are missing.
    """

    settings: Settings
    call: Call
    criteria: Criteria
    pattern: Finding
    cuts: Sequence[Cut] = ()
    like: str = "these"
    gaps: int = 0

    def __post_init__(self) -> None:
        self.settings.check_scale(self.criteria.score.scale)
        if self.settings.limit_each_slice and not (self.criteria.limit and self.cuts):
            limits = ", ".join(map(spelled, LIMITS))
            raise InputError(f"{spelled('limit_each_slice')} needs {spelled('by')}, and one of {limits}.")

    @cached_property
    def limited_parts(self) -> list[Part]:
        return limited_parts(self.criteria, self.cuts)

    @cached_property
    def further_parts(self) -> list[Part]:
        return further_parts(self.criteria, self.cuts, self.settings, grouped=self.pattern.grouped)

    @property
    def new_units(self) -> str:
        return wording.new_units(grouped=self.pattern.grouped, like=self.like)

    def terms(self, event: str, price: float) -> Terms:
        return Terms(self.call, event, float(price), self.settings.seed_in(self.call), self.settings.named_rule)


class Contest(ABC):
    """Candidates, with the means to measure them. It takes limits at the shares that the chooser has set aside.

    `TableContest` has a table of losses, and `OutputContest` has each candidate's outputs.
    """

    # The rules whose claims assume that the user's seed was not chosen by the results.
    seeded_rules: ClassVar[tuple[str, ...]] = (
        "localised_binomial",
        "localised_bet",
        "localised_excess",
        "ratio_of_blocks",
        "excess_of_blocks",
        "f1_strata",
    )

    def __init__(self, request: Request, names: Sequence[Any]) -> None:
        self.request, self.names = request, names
        self.settings, self.call = request.settings, request.call
        baseline = request.settings.baseline
        self.baseline = None if baseline is None else position_of(baseline, names, "baseline")

    def plan(self) -> shares.Plan:
        """Which events the call has to pay for."""
        request = self.request
        return shares.Plan(
            random_share=self.random_share,
            threshold_weight=request.criteria.limit.weight if request.criteria.limit else 0,
            limited={part.event: part.fraction for part in request.limited_parts},
            further={part.event: part.fraction for part in request.further_parts},
            gap=request.criteria.score.gap_events(IMPROVEMENT),
        )

    @property
    def pick_events(self) -> shares.PickEvents:
        return shares.pick_events(self.settings, self.random_share)

    @property
    @abstractmethod
    def random_share(self) -> float:
        """Under method auto, the random pick's part of what the picks may spend; 0 if there is no random pick."""

    @property
    @abstractmethod
    def observed(self) -> Floats:
        """Each candidate's observed loss."""

    @abstractmethod
    def log_prior(self) -> Floats:
        """Each candidate's log prior mass."""

    @abstractmethod
    def subject(self, position: int) -> str:
        """A candidate as a sentence names it."""

    @abstractmethod
    def bounds(self) -> Floats:
        """Each candidate's own bound on the single pick's event, on which all hold together; NaN if it has none."""

    @abstractmethod
    def picks(self, named: int | None) -> list[Pick]:
        """The single pick, the random pick, or both in that order. The single one is `named`, or else the best."""

    @abstractmethod
    def headline(self, pick: Pick) -> Derivation:
        """The limit on a pick's headline score."""

    @abstractmethod
    def on_part(self, pick: Pick, part: Part) -> Derivation | None:
        """The limit on a pick's score in a part, at the price of choosing that pick; None if no row counts."""

    @abstractmethod
    def gap(self, ahead: int | Floats, behind: int, terms: Terms, where: Slice | None = None) -> Derivation | None:
        """An upper limit on the loss of `ahead` minus that of `behind`, overall or in a slice; None if no row counts.

        `ahead` is a candidate, or the weights of a random pick. A missing result counts against it, on either side.
        """

    @abstractmethod
    def pair_losses(self, ahead: int, behind: int, where: Slice | None = None) -> Floats:
        """The observed losses of two candidates, overall or in a slice, to be shown beside their `gap`."""

    def lead(self, ahead: int, behind: int, where: Slice | None = None) -> Lead | None:
        """The units' own differences, on which `gap` rests; None if it rests on something else."""
        return None

    @abstractmethod
    def loss_table(self) -> LossTable:
        """Every candidate's losses on the same units."""

    def standings(self, picks: Sequence[Pick]) -> Candidates:
        """Every candidate's figures, for a report. Only a pick's own bound need have been worked out."""
        return Candidates(self.names, *self._figures(picks[0]), picks[-1].weights, picks[0].position)

    @abstractmethod
    def _figures(self, pick: Pick) -> tuple[Floats, Floats | None]:
        """The observed losses, and the bounds that hold together with the pick's."""

    def merits(self) -> Floats:
        """What tells the candidates apart, the least being the best."""
        return self.bounds()

    def least_gaps(self, prices: Floats) -> Floats:
        """For each candidate, a figure that its `gap` cannot get under. It only saves work."""
        assert self.baseline is not None
        return self.observed - self.observed[self.baseline]

    def on_limited_parts(self, pick: Pick) -> list[tuple[Part, Derivation]]:
        """The limits that the pick's threshold was chosen to meet."""
        return []

    def evidence(self, position: int) -> Mapping[str, Any]:
        """What the certificates about one candidate record of it."""
        return {}

    def assumptions(self, rule: str) -> tuple[str, ...]:
        """What it takes for a rule to suit these results."""
        return ()
