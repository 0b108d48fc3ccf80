"""Averaging on sequences: predict, then update.

The guarantees here concern regret or expectation. None of them is a certificate. Context trees need the `sequences`
extra.
"""

from riskcert.sequences._context_tree import ContextTree, ContextTreeMixture
from riskcert.sequences._hedge import Hedge
from riskcert.sequences._progressive import ProgressiveMixture
from riskcert.sequences._results import ExpectationBound, Regret

__all__ = ["ContextTree", "ContextTreeMixture", "ExpectationBound", "Hedge", "ProgressiveMixture", "Regret"]
