"""Linear classifiers and polynomial regressors, whose posteriors are clouds of particles."""

from riskcert.store.pickles import earlier_names

__getattr__ = earlier_names(__name__)
