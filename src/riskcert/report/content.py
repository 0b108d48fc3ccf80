"""What a result hands to the renderers: certificates and plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from riskcert.certificate import Certificate, Scale
from riskcert.checks import Floats, Indices
from riskcert.report.diagnostics import CertifyingRows, Diagnostics
from riskcert.report.verdict import Verdict


@dataclass(frozen=True)
class Candidates:
    """Equal-length columns. Figures are losses, shown on the scale of the first certificate; NaN means none.

    `bounds` are given only where they hold together with the certificates. `weights` are those of the random pick or
    the vote. `pick` is the position of the single pick. `extra` holds further columns by their heading, shown as they
    are: a cost, or whether the candidate could be the best. Those named in `extra_losses` are shown as `observed` is.
    Those in `extra_in_percent` are fractions, which readers see in percent.
    `caption` replaces the page's own words above the table.
    """

    names: Sequence[object]
    observed: Floats
    bounds: Floats | None = None
    weights: Floats | None = None
    pick: int | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    extra_losses: tuple[str, ...] = ()
    extra_in_percent: tuple[str, ...] = ()
    caption: str = ""


@dataclass(frozen=True)
class Heats:
    """How a search's candidates did in their last round on the training rows. The columns are as in `Candidates`.

    Attributes
    ----------
    losses : on `scale`; NaN for one that was not scored there.
    n_trained, n_scored : the rows that it learned from in that round, and the rows or groups that scored it.
    errors : why it failed, or None.
    """

    scale: Scale
    losses: Floats
    n_trained: Indices
    n_scored: Indices
    errors: Sequence[str | None]


@dataclass(frozen=True)
class Curve:
    """The random pick's bound along beta, and the beta that was chosen."""

    betas: Floats
    bounds: Floats
    chosen: float


@dataclass(frozen=True)
class Content:
    """A result, ready to render. The first certificate is the headline.

    Attributes
    ----------
    notes : plain sentences that a reader should see with the claim: ties, warnings, comparisons.
    margin : where the gap between the headline's observed and certified loss comes from, as (cause, loss) parts.
    verdict : the decision, if one was asked for. It is shown first.
    unasked, idle_notes : those of the certificates and the notes that are shown only with the details.
    facts : what identifies the model and its data, as (label, text). The page lists them.
    tested : the rows that certified, if a score of predictions judged them. The headings then count these.
    diagnostics : what a reviewer of a model looks at. The page shows it, marked as observed.
    heats : for a search, what stands in for the figures of the `candidates` that never met the test rows.
    leads_with_pick : whether the headline is about the one that was picked from the `candidates`, which then come next.
    target_outcome : whether a target is met, for renderings that put the notes out of sight. It holds no user's text.
    trivial_margin : the sum of the parts that were left out of `margin`.
    """

    title: str
    certificates: tuple[Certificate, ...]
    notes: tuple[str, ...] = ()
    margin: tuple[tuple[str, float], ...] = ()
    candidates: Candidates | None = None
    curve: Curve | None = None
    verdict: Verdict | None = None
    unasked: tuple[Certificate, ...] = ()
    facts: tuple[tuple[str, str], ...] = ()
    tested: CertifyingRows | None = None
    diagnostics: Diagnostics | None = None
    heats: Heats | None = None
    idle_notes: tuple[str, ...] = ()
    leads_with_pick: bool = False
    target_outcome: str = ""
    trivial_margin: float = 0.0

    @property
    def whole_margin(self) -> float:
        return self.trivial_margin + sum(part for _, part in self.margin)
