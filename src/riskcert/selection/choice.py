"""The result of a selection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Certificate
from riskcert.checks import Floats, whole
from riskcert.data.seeds import RandomState, resolve_seed, stream
from riskcert.posteriors import objective
from riskcert.report import Candidates, Content, Curve, Result, view
from riskcert.report.verdict import Verdict
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.notes import pick_notes
from riskcert.selection.picks import Pick, candidate_bounds, gibbs_pick
from riskcert.selection.settings import VARIANCE_RULES


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Result):
    """A pick with its guarantee. All its certificates hold together at the stated confidence.

    It is true unless something is `unmet`, so ``assert riskcert.select(...)`` is the gate that ``--gate`` is.

    Attributes
    ----------
    best : the name, or column number, of the single pick; None under methods gibbs and slab, and if no candidate is
        shown to meet `require` and `tolerance`. The certificates are then about the one that comes closest.
    certificate : covers `best`; under gibbs and slab, the random pick.
    gibbs_certificate : covers `sample`. Under occam and draw, `sample` always gives `best`, and this is `certificate`.
    improvement : the certificate against the baseline, if one was named. A positive `guarantee` means better.
        If the pick is the baseline, it is about the best challenger.
    could_be_best : the candidates among which the truly best one is, best observed first, if asked for.
    slices : the pick's certificate on each slice, if `by` was given.
    meets_target : whether the pick's guarantee meets `target_guarantee`, if one was given.
    limits : the certificate for each limit in `require`.
    unmet : the limits that are not shown to hold, with "baseline" for `tolerance` and "target" for the target.
    certificates : all of the call's certificates, `certificate` first.
    """

    best: Any
    certificate: Certificate
    gibbs_certificate: Certificate
    improvement: Certificate | None
    could_be_best: list[Any] | None
    slices: Mapping[Any, Certificate]
    meets_target: bool | None
    limits: Mapping[str, Certificate]
    unmet: list[str]
    certificates: tuple[Certificate, ...]
    _candidates: ScoredCandidates
    _pick: Pick
    _random_pick: Pick
    _columns: Mapping[str, Any]
    _notes: tuple[str, ...]
    _verdict: Verdict | None

    def __bool__(self) -> bool:
        return not self.unmet

    @property
    def names(self) -> Sequence[Any]:
        """The candidates, in the order of `posterior`."""
        return self._candidates.names

    @property
    def posterior(self) -> Floats:
        """The weights of the random pick."""
        return self._random_pick.weights

    @property
    def threshold(self) -> float | None:
        """Under a limit such as `min_precision`, the least score of `best` that counts as positive; otherwise None."""
        return self.certificate.evidence.get("threshold")

    @property
    def beta(self) -> float | None:
        """The Gibbs parameter, which multiplies the mean loss; None if the posterior is not a Gibbs distribution."""
        return self._random_pick.detail.get("beta")

    def sample(self, size: int = 1, random_state: RandomState = None) -> NDArray[Any]:
        """Names drawn from the posterior. `gibbs_certificate` covers using a fresh draw for each new example."""
        size = whole("size", int(size) if isinstance(size, bool) else size, 0)
        drawn = stream(resolve_seed(random_state), "sample").choice(len(self.names), size, p=self.posterior)
        return drawn if isinstance(self.names, range) else np.fromiter(self.names, object)[drawn]

    def _certificates(self) -> tuple[Certificate, ...]:
        return self.certificates

    def _content(self, *, detailed: bool) -> Content:
        candidates, pick, local = self._candidates, self._pick, self._pick.localised
        return Content(
            title="Certified selection",
            certificates=self.certificates,
            notes=(*pick_notes(pick, self.certificate, candidates), *self._notes),
            margin=view.margin_parts(self.certificate, local.unshared if local else None),
            candidates=Candidates(
                names=self.names,
                observed=candidates.means,
                bounds=self._candidate_bounds() if detailed else None,
                weights=self.posterior if self._random_pick.position is None else None,
                pick=None if self.best is None else pick.position,
                extra=self._columns,
            ),
            curve=self._curve() if detailed else None,
            verdict=self._verdict,
            brief=(self.gibbs_certificate,) if pick is not self._random_pick else (),
        )

    def _candidate_bounds(self) -> Floats | None:
        if self._pick.position is None:
            return None
        if self._pick.rivals is not None:
            return self._pick.rivals.bounds
        if self._pick.localised or "pool_size" in self._pick.detail:
            return np.where(self._pick.weights > 0, self.certificate.bound, np.nan)
        return candidate_bounds(self._candidates, self._pick.rule, self.certificate.steps[-1].delta)

    def _curve(self) -> Curve | None:
        if self.beta is None:
            return None
        rule, delta, n = self._random_pick.rule, self.gibbs_certificate.steps[-1].delta, self._candidates.n
        betas = np.union1d(np.geomspace(1, max(10 * n, 3 * self.beta), 120), [self.beta])
        if rule in VARIANCE_RULES.values():
            values = [gibbs_pick(self._candidates, rule, delta, beta).measured.bound(rule, delta) for beta in betas]
        else:
            bound = objective(rule, n, delta)
            values = [bound(point.empirical_loss, point.kl) for point in map(self._candidates.pooled.at, betas)]
        return Curve(betas, np.minimum(values, 1), self.beta)
