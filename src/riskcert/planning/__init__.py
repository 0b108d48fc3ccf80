"""How many examples a selection or a comparison takes."""

from riskcert.planning.api import Plan, plan

__all__ = ["Plan", "plan"]
