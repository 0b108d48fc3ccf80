"""Does a guarantee fail no more often than it says, in a world whose true risks are known?

A trial returns (bound, true risk) pairs, one for each certificate of a call, each risk that of the predictor which the
certificate covers. The trial fails if any bound is below its risk. A low confidence level, such as 0.7, makes
failures common enough for a few hundred trials to expose an invalid rule.
"""

import math
from itertools import combinations_with_replacement

import numpy as np
from scipy.stats import binom

FALSE_ALARM = 1e-3


def _fails(pairs):
    pairs = list(pairs)
    assert pairs, "the trial certified nothing"
    return any(not bound >= risk - 1e-12 for bound, risk in pairs)


def violations(trial, trials, seed=0):
    """How many of `trials` calls of `trial(rng)` fail."""
    return sum(_fails(trial(np.random.default_rng([seed, number]))) for number in range(trials))


def assert_covers(trial, *, confidence_level, trials, seed=0):
    allowed = binom.isf(FALSE_ALARM, trials, 1 - confidence_level)
    assert allowed < 0.8 * trials, "too few trials to catch even a rule that mostly fails"
    failed = violations(trial, trials, seed)
    assert failed <= allowed, f"{failed} of {trials} trials failed; a valid rule fails at most {allowed:.0f}"


def exact_failure_probability(judge, outcomes, probabilities, n):
    """Sum over every sample of n rows from `outcomes`. `judge(sample)` is a trial that ignores the rows' order."""
    outcomes, failure = np.asarray(outcomes), 0.0
    assert math.isclose(sum(probabilities), 1)
    for rows in combinations_with_replacement(range(len(outcomes)), n):
        if _fails(judge(outcomes[list(rows)])):
            counts = np.bincount(rows, minlength=len(outcomes))
            orders = math.factorial(n) / math.prod(map(math.factorial, counts))
            failure += orders * np.prod(np.power(probabilities, counts))
    return failure


def assert_covers_exactly(judge, outcomes, probabilities, *, n, confidence_level):
    failure = exact_failure_probability(judge, outcomes, probabilities, n)
    assert failure <= 1 - confidence_level + 1e-12, f"fails with probability {failure}"


def sorted_by_results(rows):
    """As a user might sort a file: by the column with the least total, and within its ties by the others."""
    rows = np.asarray(rows)
    worst_first = np.argsort(-rows.sum(axis=0), kind="stable")
    return rows[np.lexsort(rows[:, worst_first].T)]


def worst_failure_probability(bounds_of, risks_of, outcomes, n, steps):
    """The exact failure probability, at the worst of a grid of distributions on `outcomes`. Samples come sorted.

    `bounds_of(sample)` gives some bounds, and `risks_of(probabilities)` the true risks that they are about.
    """
    outcomes = np.asarray(outcomes)

    def ways_to_share(total):
        picks = combinations_with_replacement(range(len(outcomes)), total)
        return np.array([np.bincount(each, minlength=len(outcomes)) for each in picks])

    worlds = ways_to_share(steps) / steps
    risks = np.array([risks_of(world) for world in worlds])
    failure = np.zeros(len(worlds))
    for counts in ways_to_share(n):
        bounds = np.asarray(bounds_of(np.repeat(outcomes, counts, axis=0)))
        orders = math.factorial(n) / math.prod(map(math.factorial, counts))
        fails = ~(bounds >= risks - 1e-12).all(axis=1)
        failure += fails * orders * np.prod(worlds**counts, axis=1)
    return failure.max()
