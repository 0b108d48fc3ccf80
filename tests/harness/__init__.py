"""What every kind of certificate must pass: the contract suite and the coverage harness."""

from harness.contract import check_contract
from harness.coverage import (
    assert_covers,
    assert_covers_exactly,
    exact_failure_probability,
    sorted_by_results,
    violations,
    worst_failure_probability,
)

__all__ = [
    "assert_covers",
    "assert_covers_exactly",
    "check_contract",
    "exact_failure_probability",
    "sorted_by_results",
    "violations",
    "worst_failure_probability",
]
