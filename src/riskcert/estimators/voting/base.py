"""What the forest and the vote of arbitrary models share: who trains on which rows, the weights and the vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.parallel import Parallel, delayed

from riskcert.certificate import Finding
from riskcert.checks import Floats, Indices, one_of
from riskcert.data.alignment import refuse_other_order
from riskcert.data.seeds import RandomState, resolve_seed, sampling_generator, stream
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.estimators.base import CertifiedEstimator, refuse_fit_options
from riskcert.estimators.enclosing import start_call
from riskcert.estimators.rows import LabelledRows, class_codes
from riskcert.estimators.trees.inputs import training_split
from riskcert.report import Candidates, Content
from riskcert.votes.ballots import Ballots, Codes, Mask, drawn, plurality, shares
from riskcert.votes.inequalities import VoteBound, looser_note, share_out
from riskcert.votes.weights import best_weights

# As many distinct rows as a bootstrap sample has. Without repeats, every voter leaves out the same number.
BOOTSTRAP_SHARE = 0.632


@dataclass(frozen=True)
class Bags:
    """A bag of units for each voter, from a split that has set no rows aside. Groups go in or stay out whole.

    The bags never look at the rows' values, and can be drawn again from the seed.
    """

    split: Split
    fraction: float

    def units(self, voter: int) -> Mask:
        """Which units are in the voter's bag. At least one is, and at least one is not."""
        size = min(max(round(self.fraction * self.split.n), 1), self.split.n - 1)
        return subsample(self.split.seed, voter, self.split.n, size)

    def rows(self, voter: int) -> Mask:
        units = self.units(voter)
        return units if self.split.group_codes is None else units[self.split.group_codes]


def subsample(seed: int, voter: int, population: int, size: int) -> Mask:
    # Raw bits, unlike Generator.choice, stay the same in later NumPy releases.
    keys = stream(seed, f"bag {voter}").bit_generator.random_raw(population)
    return keys <= np.partition(keys, size - 1)[size - 1]


class VotingEstimator(CertifiedEstimator, ClassifierMixin, BaseEstimator):
    """A subclass says what its voters are, and how one is fitted and asked."""

    _subject: str
    _title: str
    _committees = True

    validation: str
    inequality: str
    prior_fraction: float
    confidence_level: float
    n_jobs: int | None
    random_state: RandomState

    def _checked_table(self, X: Any, y: Any, *, reset: bool) -> tuple[Any, NDArray[Any]]:
        raise NotImplementedError

    def _checked_features(self, X: Any) -> Any:
        raise NotImplementedError

    def _voter_names(self) -> list[str]:
        raise NotImplementedError

    def _fit_voters(self, X: Any, codes: Indices, rows: Split | Bags, seeds: Sequence[int]) -> list[Any]:
        raise NotImplementedError

    def _ask(self, voter: Any, X: Any, rows: Indices | None) -> Codes:
        """One voter's labels on these rows, or on all, as positions in `classes_`."""
        raise NotImplementedError

    def _bag_fraction(self) -> float:
        return BOOTSTRAP_SHARE

    def _assumptions(self) -> tuple[str, ...]:
        return ()

    def fit(self, X: Any, y: Any, groups: Any = None, **refused: Any) -> Self:
        """Fit the voters, weigh them and certify their vote.

        Parameters
        ----------
        X : the features.
        y : the labels.
        groups : a label for each row, if rows of one group are not independent. The guarantee is then per group.
        refused : anything else, such as `sample_weight`, is an error that says what to do instead.
        """
        self._forget_certificates()
        refuse_fit_options(refused)
        refuse_other_order(X, y, groups=groups)
        holdout = one_of("validation", self.validation, ("out_of_bag", "holdout")) == "holdout"
        call = start_call(self.confidence_level)
        inequality = share_out(call, self.inequality, common_rows=holdout)
        names, assumptions = self._voter_names(), self._assumptions()
        features, y = self._checked_table(X, y, reset=True)
        copies, groups = self._find_copies(X, y, groups)
        counted = LabelledRows(features, y, None).only(copies.kept)
        X, y = counted.X, counted.y
        self.classes_, codes = np.unique(y, return_inverse=True)

        seed = resolve_seed(self.random_state)
        split = training_split(len(y), self.prior_fraction, groups, seed) if holdout else _all_rows(y, groups, seed)
        rows = split if holdout else Bags(split, self._bag_fraction())
        seeds = stream(seed, "voters").integers(2**31 - 1, size=len(names)).tolist()
        self.estimators_ = self._fit_voters(X, codes, rows, seeds)

        bound = self._bound(inequality, X, codes, rows)
        self.weights_, self._names, self._voter_losses = best_weights(bound, call), names, bound.ballots.losses
        evidence = {"split": split.evidence, "bag_fraction": rows.fraction if isinstance(rows, Bags) else None}
        findings = bound.findings(
            self.weights_, self._subject, "equal prior", split.assumptions + assumptions, **evidence
        )
        self._keep_certificates(*map(call.issue, map(copies.stated, findings)))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The weighted plurality vote, which `certificate_` covers. Among labels of equal weight, the first wins."""
        winners = plurality(*self._votes(X))
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        """The share of the weight behind each class. The shares are not certified."""
        return shares(*self._votes(X), len(self.classes_))

    def sample_predict(self, X: Any, random_state: RandomState = None) -> NDArray[Any]:
        """Each row's label by its own fresh draw of a voter, which `gibbs_certificate_` covers."""
        picks = drawn(*self._votes(X), sampling_generator(random_state))
        return self.classes_[picks]

    def _votes(self, X: Any) -> tuple[Codes, Floats]:
        """The labels and weights of the voters that have any."""
        X = self._checked_features(X)
        voting = np.flatnonzero(self.weights_)
        return np.stack(self._ask_each(X, [(self.estimators_[i], None) for i in voting])), self.weights_[voting]

    def _ask_each(self, X: Any, questions: Sequence[tuple[Any, Indices | None]]) -> list[Codes]:
        kind = np.min_scalar_type(-len(self.classes_))

        def ask(voter: Any, rows: Indices | None) -> Codes:
            return self._ask(voter, X, rows).astype(kind)

        if self.n_jobs in (None, 1):
            return [ask(*question) for question in questions]
        return Parallel(self.n_jobs, prefer="threads")(delayed(ask)(*question) for question in questions)

    def _ballots(self, X: Any, codes: Indices, rows: Split | Bags) -> Ballots:
        if isinstance(rows, Split):
            answers = self._ask_each(X, [(voter, rows.certifying_rows) for voter in self.estimators_])
            return Ballots(np.stack(answers), codes[rows.certifying_rows], rows.certifying_groups)
        scored = np.stack([~rows.units(voter) for voter in range(len(self.estimators_))])
        groups = rows.split.group_codes
        present = scored if groups is None else scored[:, groups]
        answers = self._ask_each(X, list(zip(self.estimators_, map(np.flatnonzero, present), strict=True)))
        votes = np.zeros(present.shape, dtype=answers[0].dtype)
        votes[present] = np.concatenate(answers)
        return Ballots(votes, codes, groups, scored)

    def _bound(self, inequality: str, X: Any, codes: Indices, rows: Split | Bags) -> VoteBound:
        prior = np.full(len(self.estimators_), 1 / len(self.estimators_))
        return VoteBound(inequality, self._ballots(X, codes, rows), prior, self._committees)

    def _measure(self, X: Any, y: Any, groups: Any) -> Sequence[Finding]:
        evidence = self._certificates()[0].evidence
        X, y = self._checked_table(X, y, reset=False)
        split = self._redraw_split(len(y), groups)
        rows = split if evidence["bag_fraction"] is None else Bags(split, evidence["bag_fraction"])
        bound = self._bound(evidence["inequality"], X, class_codes(self.classes_, y), rows)
        return bound.findings(self.weights_, self._subject, "equal prior", ())

    def _content(self, *, detailed: bool) -> Content:
        certificates = self._certificates()
        notes = looser_note(certificates)
        if certificates[0].evidence["bag_fraction"] is not None:
            notes = (
                "The vote's observed error is out of bag: on each row, only the voters that did not train on it vote.",
                "This bound sets no rows aside, and stays well above the vote's error. "
                "validation='holdout' is usually far tighter.",
            )
        voters = Candidates(self._names, self._voter_losses, weights=self.weights_)
        return Content(self._title, certificates, notes, candidates=voters)


def _all_rows(y: NDArray[Any], groups: Any, seed: int) -> Split:
    split = Split.draw(len(y), prior_fraction=0, groups=groups, random_state=seed)
    if split.n < 2:
        found = "1 sample" if groups is None else "1 group"
        raise InputError(f"Found {found}, but at least 2 are needed to certify. Give more data.")
    return split
