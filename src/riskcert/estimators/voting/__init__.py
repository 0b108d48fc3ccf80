"""Forests and other committees of estimators, with certified votes."""

from riskcert.store.pickles import earlier_names

__getattr__ = earlier_names(__name__)
