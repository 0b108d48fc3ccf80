"""Whether the order of a table's rows plainly depends on their values, as it does once they are sorted."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# How often rows in random order may be taken for sorted ones. Stored certificates depend on it.
FALSE_ALARM = 1e-6


def order_follows_values(rows: NDArray[Any]) -> bool:
    """Whether, in some column, neighbouring rows are more alike than distant ones by more than chance explains.

    The rows are dealt into triples: a row, the next one, and one far away. If the order is random, the last two could
    have been exchanged, so each triple's contrast is as likely negative as positive. Hoeffding's inequality for random
    signs then limits their sum.
    """
    count = len(rows) // 3
    first = rows[0 : 2 * count : 2]
    neighbours = rows[1 : 2 * count : 2]
    distant = rows[2 * count : 3 * count]
    contrasts = _distances(first, distant)
    contrasts -= _distances(first, neighbours)
    totals = contrasts.sum(axis=0, dtype=np.float64)
    squares = np.einsum("ij,ij->j", contrasts, contrasts)
    nats = math.log(rows.shape[1] / FALSE_ALARM)
    return bool((totals > np.sqrt(2 * nats * squares)).any())


def _distances(rows: NDArray[Any], others: NDArray[Any]) -> NDArray[np.float32]:
    differences = np.subtract(rows, others, dtype=np.float32)
    return np.abs(differences, out=differences)
