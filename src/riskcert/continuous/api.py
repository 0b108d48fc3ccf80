"""Certifying any parametric model."""

from typing import Any

from riskcert.certificate import Call
from riskcert.checks import flag, positive, whole
from riskcert.continuous.cloud import grow
from riskcert.continuous.picks import PARTICLES, CloudBound, rule_of
from riskcert.continuous.pilot import Cooling
from riskcert.continuous.posterior import ParticlePosterior, SamplerRun
from riskcert.continuous.prior_check import check_prior
from riskcert.continuous.priors import GaussianPrior, Prior, UniformPrior
from riskcert.continuous.user_loss import Function, UserLoss, cells_of, columns_of, counted, data_sha256
from riskcert.data.alignment import refuse_other_order
from riskcert.data.copies import Copies
from riskcert.data.seeds import RandomState, stream
from riskcert.data.split import Split

_REACH = 2.0  # well past the best beta, for the density's tail and in case the bound has a second minimum
_FIXED = "The prior, the loss and any scaling of the data were fixed without looking at these examples."
_ONE_RUN = "This run was not picked from several by its result."
_MATCHING = "The prior's sampler draws exactly from the prior's density."


def certify_gibbs(
    loss: Function,
    prior: Prior,
    data: Any,
    *,
    groups: Any = None,
    gradient: Function | None = None,
    inequality: str = "kl",
    real_repeats: bool = False,
    confidence_level: float = 0.95,
    n_particles: int = 500,
    max_steps: int = 20,
    explore_to: float | None = None,
    random_state: RandomState = None,
    verbose: bool = False,
) -> ParticlePosterior:
    """Find and certify the Gibbs posterior of a model with real parameters.

    A pilot run tunes the temperatures and the proposals, and is thrown away. One run on that frozen schedule then
    gives the particles. The certificates assume nothing about convergence: a poor run only gives a looser bound.

    Parameters
    ----------
    loss : ``loss(parameters, *data)`` gives a value in [0, 1] for every particle and row, of shape
        (n_particles, n_rows). `parameters` has shape (n_particles, n_parameters), and the rows come in blocks.
    prior : a `GaussianPrior`, a `UniformPrior` or your own `Prior`, chosen without looking at `data`.
    data : an array, or a tuple of arrays such as ``(X, y)``, with a row for each example.
    groups : a label for each row, if rows with one label are not independent. The guarantee is then per group.
    gradient : ``gradient(parameters, *data)`` gives, for every particle, the gradient of a smooth stand-in for the mean
        loss on those rows. It steers proposals, which pays beyond a few dozen parameters. It need not be exact, but
        must not be random or depend on the other particles.
    inequality : "kl"; "mcallester" for Theorem 1; or "catoni", tighter at a small KL, which rules out `under`.
    real_repeats : whether equal rows are separate cases. Otherwise, copies beyond chance count once.
    confidence_level : the probability, over the data and the run, with which all certificates hold together.
    n_particles : how many particles there are at each temperature.
    max_steps : the most Metropolis steps at one temperature.
    explore_to : cool at least to this beta, to follow the density further into its tail.
    random_state : the seed. Trying several and keeping the best voids the certificates.
    verbose : whether to show progress on standard error.
    """
    rule, call = rule_of(inequality), Call(confidence_level)
    n_particles, max_steps = whole("n_particles", n_particles, 1), whole("max_steps", max_steps, 0)
    least_beta = 0.0 if explore_to is None else positive("explore_to", explore_to)
    check_prior(prior)
    refuse_other_order(*(data if isinstance(data, tuple) else [data]), groups=groups)
    columns = columns_of(data)
    whole_table = Split.draw(len(columns[0]), prior_fraction=0, groups=groups, random_state=random_state)
    copies = Copies.none(len(columns[0]))
    if not flag("real_repeats", real_repeats):
        copies = Copies.find(cells_of(columns), whole_table.group_codes)
    digest = data_sha256(columns, whole_table)
    columns, groups = counted(columns, copies), copies.among(whole_table.group_codes)
    split = Split.draw(len(copies.kept), prior_fraction=0, groups=groups, random_state=whole_table.seed)
    landscape = UserLoss(loss, gradient, columns, split)
    landscape.check_cells_are_independent(prior.sample(32, stream(split.seed, "check")))

    delta = call.share(PARTICLES, 1)
    options: dict[str, Any] = {"seed": split.seed, "n_particles": n_particles, "max_steps": max_steps}
    cloud, diagnostics = grow(prior, landscape, Cooling(split.n, delta, _REACH, least_beta), verbose=verbose, **options)
    own_prior = () if type(prior) in (GaussianPrior, UniformPrior) else (_MATCHING,)
    evidence = {**options, "explore_to": least_beta, "data_sha256": digest}
    assumptions = (_FIXED, *own_prior, _ONE_RUN)
    run = SamplerRun(call, diagnostics, assumptions, groups is not None, evidence, loss, copies)
    return ParticlePosterior(run, CloudBound(cloud, rule, split.n, delta))
