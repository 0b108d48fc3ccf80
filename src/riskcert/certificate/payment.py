"""Whether a certificate's steps pay for the choice of its predictor, in the way that its facts record."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import logsumexp, rel_entr

from riskcert.certificate import upgrade
from riskcert.certificate.facts import Kind, Payment
from riskcert.certificate.record import Certificate, Step

# A log total this close to 0 is a prior that was meant to add up to 1.
PRIOR_ROUNDING = 1e-6
_SLACK = 1e-9
_PRICE_SLACK = 1e-6
# A step stores an infinite price as a number above this.
_LARGEST_PRICE = 1e300

_LISTED: tuple[Payment, ...] = ("equal prior", "stated prior")
_ANY_PRIOR: tuple[Payment, ...] = ("equal prior", "stated prior", "learnt prior")
# The ways in which each kind of certificate can pay.
PAYMENTS: dict[Kind, tuple[Payment, ...]] = {
    "selection": _LISTED,
    "comparison": _LISTED,
    "fitted models": _LISTED,
    "ranking": ("equal prior",),
    "race": ("finalists",),
    "search": ("equal prior", "learnt prior"),
    "estimator": _ANY_PRIOR,
    "vote": _ANY_PRIOR,
    "particles": _ANY_PRIOR,
    "network": _ANY_PRIOR,
}


class _ImpossiblePrior(Exception):
    """The recorded prior is no distribution over the candidates. The message says why."""


def unpaid(certificate: Certificate) -> Iterator[str]:
    """Every reason why the steps pay less than the choice among the candidates costs."""
    facts = certificate.facts
    if facts.payment not in PAYMENTS[facts.kind]:
        yield f"a certificate of the kind {facts.kind!r} cannot have the payment {facts.payment!r}"
        return
    try:
        price = _least_price(certificate)
    except _ImpossiblePrior as error:
        yield str(error)
        return
    if price is None:
        return
    size = _n_candidates(certificate)
    for step in certificate.steps:
        # Written so that a price of NaN fails.
        if step.event is not None and not _paid(step) >= min(price, _LARGEST_PRICE) - _PRICE_SLACK:
            yield (
                f"step {step.name!r} pays {_paid(step):g} nats, but the choice among {size:,} candidates "
                f"costs {price:g}"
            )


def _n_candidates(certificate: Certificate) -> int:
    return certificate.claim.n_candidates or 1


def _paid(step: Step) -> float:
    """In nats. A rule takes its price as a KL, or as the log of a prior mass."""
    inputs: Mapping[str, Any] = step.inputs
    if "kl" in inputs:
        return float(inputs["kl"])
    return 0.0 - float(inputs.get("log_prior", 0.0))


def _least_price(certificate: Certificate) -> float | None:
    """What every step must pay at least, in nats. None if there was no choice, or only the data can show its price."""
    if certificate.facts.kind == "vote":
        return _price_of_weights(certificate)
    # The rule for a set of candidates divides its delta among them itself, and so do a ranking's steps.
    if _n_candidates(certificate) == 1 or certificate.covers in ("set of candidates", "ranking"):
        return None
    return _PRICES[certificate.facts.payment](certificate)


def _price_under_equal_prior(certificate: Certificate) -> float:
    size = _n_candidates(certificate)
    if certificate.covers == "single model":
        return math.log(size)
    # A long posterior is not recorded, and then costs at least nothing.
    posterior = certificate.evidence.get("posterior", {})
    return _kl(list(posterior.values()), 1 / size)


def _price_under_stated_prior(certificate: Certificate) -> float | None:
    evidence, size = certificate.evidence, _n_candidates(certificate)
    if "log_prior" not in evidence:
        return None  # A long prior is not recorded, and a short one only beside the picks.
    log_masses = np.array(evidence["log_prior"], dtype=float)
    # The prior may name candidates and give them no weight. Those that it does not name must be left some.
    n_named = evidence.get("prior_names", size if upgrade.is_first_release(certificate) else len(log_masses))
    _check_total(log_masses, size, leaves_some=n_named < size)
    return _price_of_likeliest(certificate, log_masses)


def _price_among_finalists(certificate: Certificate) -> float:
    log_masses = np.log(list(certificate.evidence["finalists"].values()))
    _check_total(log_masses, _n_candidates(certificate))
    return _price_of_likeliest(certificate, log_masses)


def _price_under_learnt_prior(certificate: Certificate) -> None:
    """The prior was made from other rows, so only the data can show what it was."""


_PRICES: dict[Payment, Callable[[Certificate], float | None]] = {
    "equal prior": _price_under_equal_prior,
    "stated prior": _price_under_stated_prior,
    "finalists": _price_among_finalists,
    "learnt prior": _price_under_learnt_prior,
}


def _price_of_likeliest(certificate: Certificate, log_masses: Any) -> float:
    # A posterior can equal the prior, and a baseline's mass goes to its challengers. Either can be free.
    if certificate.covers != "single model" or certificate.facts.against_baseline:
        return 0.0
    return -float(log_masses.max())


def _price_of_weights(certificate: Certificate) -> float:
    """A vote records its weights and any unequal prior whole, so its KL can be taken again."""
    evidence, size = certificate.evidence, _n_candidates(certificate)
    weights = evidence["weights"]
    if len(weights) != size:
        raise _ImpossiblePrior(f"it counts {size:,} voters, but weighs {len(weights):,}")
    if certificate.covers == "vote" and evidence["inequality"] == "occam":
        return 0.0  # The vote is then one of several committees, which have a prior of their own.
    if certificate.facts.payment == "equal prior":
        return _kl(weights, 1 / size)
    with np.errstate(divide="ignore"):
        _check_total(np.log(evidence["prior"]), size)
    return _kl(weights, evidence["prior"])


def _check_total(log_masses: Any, size: int, *, leaves_some: bool = False) -> None:
    most = -PRIOR_ROUNDING if leaves_some else _SLACK
    if not logsumexp(log_masses) <= most:
        raise _ImpossiblePrior(f"its prior has more mass than {len(log_masses):,} of {size:,} candidates can hold")


def _kl(weights: Any, prior: Any) -> float:
    return float(rel_entr(np.array(weights, dtype=float), np.array(prior, dtype=float)).sum())
