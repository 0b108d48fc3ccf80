"""How many examples a selection or a comparison takes. Nothing here is a certificate.

`api` takes these steps. The `expectations`, which are stated figures or a `pilot`, give the `variation` of the results
to come. One of the two forecasts turns that into the margin at any n. `sizing` searches for the n that the goal needs,
and `result` holds and prints the plan.
"""

from riskcert.planning.api import plan
from riskcert.planning.result import Plan

__all__ = ["Plan", "plan"]
