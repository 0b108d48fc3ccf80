"""Turning any `random_state` into a seed that can be recorded."""

import secrets
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Indices, refusal
from riskcert.errors import in_python

RandomState = int | np.random.Generator | np.random.RandomState | None
_SEEDS = 2**32  # what scikit-learn accepts


def resolve_seed(random_state: RandomState) -> int:
    """The seed itself, one drawn from the generator, or fresh entropy for None."""
    if random_state is None:
        return secrets.randbelow(_SEEDS)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    if isinstance(random_state, Integral) and 0 <= int(random_state) < _SEEDS:
        return int(random_state)
    rule = in_python("None, a NumPy generator or ") + "a whole number from 0 to 2**32 - 1"
    raise refusal("random_state", rule, random_state)


def stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator for one purpose, independent of the same seed's other purposes."""
    return np.random.default_rng([seed, *purpose.encode()])


def sampling_generator(random_state: RandomState) -> np.random.Generator:
    """The generator of ``sample_predict(X, random_state=None)``.

    None gives fresh entropy and not the fit's seed, because the guarantee is about a fresh draw for every row.
    """
    return stream(resolve_seed(random_state), "sample_predict")


def priorities(positions: Indices) -> NDArray[np.uint64]:
    """A fixed pseudo-random number for each position, all distinct: the outputs of the SplitMix64 generator.

    The positions with the lowest are a sample that can be kept while a table of unknown length streams past.
    """
    mixed = (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed
