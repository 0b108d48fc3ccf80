"""A decision tree whose prunings are weighed by their Gibbs posterior."""
