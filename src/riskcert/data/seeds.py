"""Turning any `random_state` into a seed that can be recorded, and mixing that seed with the results."""

import hashlib
import math
import secrets
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats, Indices, refusal
from riskcert.errors import in_python

RandomState = int | np.random.Generator | np.random.RandomState | None
DEFAULT_SEED = 0  # It is fixed, so that a gate cannot be rerun until it passes.
_SEEDS = 2**32  # what scikit-learn accepts
# Losses are hashed as a few rounded totals, so that their last bits seldom change the seed. No short decimal lies on
# the border between two levels. Stored certificates depend on both numbers.
_TOTALS, _LEVELS = 64, 8191.371


@dataclass(frozen=True)
class Seed:
    """The source of the random numbers that a bound uses on a sample.

    A proof that averages over random numbers says nothing about one constant seed: on sorted rows, it would meet the
    same ranks in every sample. So the seed is a hash of the given one and of the results. Reruns still agree, and
    different samples get unrelated seeds. docs/proofs.md says what that rests on.

    Attributes
    ----------
    given : the `random_state`, or its default.
    hashed : the recipe's `hashed_seeds`. It is false only when a certificate of an earlier release is redone.
    """

    given: int
    hashed: bool

    def for_counts(self, *counts: NDArray[Any]) -> int:
        """The seed for a sample that these arrays of whole numbers describe."""
        if not self.hashed:
            return self.given
        digest = hashlib.sha256(f"{self.given}".encode())
        for each in counts:
            digest.update(f"{each.shape}".encode())
            digest.update(np.ascontiguousarray(each, each.dtype.newbyteorder("<")).data)
        return int.from_bytes(digest.digest()[:7], "little")

    def for_losses(self, losses: Floats) -> int:
        """The seed for one candidate's losses, whatever their order."""
        return self.for_counts(_rounded_totals(np.sort(losses), 1))

    def for_sums(self, sums: Floats, n: int) -> int:
        """The seed for the candidates' total losses on n units, whatever the candidates' order."""
        return self.for_counts(_rounded_totals(np.sort(sums), n))

    def for_table(self, rows: NDArray[Any], sums: Floats, n: int) -> int:
        """The seed for some rows of a table, in the order given, and for its sums. The columns' order is ignored."""
        of_rows = _rounded_totals(rows.sum(axis=1), rows.shape[1])
        return self.for_counts(of_rows, _rounded_totals(np.sort(sums), n))


def _rounded_totals(values: NDArray[Any], terms: int) -> NDArray[np.int64]:
    """The totals of consecutive runs of `values`, each of which is a sum of `terms` losses, as whole numbers."""
    run = math.ceil(len(values) / _TOTALS)
    totals = np.add.reduceat(values, np.arange(0, len(values), run), dtype=np.float64)
    # A longer sum has more rounding in it, and varies more between samples, so its levels are wider.
    width = math.sqrt(run * terms) / _LEVELS
    return np.rint(totals / width).astype(np.int64)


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


def priorities(positions: Indices, seed: int = 0) -> NDArray[np.uint64]:
    """A pseudo-random number for each position, all distinct: the outputs of the SplitMix64 generator.

    The positions with the lowest are a sample that can be kept while a table of unknown length streams past.
    """
    mixed = (positions.astype(np.uint64) + np.uint64(seed + 1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed
