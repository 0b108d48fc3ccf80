"""The rules that turn limits on mean losses into one on a score that rises with them."""

import math

from riskcert.certificate.rule import Rule


def f1_loss(*, loss: float) -> float:
    """1 - F1, from the share of mistakes among the rows that are positive or predicted so."""
    return min(loss / (2 - loss) * (1 + 2.0**-50), 1.0)


def root(*, loss: float) -> float:
    return min(math.sqrt(loss) * (1 + 2.0**-50), 1.0)


def root_difference(excess: float, baseline: float) -> float:
    """sqrt(baseline + excess) - sqrt(baseline), with the sum kept from 0 to 1."""
    return math.sqrt(min(max(baseline + excess, 0.0), 1.0)) - math.sqrt(baseline)


def _root_excess(*, excess: float, baseline: float, complement: float) -> float:
    """A limit on sqrt(c) - sqrt(b), from upper limits on c - b, on b and on 1 - b.

    The root flattens as it rises. So a gain is worth least at the highest b, and a harm most at the lowest.
    """
    # The margins cover the rounding of the sums, which a root near 0 magnifies.
    worst = baseline if excess < 0 else max(1 - complement - 2.0**-52, 0.0)
    return min(root_difference(excess + 2.0**-52, worst) + 2.0**-50, 1.0)


RULES = {
    "f1_loss": Rule(f1_loss, "F1 from the overlap", upper_inputs=("loss",), observed=lambda x: f1_loss(**x)),
    "square_root": Rule(root, "square root", upper_inputs=("loss",), observed=lambda x: root(**x)),
    "root_excess": Rule(
        _root_excess,
        "difference of square roots",
        upper_inputs=("excess", "baseline", "complement"),
        observed=lambda x: root_difference(x["excess"], x["baseline"]),
    ),
}
