"""A certified vote among any scikit-learn classifiers."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from riskcert.checks import Indices
from riskcert.data.seeds import RandomState
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.estimators.base import as_input_errors
from riskcert.estimators.columns import describe_columns
from riskcert.estimators.leaks import frozen_assumptions, rowwise_output
from riskcert.estimators.rows import LabelledRows, class_codes, sliceable, take
from riskcert.estimators.search.candidates import seeded
from riskcert.estimators.trees.inputs import labels_as_given
from riskcert.estimators.voting.base import Bags, VotingEstimator
from riskcert.votes.ballots import Codes


class CertifiedVotingClassifier(VotingEstimator):
    """A weighted vote among classifiers, with a guaranteed error rate.

    Parameters
    ----------
    estimators : a list of the voters, or of (name, voter) pairs, which are cloned and fitted. Each gets the rows of X
        as they are, so a voter may be a pipeline that encodes text. Its `predict` must treat rows one by one. A
        `random_state` of None in it is seeded from ours.
    validation : "holdout" or "out_of_bag". "holdout" trains all voters on `prior_fraction` of the rows and certifies on
        the rest. "out_of_bag" trains each on its own random 63% and scores it on the others; its bound is usually far
        looser.
    inequality : "auto", "occam", "combined", "first_order", "tandem", "c_bound" or "cctnd". The bound, for which the
        weights are optimised. "auto" is "occam" on a hold-out set and "combined" out of bag. Choose before seeing any
        result.
    prior_fraction : with "holdout", the share of the rows, or groups, that trains the voters and so does not certify.
    real_repeats : whether equal rows are separate cases. Otherwise, copies beyond chance count once.
    confidence_level : the probability with which both certificates hold together.
    n_jobs : how many voters are fitted, or asked, at once.
    random_state : seeds the split and the voters. The seed that was used is recorded in the certificates.

    Attributes
    ----------
    certificate_ : covers `predict`.
    gibbs_certificate_ : covers `sample_predict`.
    estimators_ : the fitted voters; `named_estimators_` has them by name.
    weights_ : their weights in the vote. One of weight 0 is not asked.
    classes_ : the labels, sorted.
    """

    _subject, _title = "the weighted vote", "Certified vote"

    def __init__(
        self,
        estimators: Sequence[Any],
        *,
        validation: str = "holdout",
        inequality: str = "auto",
        prior_fraction: float = 0.7,
        real_repeats: bool = False,
        confidence_level: float = 0.95,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.estimators = estimators
        self.validation = validation
        self.inequality = inequality
        self.prior_fraction = prior_fraction
        self.real_repeats = real_repeats
        self.confidence_level = confidence_level
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def named_estimators_(self) -> Bunch:
        """The fitted voters by name."""
        self._certificates()
        return Bunch(**dict(zip(self._names, self.estimators_, strict=True)))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings; if `deep`, each named voter and its own settings as ``name__setting`` too."""
        params = super().get_params(deep=False)
        for name, voter in self._named() if deep else ():
            params[name] = voter
            params |= {f"{name}__{key}": value for key, value in voter.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings, a named voter, or its own settings as ``name__setting``."""
        self.estimators = params.pop("estimators", self.estimators)
        if params.keys() & dict(self._named()):
            self.estimators = [(name, params.pop(name, voter)) for name, voter in self._named()]
        return super().set_params(**params)

    def _named(self) -> list[tuple[str, Any]]:
        """The voters with their names, or nothing if the list is malformed, of which only `fit` may complain."""
        if not isinstance(self.estimators, list | tuple):
            return []
        pairs = [
            tuple(entry) if isinstance(entry, list | tuple) else (f"{type(entry).__name__.lower()}-{number}", entry)
            for number, entry in enumerate(self.estimators, start=1)
        ]
        sound = all(len(pair) == 2 and isinstance(pair[0], str) and _is_model(pair[1]) for pair in pairs)
        return pairs if sound else []

    def _voter_names(self) -> list[str]:
        names = [name for name, _ in self._named()]
        if not names:
            raise InputError(
                "estimators must be a list of scikit-learn classifiers, or of (name, classifier) pairs; "
                f"got {self.estimators!r}."
            )
        for name in names:
            if names.count(name) > 1 or "__" in name or name in self.get_params(deep=False):
                raise InputError(f"The voter's name {name!r} is repeated, holds '__' or is a setting's. Rename it.")
        return names

    def _assumptions(self) -> tuple[str, ...]:
        return (
            "No part of a voter was trained or tuned on these examples before this fit.",
            "A voter's label for a row does not depend on the other rows that it is asked about.",
            *frozen_assumptions(*(voter for _, voter in self._named())),
        )

    def _checked_table(self, X: Any, y: Any, *, reset: bool) -> tuple[Any, NDArray[Any]]:
        table = LabelledRows.checked(X, labels_as_given(y), None, classes=True)
        with as_input_errors():
            validate_data(self, table.X, reset=reset, skip_check_array=True)
        if reset:
            self._columns = describe_columns(X)
        return table.X, table.y

    def _checked_features(self, X: Any) -> Any:
        # The voters check X, since only they know what they accept.
        check_is_fitted(self)
        return sliceable(X)

    def _fit_voters(self, X: Any, codes: Indices, rows: Split | Bags, seeds: Sequence[int]) -> list[Any]:
        def task(number: int, voter: Any) -> Any:
            seen = np.flatnonzero(rows.rows(number)) if isinstance(rows, Bags) else rows.prior_rows
            return delayed(_fitted)(voter, take(X, seen), self.classes_[codes[seen]], seeds[number])

        return Parallel(self.n_jobs)(task(number, voter) for number, (_, voter) in enumerate(self._named()))

    def _ask(self, voter: Any, X: Any, rows: Indices | None) -> Codes:
        # Rows are named when the voter is being scored, which is when its batch must not matter.
        labels = _predicted(voter, X) if rows is None else rowwise_output(_predicted, voter, take(X, rows))
        if labels.ndim != 1:
            raise InputError(f"{voter!r} must predict one label for each row; it gave shape {labels.shape}.")
        try:
            return class_codes(self.classes_, labels)
        except InputError as error:
            raise InputError(f"{voter!r} must be a classifier that predicts the labels of y. {error}") from None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = [get_tags(voter).input_tags for _, voter in self._named()]
        tags.input_tags.allow_nan = all(accepts.allow_nan for accepts in inputs)
        tags.input_tags.sparse = all(accepts.sparse for accepts in inputs)
        return tags


def _predicted(voter: Any, X: Any) -> NDArray[Any]:
    return np.asarray(voter.predict(X))


def _is_model(voter: Any) -> bool:
    return not isinstance(voter, type) and all(hasattr(voter, method) for method in ("fit", "predict", "get_params"))


def _fitted(voter: Any, X: Any, y: NDArray[Any], seed: int) -> Any:
    voter = seeded(voter, seed)
    voter.fit(X, y)
    return voter
