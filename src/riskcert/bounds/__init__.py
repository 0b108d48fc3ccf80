"""One pure function a theorem. All take scalars or arrays, round outwards and reject NaN."""

from riskcert.bounds.dirichlet_limit import dirichlet, dirichlet_from_sum
from riskcert.bounds.in_advance import barron_excess, oracle_excess
from riskcert.bounds.kl import binary_kl, kl_inverse, kl_inverse_lower
from riskcert.bounds.mixture import catoni_mixture
from riskcert.bounds.moments import anytime_constant, xi
from riskcert.bounds.occam import occam_bentkus, occam_binomial, occam_hoeffding, occam_kl
from riskcert.bounds.pac_bayes import (
    catoni,
    mcallester,
    mcallester_subset,
    pac_bayes_kl,
    pac_bayes_kl_anytime,
    pac_bayes_kl_lower,
    pac_bayes_lambda,
    pinsker_classic,
    pinsker_quadratic,
    pinsker_refined,
)
from riskcert.bounds.paired import betting_lead, exact_lead
from riskcert.bounds.sampling import monte_carlo, pool_bonus, single_draw
from riskcert.bounds.strata import stratified_mean
from riskcert.bounds.variance import empirical_bernstein, split_kl, unexpected_bernstein
from riskcert.bounds.votes import vote_c_bound, vote_cctnd, vote_first_order, vote_plurality, vote_tandem

__all__ = [
    "anytime_constant",
    "barron_excess",
    "betting_lead",
    "binary_kl",
    "catoni",
    "catoni_mixture",
    "dirichlet",
    "dirichlet_from_sum",
    "empirical_bernstein",
    "exact_lead",
    "kl_inverse",
    "kl_inverse_lower",
    "mcallester",
    "mcallester_subset",
    "monte_carlo",
    "occam_bentkus",
    "occam_binomial",
    "occam_hoeffding",
    "occam_kl",
    "oracle_excess",
    "pac_bayes_kl",
    "pac_bayes_kl_anytime",
    "pac_bayes_kl_lower",
    "pac_bayes_lambda",
    "pinsker_classic",
    "pinsker_quadratic",
    "pinsker_refined",
    "pool_bonus",
    "single_draw",
    "split_kl",
    "stratified_mean",
    "unexpected_bernstein",
    "vote_c_bound",
    "vote_cctnd",
    "vote_first_order",
    "vote_plurality",
    "vote_tandem",
    "xi",
]
