"""Whether a challenger is better than a baseline, or at least no worse."""

from riskcert.comparison.api import compare
from riskcert.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
