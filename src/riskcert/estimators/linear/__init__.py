"""Linear classifiers and polynomial regressors, whose posteriors are clouds of particles."""
