"""Getting from a fitted model the output that a score judges."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats
from riskcert.data.entries import class_positions
from riskcert.errors import InputError
from riskcert.estimators.decisions import LeastCostDecision, positive_scores, predictions_of
from riskcert.estimators.rows import count_rows
from riskcert.scores.criteria import Criteria
from riskcert.scores.losses import Cost
from riskcert.scores.score import Output
from riskcert.scores.units import Labels

_METHODS = {
    "predictions": (["predict"], "a certificate"),
    "probabilities": (["predict_proba"], "a score of probabilities"),
    "scores": (["decision_function", "predict_proba"], "a threshold or the AUC"),
}


@dataclass(frozen=True, eq=False)
class OutputRule:
    """What is asked of every model. It holds none of the user's functions, so it can be sent to other processes.

    Attributes
    ----------
    needs : the output by which models are compared.
    classes : None for regression.
    costs : if they are what is certified, the matrix of true by predicted class.
    """

    needs: Output
    classes: Labels | None
    positive_class: Any
    costs: Floats | None

    @classmethod
    def of(cls, criteria: Criteria) -> "OutputRule":
        costs = criteria.score.matrix if isinstance(criteria.score, Cost) else None
        return cls(criteria.needs, criteria.target.classes, criteria.target.positive, costs)

    def require_methods(self, model: Any, name: str, needs: Output | None = None) -> None:
        methods, why = _METHODS[needs or self.needs]
        if not any(hasattr(model, method) for method in methods):
            raise InputError(f"{name} has no {' or '.join(methods)}, which {why} needs. Use a model that has.")

    def deployed(self, model: Any) -> Any:
        """A newly fitted model, deciding by least expected cost where there are costs and probabilities."""
        if self.costs is None or self.needs == "scores" or not hasattr(model, "predict_proba"):
            return model
        known = class_positions(model.classes_, self.classes)
        return LeastCostDecision(model, self.costs[np.ix_(known, known)])

    def output(self, model: Any, X: Any, needs: Output | None = None) -> NDArray[Any]:
        needs, n_rows = needs or self.needs, count_rows(X)
        self.require_methods(model, type(model).__name__, needs)
        if needs == "predictions":
            output = predictions_of(model, X)
        elif needs == "probabilities":
            output = self._probabilities(model, X)
        elif len(getattr(model, "classes_", ())) == 2:
            output = positive_scores(model, X, self.positive_class)
        else:
            raise InputError("The model needs two classes in its classes_ to order the rows. Train it on both.")
        one_for_each_row = output.shape[:1] if needs == "probabilities" else output.shape
        if one_for_each_row != (n_rows,):
            raise InputError(f"The model must give one value for each of {n_rows:,} rows; its shape is {output.shape}.")
        return output

    def _probabilities(self, model: Any, X: Any) -> Floats:
        """A column for each of `classes`, whichever of them the model knows."""
        assert self.classes is not None
        given = np.asarray(model.predict_proba(X), dtype=np.float64)
        columns = class_positions(getattr(model, "classes_", self.classes), self.classes)
        if (columns < 0).any():
            raise InputError(f"The model has classes that y lacks: {model.classes_}. Give rows of every class.")
        probabilities = np.zeros((len(given), len(self.classes)))
        probabilities[:, columns] = given
        return probabilities
