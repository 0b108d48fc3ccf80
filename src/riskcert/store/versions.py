"""Opening a model that was saved under another version of scikit-learn, whose own objects make no such promise."""

import inspect
import io
import json
import zipfile
from importlib import import_module
from typing import Any

import numpy as np
from sklearn import __version__
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeRegressor

from riskcert.store.graph import parts, rebuilt


class StoredTree:
    """The arguments and the arrays of a scikit-learn tree, held back from a constructor that may not take them."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state


def portable(data: bytes) -> bytes:
    """A skops file with its compiled objects named so that this version of scikit-learn can load it."""
    # scikit-learn 1.8 gives its compiled losses the module "_loss", and skops trusts them only under their own name.
    losses = import_module("sklearn._loss._loss").CyHalfSquaredError.__module__

    def renamed(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("__module__") in ("_loss", "sklearn._loss._loss"):
            return node | {"__module__": losses}
        if node.get("__loader__") == "TreeNode":
            arguments = node.pop("__reduce__")["args"]
            state = arguments | {"content": [node["content"], *arguments["content"]]}
            return node | {
                "__loader__": "ObjectNode",
                "__module__": __name__,
                "__class__": "StoredTree",
                "content": state,
            }
        return node

    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content, object_hook=renamed)) if name == "schema.json" else content
            )
    return result.getvalue()


def migrated(model: Any, written_with: str) -> Any:
    """What was loaded from a `portable` file, with its trees rebuilt and its estimators' new attributes filled in."""
    example = DecisionTreeRegressor().fit([[0]], [0]).tree_
    model = rebuilt(model, lambda part, _: _tree(example, *part.state) if isinstance(part, StoredTree) else None)
    crosses_1_10 = len({version.split(".")[1:2] in (["8"], ["9"]) for version in (written_with, __version__)}) > 1
    for part in parts(model):
        if crosses_1_10 and type(part).__name__ == "_CalibratedClassifier" and hasattr(part.estimator, "predict_proba"):
            raise ValueError("scikit-learn 1.10 changed what a calibrator is given, so it would predict otherwise")
        if isinstance(part, BaseEstimator) and type(part).__module__.startswith("sklearn."):
            for name, parameter in inspect.signature(type(part).__init__).parameters.items():
                if parameter.default is not parameter.empty:
                    vars(part).setdefault(name, parameter.default)
            if type(part).__module__ == "sklearn.tree._classes" and hasattr(part, "tree_"):
                vars(part).setdefault("is_categorical_", None)
    return model


def _tree(example: Any, state: dict[str, Any], n_features: int, n_classes: Any, n_outputs: int, *more: Any) -> Any:
    """Since scikit-learn 1.10, a tree knows which features are categories, and a node how it splits."""
    kind, arguments, current = example.__reduce__()
    old = state["nodes"]
    if more and len(arguments) == 3 and (more[0] >= 0).any():
        raise ValueError("a tree splits on categories, which this scikit-learn cannot do")
    nodes = np.zeros(len(old), current["nodes"].dtype)
    if "split_kind" in nodes.dtype.names:
        nodes["split_kind"] = np.where(old["left_child"] == -1, -1, 0)
    for field in set(nodes.dtype.names) & set(old.dtype.names):
        nodes[field] = old[field]
    tree = kind(*(n_features, n_classes, n_outputs, *more, np.full(n_features, -1, np.intp))[: len(arguments)])
    tree.__setstate__(state | {"nodes": nodes})
    return tree
