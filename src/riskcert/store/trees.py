"""scikit-learn follows a tree's indices without checking them, so a loaded tree is checked first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.store.graph import parts, type_name

TREE = "sklearn.tree._tree.Tree"
BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"


def check_trees(model: Any) -> None:
    """Raise ValueError if a tree points outside itself, or to a feature that its estimator does not have."""
    for part in parts(model):
        if type_name(part) == TREE:
            _check_tree(part, part.n_features)
        elif type_name(part) == BOOSTED_TREE:
            _check_boosted_tree(part, np.inf)
        else:
            _check_trees_of(part)


def _check_trees_of(estimator: Any) -> None:
    """An estimator that knows its number of features must have no tree that reads beyond them."""
    state = getattr(estimator, "__dict__", {})
    width = state.get("n_features_in_")
    if width is None:
        return
    members = [] if "estimators_features_" in state else state.get("estimators_", [])
    for owner in [estimator, *np.ravel(_objects(members))]:
        tree = getattr(owner, "tree_", None)
        if type_name(tree) == TREE:
            _check_tree(tree, width)
    for tree in parts(state.get("_predictors")):
        if type_name(tree) == BOOSTED_TREE:
            _check_boosted_tree(tree, width)


def _objects(members: Any) -> NDArray[np.object_]:
    return members if isinstance(members, np.ndarray) else np.fromiter(members, dtype=object)


def _check_tree(tree: Any, width: float) -> None:
    if not 0 < tree.node_count <= tree.capacity:
        raise ValueError("a tree miscounts its nodes")
    _check_nodes(tree.children_left != -1, tree.children_left, tree.children_right, tree.feature, width)


def _check_boosted_tree(tree: Any, width: float) -> None:
    nodes = tree.nodes
    inner = nodes["is_leaf"] == 0
    _check_nodes(inner, nodes["left"], nodes["right"], nodes["feature_idx"], width)
    used = nodes["bitset_idx"][inner & (nodes["is_categorical"] != 0)]
    for bitsets in (tree.raw_left_cat_bitsets, tree.binned_left_cat_bitsets):
        if used.size and (used.max() >= len(bitsets) or bitsets.shape[1:] != (8,)):
            raise ValueError("a tree names a set of categories that it does not hold")


def _check_nodes(
    inner: NDArray[np.bool_], left: NDArray[Any], right: NDArray[Any], feature: NDArray[Any], width: float
) -> None:
    own = np.flatnonzero(inner)
    # Children come after their parent, which also rules out cycles.
    if not len(inner) or not all(((own < child[own]) & (child[own] < len(inner))).all() for child in (left, right)):
        raise ValueError("a tree points to a node that it does not have")
    if not ((feature[own] >= 0) & (feature[own] < width)).all():
        raise ValueError("a tree tests a feature that does not exist")
