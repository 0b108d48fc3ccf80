"""Where each candidate stands: limits on every score, and a range for every rank."""

from riskcert.ranking.api import rank
from riskcert.ranking.result import Ranking

__all__ = ["Ranking", "rank"]
