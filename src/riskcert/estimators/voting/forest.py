"""A random forest whose vote is certified, from out-of-bag rows or from a hold-out set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.parallel import Parallel, delayed

from riskcert.checks import Floats, Indices, number, whole
from riskcert.data.seeds import RandomState
from riskcert.data.split import Split
from riskcert.estimators.base import as_input_errors
from riskcert.estimators.trees.inputs import checked_features, checked_table
from riskcert.estimators.voting.base import BOOTSTRAP_SHARE, Bags, VotingEstimator, subsample
from riskcert.votes.ballots import Codes


class CertifiedForestClassifier(VotingEstimator):
    """A random forest with a guaranteed error rate.

    `predict` is a weighted vote on the trees' labels, not an average of their probabilities.

    Parameters
    ----------
    n_estimators : the number of trees.
    validation : "out_of_bag" or "holdout". "out_of_bag" sets no rows aside: each tree is scored on the rows that it did
        not train on. "holdout" trains on `prior_fraction` of the rows and scores the vote on the rest; its bound is
        usually far tighter.
    inequality : "auto", "occam", "combined", "first_order", "tandem", "c_bound" or "cctnd". The bound, for which the
        weights are optimised. "auto" is "combined" out of bag, and "occam" with equal weights on a hold-out set. Choose
        before seeing any result.
    prior_fraction : with "holdout", the share of the rows, or groups, that trains the trees and so does not certify.
    real_repeats : whether equal rows are separate cases. Otherwise, copies beyond chance count once.
    confidence_level : the probability with which both certificates hold together.
    max_samples : the share of the training rows that each tree gets, drawn without repeats. The default is the share of
        distinct rows in a bootstrap sample. Less leaves more rows to score pairs of trees on, but weakens each tree.
    criterion, max_depth, min_samples_leaf, max_leaf_nodes, max_features : how each tree is grown, as in
        :class:`sklearn.ensemble.RandomForestClassifier`.
    n_jobs : how many threads grow and ask the trees. The result does not depend on it.
    random_state : seeds the bags, the split and the trees. The seed that was used is recorded in the certificates.

    Attributes
    ----------
    certificate_ : covers `predict`.
    gibbs_certificate_ : covers `sample_predict`.
    estimators_ : the trees, which predict positions in `classes_`.
    weights_ : their weights in the vote.
    classes_ : the labels, sorted.
    """

    _subject, _title = "the forest's vote", "Certified random forest"
    _committees = False  # the trees are alike, so a search among them would cost prior mass and find nothing

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        validation: str = "out_of_bag",
        inequality: str = "auto",
        prior_fraction: float = 0.75,
        real_repeats: bool = False,
        confidence_level: float = 0.95,
        max_samples: float = BOOTSTRAP_SHARE,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        max_features: int | float | str | None = "sqrt",
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.validation = validation
        self.inequality = inequality
        self.prior_fraction = prior_fraction
        self.real_repeats = real_repeats
        self.confidence_level = confidence_level
        self.max_samples = max_samples
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_leaf_nodes = max_leaf_nodes
        self.max_features = max_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def feature_importances_(self) -> Floats:
        """The trees' impurity-based importances, averaged with the vote's weights."""
        self._certificates()
        total = self.weights_ @ np.array([tree.feature_importances_ for tree in self.estimators_])
        return total / (total.sum() or 1)

    def _checked_table(self, X: Any, y: Any, *, reset: bool) -> tuple[Any, NDArray[Any]]:
        return checked_table(self, X, y, reset=reset)

    def _checked_features(self, X: Any) -> Any:
        return checked_features(self, X)

    def _voter_names(self) -> list[str]:
        return [f"tree {place}" for place in range(whole("n_estimators", self.n_estimators))]

    def _bag_fraction(self) -> float:
        return number("max_samples", self.max_samples, 0, 1, strict=True)

    def _fit_voters(self, X: Any, codes: Indices, rows: Split | Bags, seeds: Sequence[int]) -> list[Any]:
        fraction = self._bag_fraction()

        def bag_of(place: int) -> Indices:
            if isinstance(rows, Bags):
                return np.flatnonzero(rows.rows(place))
            pool = rows.prior_rows
            return np.sort(pool[subsample(rows.seed, place, len(pool), max(round(fraction * len(pool)), 1))])

        def grow(place: int, seed: int) -> DecisionTreeClassifier:
            tree = DecisionTreeClassifier(
                criterion=self.criterion,
                max_depth=self.max_depth,
                min_samples_leaf=self.min_samples_leaf,
                max_leaf_nodes=self.max_leaf_nodes,
                max_features=self.max_features,
                random_state=seed,
            )
            # The tree is handed its bag alone. Rows of weight 0 would still tell it of classes and missing values.
            bag = bag_of(place)
            features = X[bag]
            # Only with its checks does a tree find missing values, or convert a sparse matrix.
            return tree.fit(features, codes[bag], check_input=issparse(X) or bool(np.isnan(features.min())))

        with as_input_errors():
            first = grow(0, seeds[0])
            with config_context(skip_parameter_validation=True):
                tasks = (delayed(grow)(place, seeds[place]) for place in range(1, len(seeds)))
                return [first, *Parallel(self.n_jobs, prefer="threads")(tasks)]

    def _ask(self, voter: Any, X: Any, rows: Indices | None) -> Codes:
        leaves = voter.apply(X if rows is None else X[rows], check_input=False)
        return voter.classes_[voter.tree_.value[:, 0].argmax(axis=1)][leaves]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
