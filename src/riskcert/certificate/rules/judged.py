"""The rules for a human's score that a judge's helps to bound."""

from collections.abc import Mapping
from typing import Any

from riskcert.bounds.judged import corrected_judge, unsqueezed
from riskcert.certificate.rule import Rule
from riskcert.certificate.rules.paired import on_differences


def _observed(inputs: Mapping[str, Any]) -> float:
    return unsqueezed(inputs["empirical_loss"], inputs["weight"], inputs["largest_block"])


_MEAN = Rule(corrected_judge, "Dirichlet limit on a corrected judge", "corrected Dirichlet average", observed=_observed)

RULES = {"corrected_judge": _MEAN, "corrected_judge_excess": on_differences(_MEAN)}
