"""The frozen record that every rendering shows: a claim and its derivation."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Literal, NoReturn

import numpy as np

from riskcert.certificate import upgrade
from riskcert.certificate.facts import Facts
from riskcert.certificate.scale import Scale
from riskcert.certificate.wording import printable, statement

FORMAT = "riskcert-certificates"
VERSION = 1
Covers = Literal["single model", "random pick", "vote", "set of candidates", "ranking"]
# A number, a list of numbers, or the name of an earlier step.
Input = int | float | str | tuple[int | float, ...]


class FrozenDict(dict[str, Any]):
    """A read-only dict that, unlike MappingProxyType, can be pickled with the estimator that holds it."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A certificate cannot be changed.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return FrozenDict, (dict(self),)


def freeze(value: Any) -> Any:
    """`value` as immutable data that JSON holds exactly. Infinities and NaN become text, which `float` reads back."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return tuple(map(freeze, value))
    if isinstance(value, Mapping):
        return FrozenDict({str(key): freeze(item) for key, item in value.items()})
    if is_dataclass(value):
        return FrozenDict({field.name: freeze(getattr(value, field.name)) for field in fields(value)})
    raise TypeError(f"A certificate holds only JSON data, not {type(value).__name__}.")


def checksum(document: Mapping[str, Any]) -> str:
    """SHA-256 of everything but the `checksum` key. It detects damage and edits; it is not a signature."""
    content = json.dumps({key: value for key, value in document.items() if key != "checksum"})
    # Tools that rewrite JSON turn 1.0 into 1, so whole floats are hashed as integers.
    numbers_alike = json.loads(content, parse_float=lambda text: int(x) if (x := float(text)).is_integer() else x)
    return hashlib.sha256(json.dumps(numbers_alike, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


@dataclass(frozen=True)
class Claim:
    """What a certificate's bound is about.

    Attributes
    ----------
    covers : the kind of predictor. The bound says nothing of any other.
    subject : its name, as the subject of a sentence: a candidate's name, "the random pick", "the forest's vote".
    scale : the bounded quantity in the user's units.
    n_examples : the independent units (rows, or groups) that certify.
    observed : the quantity as measured on them, as a loss, or None.
    assumptions : what must be true for the bound to hold, a plain sentence each.
    n_candidates : how many candidates the choice was made among; None for an infinite class.
    population : where the bound applies, completing "on ...".
    loss_range : the values that the quantity can take, as a loss. A bound at its top is vacuous.
    """

    covers: Covers
    subject: str
    scale: Scale
    n_examples: int
    observed: float | None
    assumptions: tuple[str, ...]
    n_candidates: int | None = None
    population: str = "new examples like these"
    loss_range: tuple[float, float] = (0.0, 1.0)


@dataclass(frozen=True)
class Step:
    """One use of a rule. Steps that name the same `event` rest on it together, and its `delta` is spent once."""

    name: str
    rule: str
    inputs: Mapping[str, Input]
    event: str | None
    delta: float
    output: float


@dataclass(frozen=True, repr=False)
class Certificate:
    """An upper bound on an expected loss, with the derivation that `riskcert.verify` redoes.

    Attributes
    ----------
    claim : what is bounded, for which predictor, on which assumptions.
    confidence_level : the probability with which all certificates from the same call hold together.
    bound : the upper bound, as a loss.
    guarantee : the same bound in the user's units and direction.
    steps : the derivation; the last output is the bound.
    evidence : what ties the numbers to the data: hashes, seeds, options, the posterior.
    """

    claim: Claim
    confidence_level: float
    bound: float
    guarantee: float
    steps: tuple[Step, ...]
    evidence: Mapping[str, Any]
    checksum: str

    @property
    def covers(self) -> Covers:
        """The kind of predictor that the bound is about: "single model", "random pick", "vote" or a set."""
        return self.claim.covers

    @property
    def facts(self) -> Facts:
        """What made it, which question it answers, its unit, and how its choice was paid for."""
        if upgrade.is_older(self):
            return upgrade.inferred_facts(self)
        return Facts(**self.evidence["facts"])

    @property
    def n_examples(self) -> int:
        """How many independent rows, or groups, certify."""
        return self.claim.n_examples

    @property
    def vacuous(self) -> bool:
        """Whether the bound says nothing that the loss's range does not."""
        return self.bound >= self.claim.loss_range[1]

    def __str__(self) -> str:
        return " ".join([statement(self), *map(printable, self.claim.assumptions)])

    def __repr__(self) -> str:
        return (
            f"Certificate(bound={self.bound!r}, covers={self.covers!r}, subject={self.claim.subject!r}, "
            f"confidence_level={self.confidence_level!r}, n_examples={self.n_examples})"
        )

    def to_json(self) -> str:
        """The certificate file's text, for this certificate alone."""
        return to_json([self])


def to_json(certificates: Sequence[Certificate], summary: Mapping[str, Any] | None = None) -> str:
    """The file's text. The keys of `summary` stand beside the certificates, under the same checksum."""
    document = freeze({**(summary or {}), "format": FORMAT, "version": VERSION, "certificates": list(certificates)})
    return json.dumps({**document, "checksum": checksum(document)}, indent=2, allow_nan=False) + "\n"
