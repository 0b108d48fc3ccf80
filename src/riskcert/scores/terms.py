"""What a score is asked for, and what it answers: the terms of a limit, and its derivation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from riskcert.bounds import localised
from riskcert.certificate import Call, Limit, Measurement
from riskcert.certificate.rules import all_rules
from riskcert.checks import Floats
from riskcert.data.seeds import Seed

ANYTIME_RULE = "pac_bayes_kl_anytime"
DIRICHLET = "dirichlet"


@dataclass(frozen=True)
class Terms:
    """The terms on which a limit is to be taken.

    Attributes
    ----------
    event : the line of the call's ledger that pays for it.
    price : what it cost to choose the candidate on these same rows, in nats: ln(1 / prior mass).
    rule : the rule that the user's `inequality` or `anytime` asks for; None leaves it to the score.
    """

    call: Call
    event: str
    price: float
    seed: Seed
    rule: str | None = None

    @property
    def delta(self) -> float:
        return self.call.shares[self.event]

    @property
    def anytime(self) -> bool:
        return self.rule == ANYTIME_RULE

    def bets(self, samples: Sequence[Floats], observed: float) -> "Derivation":
        """The limit from bets on one candidate's own losses."""
        further = own_bets(samples, self.delta, 0.0 - self.price, self.seed) | {"empirical_loss": observed}
        measured = Measurement(int(further["n"]), observed, self.price, further=further)
        return Derivation.of(Limit(measured, self.event, "localised_bet"))


@dataclass(frozen=True, eq=False)
class Derivation:
    """The steps to an upper limit on a loss, with the n and the observed loss that its claim will show."""

    limits: Sequence[Limit]
    shown: Measurement
    evidence: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, limit: Limit) -> "Derivation":
        """One that takes a single step."""
        assert isinstance(limit.of, Measurement)
        return cls([limit], limit.of)

    @classmethod
    def combined(cls, rule: str, **steps: "Derivation") -> "Derivation":
        """Arithmetic on limits of a single step each, which are named as the rule's inputs. The first gives the n."""
        limits = [replace(step.limits[0], name="mean" if name == "loss" else name) for name, step in steps.items()]
        last = Limit({name: limit.name for name, limit in zip(steps, limits, strict=True)}, None, rule)
        # The observed loss is worked out as `verify` does it, since a root near 0 would magnify any other rounding.
        observed = all_rules()[rule].observed({name: _observed(step.limits[0]) for name, step in steps.items()})
        return cls([*limits, last], replace(next(iter(steps.values())).shown, loss=observed))

    def bound(self, call: Call) -> float:
        """What the certificate would say, as a loss. It serves to choose, and is no certificate."""
        outputs: dict[str, float] = {}
        for limit in self.limits:
            assert limit.rule is not None
            if isinstance(limit.of, Measurement):
                outputs[limit.name] = limit.of.bound(limit.rule, call.shares[limit.event or ""])
            else:
                inputs = {name: outputs[step] for name, step in limit.of.items()}
                outputs[limit.name] = all_rules()[limit.rule].function(**inputs)
        return float(outputs[self.limits[-1].name])


def _observed(limit: Limit) -> float | None:
    assert limit.rule is not None
    return all_rules()[limit.rule].observed(limit.inputs(limit.rule))


def own_bets(samples: Sequence[Floats], delta: float, log_mass: float, seed: Seed) -> dict[str, float]:
    """What `localised_bet` takes for one candidate's own wealth, times its prior mass. It needs no rival's results.

    Several `samples` of the same loss, such as several matchings, have their wealths averaged.
    """
    aim = max(delta * math.exp(log_mass), 1e-300)
    parts = []
    for number, losses in enumerate(samples):
        own_seed = seed.for_losses(losses) + number
        parts.append(localised.split_bets(localised.sample_of(losses, own_seed), delta=aim, seed=own_seed))
    return localised.pooled(parts).inputs(aim) | {"log_prior": log_mass}
