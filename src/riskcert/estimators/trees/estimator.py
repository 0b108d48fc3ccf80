"""A decision tree pruned by its certificate, with the Gibbs posterior over all prunings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier

from riskcert.certificate import Finding, Limit, Measurement
from riskcert.certificate.wording import ERROR_RATE
from riskcert.checks import Floats, Indices, one_of
from riskcert.data.alignment import refuse_other_order
from riskcert.data.histogram import Histogram
from riskcert.data.seeds import RandomState, resolve_seed, sampling_generator
from riskcert.data.split import Split
from riskcert.estimators.base import CertifiedEstimator, as_input_errors, refuse_fit_options
from riskcert.estimators.enclosing import start_call
from riskcert.estimators.rows import class_codes
from riskcert.estimators.trees.export import log_mass_of, pruned_tree
from riskcert.estimators.trees.inputs import checked_features, checked_table, training_split
from riskcert.estimators.trees.pruning import best_beta, best_pruning, informed_prior
from riskcert.posteriors import objective
from riskcert.posteriors.prunings import Prunings, Shape, TreeDistribution
from riskcert.report import Content, Curve

_SINGLE, _RANDOM = "the pruned tree", "the random pruning"


class GibbsTreeClassifier(CertifiedEstimator, ClassifierMixin, BaseEstimator):
    """A decision tree with a guaranteed error rate.

    One part of the rows grows a tree and sets a prior over all of its prunings and their leaf labels. The rest chooses
    among them and certifies the choice. `predict` uses the single pruning with the best certificate; `sample_predict`
    uses the exact Gibbs posterior.

    Parameters
    ----------
    real_repeats : whether equal rows are separate cases. Otherwise, copies beyond chance count once.
    confidence_level : the probability with which both certificates hold together.
    prior_fraction : the share of the rows, or groups, that grows the tree and so does not certify.
    inequality : "kl" or "mcallester". "kl" is the exact binomial tail for the pruning and PAC-Bayes-kl for the
        posterior. "mcallester" is the looser pair of McAllester (2003), Lemma 1 and Theorem 1.
    criterion, max_depth, min_samples_leaf, max_leaf_nodes : how the tree is grown, as in
        :class:`sklearn.tree.DecisionTreeClassifier`.
    random_state : seeds the split and the growing. The seed that was used is recorded in the certificates.

    Attributes
    ----------
    certificate_ : covers `predict`.
    gibbs_certificate_ : covers `sample_predict`.
    estimator_ : the pruning that `predict` uses, as a scikit-learn tree, for `sklearn.tree.export_text` and
        `plot_tree`.
    overgrown_ : the tree before pruning, which predicts positions in `classes_`. No certificate covers it.
    beta_ : the Gibbs parameter of the posterior.
    classes_ : the labels, sorted.
    """

    def __init__(
        self,
        *,
        real_repeats: bool = False,
        confidence_level: float = 0.95,
        prior_fraction: float = 0.6,
        inequality: str = "kl",
        criterion: str = "entropy",
        max_depth: int | None = None,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.real_repeats = real_repeats
        self.confidence_level = confidence_level
        self.prior_fraction = prior_fraction
        self.inequality = inequality
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_leaf_nodes = max_leaf_nodes
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, **refused: Any) -> Self:
        """Grow, prune and certify.

        Parameters
        ----------
        X : array, frame or sparse matrix of numbers. Dense ones may hold NaN.
        y : the labels.
        groups : a label for each row, if rows of one group are not independent. The guarantee is then per group.
        refused : anything else, such as `sample_weight`, is an error that says what to do instead.
        """
        self._forget_certificates()
        refuse_fit_options(refused)
        refuse_other_order(X, y, groups=groups)
        features, y = checked_table(self, X, y, reset=True)
        copies, groups = self._find_copies(X, y, groups)
        X, y = copies.among(features), copies.among(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        split = training_split(len(y), self.prior_fraction, groups, resolve_seed(self.random_state))
        call, rules = start_call(self.confidence_level), ("occam_hoeffding", "mcallester")
        if one_of("inequality", self.inequality, ("kl", "mcallester")) == "kl":
            rules = call.default_rule(binary=groups is None), "pac_bayes_kl"
        single_delta, random_delta = call.share(_SINGLE, 0.75), call.share(_RANDOM, 0.25)
        self.overgrown_ = self._grow(X, codes, split)
        prunings, counts = self._prunings(X, codes, split)
        shape, labels = prunings.shape, self.overgrown_.classes_

        pruning = best_pruning(prunings, rules[0], split.n, single_delta)
        self.estimator_ = pruned_tree(self.overgrown_, shape, pruning.leaves, labels[pruning.labels], counts)
        self.estimator_.classes_ = self.classes_
        if hasattr(self, "feature_names_in_"):
            self.estimator_.feature_names_in_ = self.feature_names_in_

        self.beta_, self._trace = best_beta(prunings, objective(rules[1], split.n, random_delta))
        posterior, _ = prunings.posterior(self.beta_)
        # Both by node of the overgrown tree; only its leaves' rows are read.
        self._sample_chances = self._chances(posterior, shape)
        self._average_shares = posterior.average(shape, counts / counts.sum(axis=1, keepdims=True))
        # The search for a pruning sees only mean losses. The one that it finds can have a better limit from its own.
        final_rules = (None, rules[1]) if self.inequality == "kl" else rules
        findings = map(copies.stated, self._findings(prunings, X, codes, split, final_rules))
        self._keep_certificates(*map(call.issue, findings))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The labels of the pruned tree, which `certificate_` covers."""
        codes = self._predict_codes(checked_features(self, X))
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> Floats:
        """The class shares, among all rows of the fit, in each row's leaf of the pruned tree. They are not certified.

        Where the certified label is not the most frequent, its share is raised to just above the largest.
        """
        X = checked_features(self, X)
        return self.estimator_.tree_.value[self.estimator_.apply(X, check_input=False), 0]

    def average_proba(self, X: Any) -> Floats:
        """The exact posterior average, over all prunings, of the class shares in each row's leaf. Not certified."""
        leaves = self._overgrown_leaves(X)
        return self._average_shares[leaves]

    def sample_proba(self, X: Any) -> Floats:
        """The exact probability with which `sample_predict` gives each class."""
        leaves = self._overgrown_leaves(X)
        return self._sample_chances[leaves]

    def sample_predict(self, X: Any, random_state: RandomState = None) -> NDArray[Any]:
        """Each row's label by its own fresh draw of a pruning and its labels, which `gibbs_certificate_` covers."""
        cumulative = self.sample_proba(X).cumsum(axis=1)
        draws = sampling_generator(random_state).random((len(cumulative), 1)) * cumulative[:, -1:]
        return self.classes_[(cumulative > draws).argmax(axis=1)]

    def _grow(self, X: Any, codes: Indices, split: Split) -> DecisionTreeClassifier:
        tree = DecisionTreeClassifier(
            criterion=self.criterion,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            max_leaf_nodes=self.max_leaf_nodes,
            random_state=split.seed,
        )
        rows = np.sort(split.prior_rows)
        with as_input_errors():
            return tree.fit(X[rows], codes[rows])

    def _prunings(self, X: Any, codes: Indices, split: Split) -> tuple[Prunings, Floats]:
        """The class of hypotheses, and how many rows of each class, of either part, reach each node."""
        shape = Shape(self.overgrown_.tree_.children_left, self.overgrown_.tree_.children_right)
        size = (len(shape.is_leaf), len(self.classes_))
        cells = self.overgrown_.apply(X, check_input=False) * size[1] + codes

        def by_node(rows: Indices, weights: Floats | None = None) -> Floats:
            return shape.subtree_sums(np.bincount(cells[rows], weights, size[0] * size[1]).reshape(size).astype(float))

        growing, certifying = by_node(split.prior_rows), by_node(split.certifying_rows)
        weights = split.row_weights
        mass = certifying if weights is None else by_node(split.certifying_rows, split.n * weights)
        # A class that only certifying rows have must not shape the prior: it is no label, and its rows are errors.
        labels = self.overgrown_.classes_
        losses = np.maximum(mass.sum(axis=1, keepdims=True) - mass[:, labels], 0) / split.n
        return Prunings(shape, informed_prior(shape, growing[:, labels]), losses), growing + certifying

    def _overgrown_leaves(self, X: Any) -> Indices:
        X = checked_features(self, X)
        return self.overgrown_.apply(X, check_input=False)

    def _predict_codes(self, X: Any) -> Indices:
        return self.estimator_.tree_.value[:, 0].argmax(axis=1)[self.estimator_.apply(X, check_input=False)]

    def _chances(self, posterior: TreeDistribution, shape: Shape) -> Floats:
        label_chances = np.zeros((len(shape.is_leaf), len(self.classes_)))
        label_chances[:, self.overgrown_.classes_] = np.exp(posterior.log_labels)
        return posterior.average(shape, label_chances)

    def _findings(
        self, prunings: Prunings, X: Any, codes: Indices, split: Split, rules: Sequence[str | None]
    ) -> list[Finding]:
        """The losses of `predict` and `sample_predict`, and the prices of what they use."""
        X, codes, grouped = X[split.certifying_rows], codes[split.certifying_rows], split.group_codes is not None
        losses = split.unit_losses(self._predict_codes(X) != codes)
        price = -log_mass_of(self.estimator_, self.overgrown_, prunings.prior)
        single = Limit(replace(Histogram.of(losses).measurement(price), binary=not grouped), _SINGLE, rules[0])

        chances, leaves = self._sample_chances, self.overgrown_.apply(X, check_input=False)
        loss = float(split.unit_losses(1 - chances[leaves, codes] / chances.sum(axis=1)[leaves]).mean())
        posterior, _ = prunings.posterior(self.beta_)
        is_deployed = np.allclose(chances, self._chances(posterior, prunings.shape), rtol=0, atol=1e-8)
        random = Limit(Measurement(split.n, loss, prunings.kl(posterior) if is_deployed else np.inf), _RANDOM, rules[1])

        finding = partial(
            Finding, kind="estimator", payment="learnt prior", assumptions=split.assumptions, grouped=grouped
        )
        of_single = {"split": split.evidence, "n_leaves": self.estimator_.get_n_leaves()}
        of_random = {"split": split.evidence, "beta": self.beta_}
        return [
            finding("single model", _SINGLE, ERROR_RATE, [single], evidence=of_single),
            finding("random pick", "a pruning drawn for each row", ERROR_RATE, [random], evidence=of_random),
        ]

    def _measure(self, X: Any, y: Any, groups: Any) -> Sequence[Finding]:
        rules = [certificate.steps[0].rule for certificate in self._certificates()]
        X, y = checked_table(self, X, y, reset=False)
        split, codes = self._redraw_split(len(y), groups), class_codes(self.classes_, y)
        return self._findings(self._prunings(X, codes, split)[0], X, codes, split, rules)

    def _content(self, *, detailed: bool) -> Content:
        certificates = self._certificates()
        note = f"The pruned tree has {self.estimator_.get_n_leaves():,} of {self.overgrown_.get_n_leaves():,} leaves."
        curve = Curve(self._trace[:, 0], self._trace[:, 1], self.beta_) if detailed else None
        return Content("Certified decision tree", certificates, (note,), curve=curve)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
