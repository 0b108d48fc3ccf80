"""A ranking's certificate, read as a table; and whether its steps support that table.

Its steps come in parts, each named by a label. A part's last step has the label for its name, and its earlier steps
have names such as "loss 3: mean". Candidates are counted from 0, in the order of `evidence["board"]["names"]`.

    loss I          an upper limit on the loss of the candidate I
    complement I    an upper limit on one minus that loss
    gap I J         an upper limit on the loss of I minus that of J
    tests           paired tests of all candidates, by Holm's procedure
    ranks           the ranges of ranks that all these give
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskcert.bounds.ranks import Relation, rank_ranges, with_chains
from riskcert.certificate.record import Certificate, Step
from riskcert.certificate.rules import all_rules
from riskcert.certificate.rules.ranks import MOST_RANKED, positions
from riskcert.certificate.scale import Scale
from riskcert.checks import Floats, Indices

LOSS, COMPLEMENT, GAP, TESTS, RANKS = "loss", "complement", "gap", "tests", "ranks"
SCALE = Scale("pairs not told apart")
_POSITIONS_IN_LABEL = {LOSS: 1, COMPLEMENT: 1, GAP: 2, TESTS: 0, RANKS: 0}
_SLACK = 1e-7


def label(sort: str, *candidates: int) -> str:
    return " ".join([sort, *map(str, candidates)])


def n_pairs(size: int) -> int:
    return size * (size - 1) // 2


def limits_apart(least: Floats, most: Floats) -> Relation:
    """The pairs whose limits on the loss do not overlap."""
    return np.asarray(most[:, None] < least[None, :])


def least_loss(complement: float) -> float:
    """The lower limit on a loss, from an upper limit on one minus it."""
    return max(1 - complement - 2.0**-53, 0.0)


@dataclass(frozen=True, eq=False)
class _Part:
    """The steps with one label: its sort, the candidates that it names, and its steps in order."""

    sort: str
    candidates: tuple[int, ...]
    steps: list[Step]

    @property
    def delta(self) -> float:
        return math.fsum({step.event: step.delta for step in self.steps}.values())

    def observed(self, step: Step) -> float | None:
        """The measured value of what one of its steps is a limit on; None if the steps do not show it."""
        own = {each.name: each for each in self.steps}
        inputs = {
            name: self.observed(own[value]) if isinstance(value, str) else value for name, value in step.inputs.items()
        }
        return None if None in inputs.values() else all_rules()[step.rule].observed(inputs)


def _parts(steps: Sequence[Step], size: int) -> dict[str, _Part]:
    parts: dict[str, _Part] = {}
    for step in steps:
        name = step.name.partition(": ")[0]
        if name not in parts:
            sort, *numbers = name.split(" ")
            candidates = tuple(positions(list(map(int, numbers)), size).tolist())
            if len(candidates) != _POSITIONS_IN_LABEL[sort] or name != label(sort, *candidates):
                raise ValueError(f"{name!r} is no part of a ranking")
            parts[name] = _Part(sort, candidates, [])
        parts[name].steps.append(step)
    return parts


@dataclass(frozen=True, eq=False)
class Board:
    """All that a ranking's certificate says. Each column has an entry for each candidate, in the order given.

    Attributes
    ----------
    observed, least, most : the measured loss (NaN where it is undefined), and the limits on the true one.
    shown : at [i, j], whether i is shown to be better than j.
    """

    names: Sequence[str]
    scale: Scale
    observed: Floats
    least: Floats
    most: Floats
    shown: Relation

    @classmethod
    def of(cls, certificate: Certificate) -> "Board":
        recorded = certificate.evidence["board"]
        size = len(recorded["names"])
        if not 2 <= size <= MOST_RANKED or len(recorded["observed"]) != size:
            raise ValueError("the board's columns are damaged")
        least, most, shown = np.zeros(size), np.ones(size), np.zeros((size, size), bool)
        for part in _parts(certificate.steps, size).values():
            last: Any = part.steps[-1]
            if part.sort == LOSS:
                most[part.candidates] = last.output
            elif part.sort == COMPLEMENT:
                least[part.candidates] = least_loss(last.output)
            elif part.sort == GAP:
                shown[part.candidates] |= last.output < 0
            elif part.sort == TESTS:
                shown[positions(last.inputs["ahead"], size), positions(last.inputs["behind"], size)] = True
        shown = with_chains(shown | limits_apart(least, most))
        observed = np.array(recorded["observed"], dtype=float)
        return cls(recorded["names"], Scale(**recorded["scale"]), observed, least, most, shown)

    @property
    def order(self) -> Indices:
        """The positions, the best observed first."""
        return best_first(self.observed)

    @property
    def ranks(self) -> tuple[Indices, Indices]:
        """Each candidate's best and worst possible rank."""
        return rank_ranges(self.shown)

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """The lower and the upper limits, in the user's units."""
        ends = self.scale.value(self.least), self.scale.value(self.most)
        return np.minimum(*ends), np.maximum(*ends)

    @property
    def n_told_apart(self) -> int:
        return int(self.shown.sum())


def best_first(losses: Floats) -> Indices:
    """Losses that differ only by the order of a sum keep the order given. NaN comes last."""
    return np.argsort(losses.round(12), kind="stable")


def spending(certificate: Certificate) -> dict[str, float]:
    """The failure probability for each sort of part. It counts those that were taken or could have been, alike."""
    tried = certificate.claim.n_candidates or 0
    copies = {LOSS: tried, COMPLEMENT: tried, GAP: 2 * n_pairs(tried), TESTS: 1, RANKS: 1}
    spent: dict[str, float] = {}
    for part in _parts(certificate.steps, MOST_RANKED).values():
        spent[part.sort] = max(spent.get(part.sort, 0.0), part.delta * copies[part.sort])
    return spent


def unsupported(certificate: Certificate) -> Iterator[str]:
    """Every reason why steps that are right in themselves do not give this ranking."""
    board = Board.of(certificate)
    parts = _parts(certificate.steps, len(board.names))
    misplaced = [step.name for part in parts.values() for step in part.steps if not _suits(part, step)]
    if misplaced:
        yield f"step {misplaced[0]!r} has a rule that does not bound what its name says"
        return
    yield from _misstated_claim(certificate, board)
    yield from _unpaid(certificate, board, parts)
    yield from _misstated_losses(board, parts)
    if TESTS in parts:
        yield from _stray_sums(parts)


def _suits(part: _Part, step: Step) -> bool:
    rule = all_rules()[step.rule]
    if part.sort == RANKS:
        return step.rule == "open_pairs" and len(part.steps) == 1
    if part.sort == TESTS:
        return rule.covers == ("ranking",) and rule.family is not None and len(part.steps) == 1
    own = {each.name for each in part.steps}
    stays_inside = all(value in own for value in step.inputs.values() if isinstance(value, str))
    return stays_inside and "single model" in rule.covers and not rule.gives_lower


def _misstated_claim(certificate: Certificate, board: Board) -> Iterator[str]:
    claim, last = certificate.claim, certificate.steps[-1]
    best, worst = (tuple(column.tolist()) for column in board.ranks)
    if last.name != RANKS or last.inputs != {"best_ranks": best, "worst_ranks": worst}:
        yield "its ranks are not those that its limits and tests give"
    if (claim.scale, claim.observed, claim.loss_range) != (SCALE, None, (0, n_pairs(len(board.names)))):
        yield "its claim is not about the pairs of its candidates"
    if not 0 < abs(board.scale.at_one - board.scale.at_zero) < math.inf:
        yield "its score's scale has no range"


def _unpaid(certificate: Certificate, board: Board, parts: Mapping[str, _Part]) -> Iterator[str]:
    """The ledger counts the parts that are there. Those that the data left out must be paid for too."""
    tried = certificate.claim.n_candidates or 0
    if tried < len(board.names):
        yield f"it ranks {len(board.names):,} candidates, but pays for {tried:,}"
    if TESTS in parts and parts[TESTS].steps[0].inputs["n_candidates"] != tried:
        yield f"its tests do not pay for all the pairs of {tried:,} candidates"
    spent = math.fsum(spending(certificate).values())
    if not spent <= (1 - certificate.confidence_level) * (1 + 1e-12) + 2.0**-53:
        yield f"its limits for all {tried:,} candidates and their pairs need a failure probability of {spent:g}"


def _misstated_losses(board: Board, parts: Mapping[str, _Part]) -> Iterator[str]:
    for name, part in parts.items():
        if not _agrees_with_board(part, board):
            yield f"step {name!r} does not rest on the observed loss that is recorded"


def _agrees_with_board(part: _Part, board: Board) -> bool:
    observed = board.observed[list(part.candidates)]
    if part.sort == GAP:
        return bool(observed[0] < observed[1])
    measured = part.observed(part.steps[-1])
    if measured is None:
        return True
    if part.sort == LOSS:
        return bool(abs(measured - observed[0]) <= _SLACK)
    # A missing result counts as the worst in the observed loss, and as the best here.
    return not measured < 1 - observed[0] - _SLACK


def _stray_sums(parts: Mapping[str, _Part]) -> Iterator[str]:
    """A pair's mean lead is the difference of the two means that the candidates' own limits rest on."""
    means = {name: part.observed(part.steps[0]) for name, part in parts.items() if part.sort in (LOSS, COMPLEMENT)}
    inputs: Any = parts[TESTS].steps[0].inputs
    for ahead, behind, gain, harm in zip(*(inputs[name] for name in ("ahead", "behind", "gain", "harm")), strict=True):
        own, complement = means[label(LOSS, ahead)], means[label(COMPLEMENT, behind)]
        if own is None or complement is None or abs((gain - harm) / inputs["n"] - (1 - complement - own)) > _SLACK:
            yield f"its test of the candidates {ahead} and {behind} does not rest on their observed losses"
            return
