"""What a feature hands over to be certified: measurements, the limits to take on them, and what they are about."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from riskcert.certificate.facts import Kind, Payment, Role, Unit, unit_of
from riskcert.certificate.record import Covers
from riskcert.certificate.rules import all_rules
from riskcert.certificate.scale import Scale
from riskcert.errors import InputError


@dataclass(frozen=True, eq=False)
class Measurement:
    """A predictor's mean loss on independent units. Each figure is one number, or an array over candidates.

    Attributes
    ----------
    n : how many units there are: rows, groups, or Monte-Carlo draws.
    loss : their mean loss, in [0, 1]; or the name of an earlier `Limit` on it.
    divergence : the price of the choice, in nats: ln(1 / prior mass) for one model, and KL for a posterior.
    binary : whether every unit's loss is 0 or 1, which a group's mean is not.
    further : any other inputs that a rule may take, by their names, such as "variance".
    """

    n: Any
    loss: Any
    divergence: Any = 0.0
    _: KW_ONLY
    binary: bool = False
    further: Mapping[str, Any] = field(default_factory=dict)

    @property
    def has_histogram(self) -> bool:
        """Whether `further` holds the losses themselves, as the Dirichlet limit takes them."""
        return "counts" in self.further

    def inputs(self, rule: str) -> dict[str, Any]:
        """These figures, under the names by which `rule` takes them."""
        known = dict.fromkeys(("empirical_loss", "sampled_loss"), self.loss) | dict.fromkeys(("n", "draws"), self.n)
        known |= dict.fromkeys(("kl", "log_density_ratio"), self.divergence) | {"log_prior": 0.0 - self.divergence}
        takes = all_rules()[rule].takes
        if "errors" in takes:
            if not self.binary:
                raise InputError(
                    "The binomial inequality holds only if every loss is 0 or 1, and these are graded values or means. "
                    "Use inequality kl or bentkus; for means of 0-1 results, say binary=True (--binary)."
                )
            known["errors"] = np.rint(self.loss * self.n).astype(np.int64)
        known |= self.further
        return {name: known[name] for name in takes if name in known}

    def bound(self, rule: str, delta: float) -> Any:
        """What `rule` gives, for searching and for tables. It is no certificate."""
        return all_rules()[rule].function(**self.inputs(rule), delta=delta)


@dataclass(frozen=True, eq=False)
class Limit:
    """A step that is yet to be taken.

    Attributes
    ----------
    of : a measurement; or, for plain arithmetic, the rule's inputs, each the name of an earlier limit.
    event : the line of the ledger that pays for it, as given to `Call.share`. Limits may name the same one only if
        a single event implies them all. None for plain arithmetic.
    rule : by default, the Dirichlet limit for graded losses that come with a histogram, or else `Call.default_rule`.
    """

    of: Measurement | Mapping[str, Any]
    event: str | None = None
    rule: str | None = None
    name: str = "bound"

    def inputs(self, rule: str) -> Mapping[str, Any]:
        return self.of.inputs(rule) if isinstance(self.of, Measurement) else self.of


@dataclass(frozen=True, eq=False)
class Finding:
    """All that one certificate needs. The last of `limits` gives its bound; the other fields are as in `Claim`.

    Attributes
    ----------
    kind, payment, role, topic, slice : as in `Facts`.
    assumptions : those besides the independence of the units, which every certificate states.
    grouped : whether the unit is a group of rows.
    distinct_rows : whether copies of a row counted once; `Copies.stated` sets it.
    population : by default, "new examples like these", or groups.
    shown : the n and the observed loss that the claim reports, if they are not those of the first limit.
    evidence : any JSON data or arrays.
    """

    covers: Covers
    subject: str
    scale: Scale
    limits: Sequence[Limit]
    _: KW_ONLY
    kind: Kind
    payment: Payment
    role: Role = "pick"
    topic: str | None = None
    slice: str | None = None
    assumptions: Sequence[str] = ()
    grouped: bool = False
    distinct_rows: bool = False
    n_candidates: int | None = None
    population: str | None = None
    loss_range: tuple[float, float] = (0.0, 1.0)
    shown: Measurement | None = None
    evidence: Mapping[str, Any] = field(default_factory=dict)

    @property
    def unit(self) -> Unit:
        return unit_of(grouped=self.grouped, distinct_rows=self.distinct_rows)

    @property
    def measured(self) -> Measurement:
        measurement = self.shown or self.limits[0].of
        assert isinstance(measurement, Measurement)
        return measurement
