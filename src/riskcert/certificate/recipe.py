"""What the defaults of a call resolved to. Replay follows the record, so a later release may change a default."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Recipe:
    """Recorded in a certificate's evidence under "recipe". How its files were read is beside it, under "reading".

    Attributes
    ----------
    wording : the version of the claim's sentences; see `wording.REWORDED`.
    binary_rule, graded_rule : the rule for one model, if each unit's loss is 0 or 1, and otherwise.
    random_rule : the rule for a random pick.
    single_share : the single pick's part of what it and the random pick may spend together.
    paired : whether an improvement has one paired limit, or separate ones on its gains and its harms.
    localise : whether a selection pays only for the rivals that had a chance, where it can.
    hashed_seeds : whether a bound's random numbers come from a hash of its seed and the results, or the seed alone.
    dirichlet : whether a mean whose losses are at hand gets the Dirichlet limit. The rules above then serve the rest.
    means_in_percent : whether means of 0-1 results, over repeats or groups, are in percent as the results would be.
    call : tells the certificates of one call from those of another. It is set when the first is issued.
    """

    wording: int
    binary_rule: str
    graded_rule: str
    random_rule: str
    single_share: float
    paired: bool
    localise: bool
    hashed_seeds: bool
    dirichlet: bool
    means_in_percent: bool
    call: str | None = None

    @property
    def counts_unknown(self) -> bool:
        """Whether a comparison counts the examples that gaps leave open apart from its losses and ties."""
        return self.wording >= 3


# Never change this. A new field gets the value here that describes what was done before the field existed.
FIRST_RELEASE = Recipe(
    wording=1,
    binary_rule="occam_binomial",
    graded_rule="occam_kl",
    random_rule="pac_bayes_kl",
    single_share=0.75,
    paired=False,
    localise=False,
    hashed_seeds=False,
    dirichlet=False,
    means_in_percent=False,
)
CURRENT = replace(
    FIRST_RELEASE,
    wording=3,
    graded_rule="occam_bentkus",
    paired=True,
    single_share=0.95,
    localise=True,
    hashed_seeds=True,
    dirichlet=True,
    means_in_percent=True,
)


def recorded(evidence: Mapping[str, Any]) -> Recipe:
    return replace(FIRST_RELEASE, **evidence.get("recipe", {}))
