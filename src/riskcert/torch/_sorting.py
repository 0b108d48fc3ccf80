"""Recognising rows that are sorted by their targets, which the default seed cannot split at random.

A constant seed holds out the same positions of every dataset. If the rows are sorted, those positions have the same
luck in every sample, and a certificate can be false far more often than its confidence level allows.
"""

import math
import secrets

import numpy as np
from scipy.special import gammaln
from torch import Tensor

from riskcert.checks import Floats, Indices
from riskcert.data.groups import group_means
from riskcert.data.order import FALSE_ALARM, order_follows_values
from riskcert.errors import InputError
from riskcert.torch._tensors import exact


def sort_keys(targets: Tensor) -> Floats:
    """Two numbers for each row: its target's first entry, and a sum of all entries that tells one-hot classes apart."""
    entries = exact(targets).to_dense().reshape(len(targets), -1).numpy()
    first = entries[:, :1].sum(axis=1)
    weighted = (entries * np.arange(entries.shape[1])).sum(axis=1)
    return np.column_stack([first, weighted])


def are_sorted(rows: Indices, keys: Floats, group_codes: Indices | None) -> bool:
    """Whether the order of the units that are split, rows or groups, follows the `sort_keys` of these rows."""
    units = rows if group_codes is None else group_codes[rows]
    for column in group_means(keys, units).T:
        _, ranks = np.unique(column, return_inverse=True)
        if _is_monotone(ranks) or _has_few_runs(ranks) or order_follows_values(ranks[:, None]):
            return True
    return False


def _is_monotone(ranks: Indices) -> bool:
    """Whether the values only rise or only fall. This needs no statistics, so it serves the smallest datasets too."""
    steps = np.diff(ranks)
    rises = bool((steps > 0).any())
    falls = bool((steps < 0).any())
    return rises != falls


def _has_few_runs(ranks: Indices) -> bool:
    """Whether equal values stand together more than chance explains, as when classes come in blocks in any order.

    With K values, at most C(n - 1, r - 1) K^r sequences of length n have r runs or fewer: cut the rows into r pieces,
    and give each a value. In a random order, all arrangements of the values are equally likely.
    """
    counts = np.bincount(ranks)
    n = len(ranks)
    runs = 1 + np.count_nonzero(np.diff(ranks))
    log_cuts = gammaln(n) - gammaln(runs) - gammaln(n - runs + 1)
    log_sequences = log_cuts + runs * math.log(len(counts))
    log_arrangements = gammaln(n + 1) - gammaln(counts + 1).sum()
    return bool(log_sequences - log_arrangements < math.log(FALSE_ALARM))


def sorted_rows_refusal() -> InputError:
    return InputError(
        "The order of the rows follows their targets, as when they are sorted by class. The default random_state, 0, "
        "holds out the same positions of every dataset, so the certifying rows would be no random sample, and a "
        "certificate could be false. Use this seed, which was just drawn at random, and keep it with your code:\n"
        f"  Split(..., random_state={1 + secrets.randbelow(2**32 - 1)})\n"
        "A module that was already trained on the old split has seen rows that the new one certifies on. Train it "
        "again from the start on the new prior_rows, or certify it on other rows with Split(other, prior_fraction=0)."
    )
