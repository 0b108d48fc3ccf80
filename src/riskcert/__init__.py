"""Certified model selection: choose a model by its score, and get a guarantee that still holds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from riskcert.store import pickles as _pickles

__version__ = "0.3.0"

# A pickle of an earlier release imports the modules of that release, right after this one.
_pickles.supply_vanished_modules()

if TYPE_CHECKING:
    from riskcert import bounds as bounds
    from riskcert import continuous as continuous
    from riskcert import posteriors as posteriors
    from riskcert import priors as priors
    from riskcert import sequences as sequences
    from riskcert.autofit.monitoring import check as check
    from riskcert.certificate import Certificate as Certificate
    from riskcert.comparison import Comparison as Comparison
    from riskcert.comparison import compare as compare
    from riskcert.errors import InputError as InputError
    from riskcert.estimators.fitted import certify as certify
    from riskcert.estimators.linear.classifier import GibbsLinearClassifier as GibbsLinearClassifier
    from riskcert.estimators.linear.polynomial import GibbsPolynomialRegressor as GibbsPolynomialRegressor
    from riskcert.estimators.search import CertifiedSearch as CertifiedSearch
    from riskcert.estimators.trees.estimator import GibbsTreeClassifier as GibbsTreeClassifier
    from riskcert.estimators.voting.estimator import CertifiedVotingClassifier as CertifiedVotingClassifier
    from riskcert.estimators.voting.forest import CertifiedForestClassifier as CertifiedForestClassifier
    from riskcert.planning import plan as plan
    from riskcert.racing.api import race as race
    from riskcert.racing.api import race_async as race_async
    from riskcert.ranking import Ranking as Ranking
    from riskcert.ranking import rank as rank
    from riskcert.readers.api import read as read
    from riskcert.saving import load as load
    from riskcert.saving import save as save
    from riskcert.selection import Choice as Choice
    from riskcert.selection import select as select
    from riskcert.selection import select_from_means as select_from_means
    from riskcert.verification import verify as verify
    from riskcert.votes import certify_vote as certify_vote

# Loaded on first use, so that `riskcert select` does not pay for scikit-learn, matplotlib or torch.
_SUBPACKAGES = ("bounds", "continuous", "posteriors", "priors", "sequences")
_HOMES = {
    "select": "selection",
    "select_from_means": "selection",
    "Choice": "selection",
    "compare": "comparison",
    "race": "racing.api",
    "race_async": "racing.api",
    "Comparison": "comparison",
    "rank": "ranking",
    "Ranking": "ranking",
    "plan": "planning",
    "read": "readers.api",
    "verify": "verification",
    "Certificate": "certificate",
    "InputError": "errors",
    "CertifiedSearch": "estimators.search",
    "certify": "estimators.fitted",
    "GibbsTreeClassifier": "estimators.trees.estimator",
    "CertifiedForestClassifier": "estimators.voting.forest",
    "CertifiedVotingClassifier": "estimators.voting.estimator",
    "certify_vote": "votes",
    "GibbsLinearClassifier": "estimators.linear.classifier",
    "GibbsPolynomialRegressor": "estimators.linear.polynomial",
    "save": "saving",
    "load": "saving",
    "check": "autofit.monitoring",
}

# `torch` is not listed: it is an extra, and `from riskcert import *` must work without it.
__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in (*_SUBPACKAGES, "torch"):
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
