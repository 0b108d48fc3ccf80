"""The one split into prior rows, which build and tune, and certifying rows, which only score."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.wording import new_units, sample_assumptions
from riskcert.checks import Indices
from riskcert.data.groups import group_means, label_codes
from riskcert.data.seeds import RandomState, resolve_seed, stream
from riskcert.errors import InputError


@dataclass(frozen=True, eq=False)
class Split:
    """A random split of rows, or of whole groups, that never looks at the data's values.

    Attributes
    ----------
    prior_rows, certifying_rows : row numbers, in random order.
    group_codes : every row's group as a number, or None if rows are independent.
    n : how many independent units certify: rows, or groups.
    """

    prior_rows: Indices
    certifying_rows: Indices
    group_codes: Indices | None
    n: int
    prior_fraction: float
    seed: int

    @classmethod
    def draw(
        cls, n_rows: int, *, prior_fraction: float, groups: Any = None, random_state: RandomState = None
    ) -> "Split":
        """With a `prior_fraction` of 0, every row certifies; otherwise each side gets at least one unit."""
        if not isinstance(prior_fraction, Real) or not 0 <= float(prior_fraction) < 1:
            raise InputError(f"prior_fraction must be at least 0 and below 1, such as 0.5; got {prior_fraction!r}.")
        seed = resolve_seed(random_state)
        codes = None if groups is None else label_codes(groups, n_rows)[0]
        units = n_rows if codes is None else int(codes.max(initial=-1)) + 1
        needed = 2 if prior_fraction else 1
        if units < needed:
            found = f"{units} sample(s)" if codes is None else f"{units} group(s)"
            raise InputError(f"Found {found}, but at least {needed} are needed to certify. Give more data.")
        n_prior = min(max(round(units * prior_fraction), 1), units - 1) if prior_fraction else 0
        # Raw bits, unlike Generator.permutation, stay the same in later NumPy releases.
        order = np.argsort(stream(seed, "split").bit_generator.random_raw(units), kind="stable")
        cut = n_prior
        if codes is not None:
            place = np.argsort(order)[codes]
            order, cut = np.argsort(place, kind="stable"), int((place < n_prior).sum())
        return cls(order[:cut], order[cut:], codes, units - n_prior, float(prior_fraction), seed)

    @property
    def certifying_groups(self) -> Indices | None:
        return None if self.group_codes is None else self.group_codes[self.certifying_rows]

    @property
    def row_weights(self) -> NDArray[np.float64] | None:
        """Weights on the certifying rows that average within groups and then over them; None without groups."""
        groups = self.certifying_groups
        return None if groups is None else 1 / (self.n * np.bincount(groups)[groups])

    def unit_losses(self, losses: NDArray[Any]) -> NDArray[Any]:
        """Losses on the certifying rows, in their order, as one row for each of the `n` units.

        Group means are graded even where the rows' losses are 0 or 1, so the binomial tail does not apply to them.
        """
        if len(losses) != len(self.certifying_rows):
            raise ValueError(f"Got {len(losses)} losses for {len(self.certifying_rows)} certifying rows.")
        groups = self.certifying_groups
        return losses if groups is None else group_means(losses, groups)

    @property
    def assumptions(self) -> tuple[str, ...]:
        return (
            *sample_assumptions(grouped=self.group_codes is not None),
            "The settings, the seed and any earlier preprocessing were fixed without looking at the certifying rows.",
        )

    @property
    def population(self) -> str:
        return new_units(grouped=self.group_codes is not None)

    @property
    def evidence(self) -> dict[str, Any]:
        """What a certificate records, under "split", to draw this split again."""
        return {
            "n_rows": len(self.prior_rows) + len(self.certifying_rows),
            "prior_fraction": self.prior_fraction,
            "grouped": self.group_codes is not None,
            "seed": self.seed,
        }
