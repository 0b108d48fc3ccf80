from dataclasses import replace

import numpy as np
import pytest

from riskcert import bounds
from riskcert.certificate import Call, Finding, Limit, Measurement, Scale, wording
from riskcert.report import Candidates, Content, Curve, Result

N = 500


class Shown(Result):
    def __init__(self, content):
        self.content = content

    def _certificates(self):
        return self.content.certificates

    def _content(self, *, detailed):
        return self.content


def certify(call, event, fraction, covers, subject, scale, measurement, **claim):
    call.share(event, fraction)
    limit = Limit(measurement, event, "pac_bayes_kl_anytime")
    size = claim.get("n_candidates")
    assumed = [wording.UNTUNED_CANDIDATES, wording.candidates_assumption(size)] if size else []
    facts = {"kind": "selection", "payment": "equal prior"}
    return call.issue(Finding(covers, subject, scale, [limit], assumptions=assumed, **facts, **claim))


def build(names, *, slices=(), scale=wording.ACCURACY, pick=None):
    """A choice among `names`, whose losses rise from 0.2, with everything that a result can hold."""
    size = len(names)
    losses = np.round(N * (0.2 + 0.5 * np.linspace(0, 1, size) ** 0.7)) / N
    pick = pick or 0

    def gibbs(beta):
        weights = np.exp(-beta * (losses - 0.2))
        weights /= weights.sum()
        return weights, float(weights @ losses), max(0.0, float(weights @ np.log(np.maximum(weights, 1e-300) * size)))

    betas = np.geomspace(1, 1e4, 30)
    along = np.array(
        [bounds.pac_bayes_kl_anytime(empirical_loss=q, kl=kl, n=N, delta=0.0125) for _, q, kl in map(gibbs, betas)]
    )
    weights, loss, kl = gibbs(betas[along.argmin()])
    call, single = Call(0.95), ("single model", str(names[pick]), scale)
    certificates = [
        certify(call, "the single pick", 0.5, *single, Measurement(N, losses[pick], np.log(size)), n_candidates=size),
        certify(call, "the random pick", 0.25, "random pick", "the random pick", scale, Measurement(N, loss, kl)),
    ]
    for number, name in enumerate(slices):
        part = Measurement(10 + number, 0.25, np.log(size))
        claim = {"population": f"new examples like these in the slice {name}", "role": "further", "slice": str(name)}
        certificates.append(certify(call, f"slice {name}", 0.25 / len(slices), *single, part, **claim))
    levels, where = np.unique(losses, return_inverse=True)
    each = np.array([bounds.pac_bayes_kl_anytime(empirical_loss=q, kl=np.log(size), n=N, delta=0.025) for q in levels])[
        where
    ]
    alone = bounds.pac_bayes_kl_anytime(empirical_loss=losses[pick], kl=0.0, n=N, delta=0.025)
    margin = (("the limited sample", alone - losses[pick]), ("choosing", certificates[0].bound - alone))
    candidates = Candidates(names, losses, each, weights, pick, {"could be best": losses < 0.3})
    curve = Curve(betas, along, float(betas[along.argmin()]))
    return Shown(Content("Certified selection", tuple(certificates), ("A note.",), margin, candidates, curve))


@pytest.fixture(scope="session")
def result_of():
    return build


@pytest.fixture(scope="session")
def shown():
    return Shown


@pytest.fixture(scope="session")
def awkward_names():
    return ["<script>alert(1)</script>", "[red]x", "$a_1$", "=1+1", "$\\nope{$", "\x1b[2Jwiped\nline", "{{ 7*7 }}"]


@pytest.fixture(scope="session")
def bare():
    """No candidates, curve, margin or observed figure, and a bound that says nothing."""
    certificate = certify(
        Call(0.99), "all", 1, "single model", "m", Scale("mean cost", 0, 40), Measurement(3, 1.0, 9.0)
    )
    claim = replace(certificate.claim, covers="vote", subject="the vote", observed=None)
    return Shown(Content("A bare result", (replace(certificate, claim=claim),)))
