"""A predictor together with the certificate that covers it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from riskcert.certificate import Call, Certificate, Covers, Finding, Limit, Measurement, Scale, from_json, problems
from riskcert.certificate.facts import Payment
from riskcert.certificate.wording import ERROR_RATE
from riskcert.data.histogram import Histogram
from riskcert.data.seeds import RandomState, resolve_seed
from riskcert.errors import InputError
from riskcert.report import Content, Result
from riskcert.store.atomic import PathLike
from riskcert.torch import _files
from riskcert.torch._data import Split
from riskcert.torch._losses import Loss, loss_assumption
from riskcert.torch._modules import frozen_copy, state_digest
from riskcert.torch._posterior import RandomModule
from riskcert.torch._reuse import count_certificate
from riskcert.torch._scoring import estimate_loss, score


@dataclass(frozen=True, eq=False, repr=False)
class CertifiedModule(Result):
    """A predictor and its certificate.

    Attributes
    ----------
    module : a frozen copy, in evaluation mode, that later training does not touch. It is all that the certificate
        covers. From `GaussianNetwork.certify` it draws fresh weights for each row; otherwise it is an ordinary module.
    certificate : covers `module`.
    loss : the loss that was certified, if it is not the error rate. `riskcert.verify` scores the data with it.
    """

    module: nn.Module
    certificate: Certificate
    loss: Loss | None = None

    def save(self, path: PathLike) -> None:
        """Write the weights and the certificate to one safetensors file."""
        if not self._is_as_certified():
            raise InputError("The module was changed after it was certified, so its certificate is void. Certify anew.")
        _files.write(path, "CertifiedModule", self.module, {"certificate": self.to_json()})

    @classmethod
    def load(
        cls, path: PathLike, module: nn.Module, *, loss: Loss | None = None, random_state: RandomState = None
    ) -> "CertifiedModule":
        """Read a file that `save` wrote, verify its certificate, and check that the weights are the certified ones.

        Parameters
        ----------
        path : the file.
        module : built by the same code as the saved one, since the file holds no code. It is copied, and gives the
            device.
        loss : the loss that was certified, if it was your own. Only `riskcert.verify` needs it.
        random_state : seeds the predictions of a random module.
        """
        file = _files.SavedFile(path, "CertifiedModule")
        certificates = from_json(file.header["certificate"], file.path).certificates
        found = problems(certificates)
        if found:
            raise InputError(f"The certificate in {file.path} does not verify. {found[0]} Use the original file.")
        evidence, predictor = certificates[0].evidence, frozen_copy(module)
        if certificates[0].covers == "random pick":
            file.fill(predictor, "centre.")
            stds = {name: predictor.get_parameter(name).clone() for name in evidence["random_parameters"]}
            predictor = RandomModule(predictor, stds, evidence["output_shape"], resolve_seed(random_state))
        file.fill(predictor)
        file.confirm(predictor)
        result = cls(predictor, certificates[0], loss)
        if not result._is_as_certified():
            raise file.damaged()
        return result

    def _is_as_certified(self) -> bool:
        return bool(state_digest(self.module) == self.certificate.evidence["weights_sha256"])

    def _recount(self, X: Any, y: Any, groups: Any = None) -> list[Finding]:
        """Score the module again, with the recorded draws if it is random. KL needs the prior, and is not redone."""
        evidence, steps, module = self.certificate.evidence, self.certificate.steps, self.module
        if not self._is_as_certified():
            raise InputError("The module's weights were changed after it was certified.")
        if (self.loss is None) != (self.certificate.claim.scale == ERROR_RATE):
            raise InputError("Its loss differs: give CertifiedModule.load the loss that was certified, and no other.")
        if isinstance(module, RandomModule):
            # A new one, because a sampler that has learnt the module's shortcuts uses up other random numbers.
            stds = {name: law.std for name, law in module.laws.items()}
            module = RandomModule(module.centre, stds, evidence["output_shape"], evidence["seed"])
        divergence = steps[-1].inputs.get("kl", steps[-1].inputs.get("log_density_ratio"))
        split, events = Split._redrawn(evidence, (X, y), groups), [step.event for step in steps]
        return [_finding(module, split, self.loss, events, divergence, evidence, progress=False)]

    def _certificates(self) -> tuple[Certificate, ...]:
        return (self.certificate,)

    def _content(self, *, detailed: bool) -> Content:
        certificate = self.certificate
        evidence, (first, *later) = certificate.evidence, certificate.steps
        observed = certificate.claim.observed or 0.0
        if certificate.covers != "random pick":
            cause = "the sample's size" + (" and the distance from the prior" if first.rule == "single_draw" else "")
            return Content("Certified network", (certificate,), margin=((cause, certificate.bound - observed),))
        note = (
            f"KL from the prior, at scale {evidence['prior_scale']:.3g}: {later[0].inputs['kl']:,.1f} nats. "
            f"The loss was estimated from {first.inputs['draws']:,} independent draws."
        )
        margin = (
            ("the sample's size and KL", certificate.bound - first.output),
            ("the Monte-Carlo estimate", first.output - observed),
        )
        return Content("Certified network", (certificate,), (note,), margin)


def certified(
    call: Call,
    module: nn.Module,
    split: Split,
    loss: Loss | None,
    divergence: float | None,
    options: Mapping[str, Any],
    *,
    paid_for: int,
    progress: bool,
) -> CertifiedModule:
    """Measures and certifies a module, on the events that `call` has paid for, and counts that against the split."""
    split._refuse_sorted_certifying_rows()
    finding = _finding(module, split, loss, list(call.shares), divergence, options, progress=progress)
    result, evidence = CertifiedModule(module, call.issue(finding), loss), finding.evidence
    kind = finding.subject, loss_assumption(loss, evidence["output_shape"])
    # The same weights and seed give the same certificate again.
    count_certificate(split, kind, (evidence["weights_sha256"], evidence.get("seed")), paid_for)
    return result


def _finding(
    module: nn.Module,
    split: Split,
    loss: Loss | None,
    events: Sequence[str | None],
    divergence: Any,
    options: Mapping[str, Any],
    *,
    progress: bool,
) -> Finding:
    """`divergence` is KL for a random module, the log density ratio for a drawn one, and None for any other."""
    n, tried, grouped = split.n_examples, options["candidates_tried"], split._plan.group_codes is not None
    covers: Covers = "single model"
    # A Gaussian prior is centred on weights from other rows. A fixed module is one of the equals that were tried.
    payment: Payment = "equal prior" if divergence is None else "learnt prior"
    unseen = "The prior (the module's weights as given, and the grid of scales) owes nothing to the certifying rows."
    if isinstance(module, RandomModule):
        covers, subject = "random pick", "the network with fresh weights for each prediction"
        sampling = {name: options[name] for name in ("n_draws", "rows_per_draw", "batch_size", "seed")}
        sampled, shape = estimate_loss(module, split, loss, **sampling, progress=progress), module.sampler.output_shape
        observed, options = sampled.loss, {**options, **sampled.further}
        limits = [
            Limit(sampled, events[0], "monte_carlo", "empirical loss"),
            Limit(Measurement(n, "empirical loss", divergence), events[1], "pac_bayes_kl"),
        ]
    else:
        losses, shape = score(module, split, loss, options["batch_size"], progress=progress)
        unit_losses = split._plan.unit_losses(losses)
        observed = math.fsum(unit_losses) / n
        if divergence is None:
            subject, unseen = "the network", "The network was not trained or tuned on the certifying rows."
            histogram = Histogram.of(unit_losses).inputs
            measured = Measurement(n, observed, math.log(tried), binary=loss is None and not grouped, further=histogram)
            limits = [Limit(measured, events[0])]
        else:
            subject = "the drawn network"
            limits = [Limit(Measurement(n, observed, divergence), events[0], "single_draw")]
    choice = (
        "This is not the best of several certificates computed on these rows."
        if tried == 1
        else f"This is one of at most {tried:,} certificates computed on these rows."
    )
    return Finding(
        covers,
        subject,
        ERROR_RATE if loss is None else Scale(),
        limits,
        kind="network",
        payment=payment,
        assumptions=(*split._plan.assumptions, *split._order_assumptions, unseen, loss_assumption(loss, shape), choice),
        grouped=grouped,
        shown=Measurement(n, observed),
        evidence={**split._evidence, **options, "weights_sha256": state_digest(module), "output_shape": shape},
    )
