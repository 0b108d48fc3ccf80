"""Choosing among finitely many candidates: the one chooser, and `select` on top of it."""

from riskcert.selection.api import select, select_from_means
from riskcert.selection.result import Choice

__all__ = ["Choice", "select", "select_from_means"]
