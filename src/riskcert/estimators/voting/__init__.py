"""Forests and other committees of estimators, with certified votes."""
