"""One pruning as an ordinary scikit-learn tree, and the way back."""

import copy

import numpy as np
from scipy.special import entr
from sklearn.tree import DecisionTreeClassifier

from riskcert.checks import Floats, Indices
from riskcert.posteriors.prunings import Shape, TreeDistribution

_NO_CHILD, _NO_SPLIT = -1, -2  # scikit-learn's marks of a leaf


def pruned_tree(
    grown: DecisionTreeClassifier, shape: Shape, leaves: Indices, labels: Indices, counts: Floats
) -> DecisionTreeClassifier:
    """`grown`, cut at `leaves`. `labels` are columns of `counts[node, class]`; the caller sets `classes_` to match."""
    cut = np.zeros(len(counts))
    cut[leaves] = 1
    kept = shape.ancestor_sums(cut) == 0
    # scikit-learn cannot prune at given nodes, so the tree is rebuilt from its pickled state.
    kind, (n_features, _, *others), state = grown.tree_.__reduce__()
    nodes, renumbered = state["nodes"].copy(), np.cumsum(kept) - 1
    for side in ("left_child", "right_child"):
        nodes[side] = np.where(cut, _NO_CHILD, renumbered[nodes[side]])
    nodes["feature"][leaves] = nodes["threshold"][leaves] = _NO_SPLIT

    rows = counts.sum(axis=1)
    shares = counts / rows[:, None]
    nodes["n_node_samples"] = nodes["weighted_n_node_samples"] = rows
    nodes["impurity"] = 1 - (shares**2).sum(axis=1) if grown.criterion == "gini" else entr(shares).sum(1) / np.log(2)
    # A scikit-learn tree predicts its largest share, so the certified label must have it.
    outvoted = shares[leaves].argmax(axis=1) != labels
    shares[leaves[outvoted], labels[outvoted]] = shares[leaves[outvoted]].max(axis=1) + 1e-6
    shares /= shares.sum(axis=1, keepdims=True)

    pruned = copy.copy(grown)
    pruned.n_classes_ = counts.shape[1]
    pruned.tree_ = kind(n_features, np.array([counts.shape[1]], dtype=np.intp), *others)
    depth = sum(bool(kept[left].any()) for _, left, _ in shape.levels)
    pruned.tree_.__setstate__(
        {"max_depth": depth, "node_count": int(kept.sum()), "nodes": nodes[kept], "values": shares[kept, None, :]}
    )
    return pruned


def log_mass_of(pruned: DecisionTreeClassifier, grown: DecisionTreeClassifier, prior: TreeDistribution) -> float:
    """The log prior mass of the tree that predicts; minus infinity unless it is a pruning of `grown`."""
    whole, part = grown.tree_, pruned.tree_
    source = np.zeros(part.node_count, np.intp)  # each node's number in `grown`
    for parents, left, right in Shape(part.children_left, part.children_right).levels:
        source[left], source[right] = whole.children_left[source[parents]], whole.children_right[source[parents]]
    splits = part.children_left != _NO_CHILD
    labels = part.value[~splits, 0].argmax(axis=1)
    fields = ("feature", "threshold", "missing_go_to_left")
    same = all(np.array_equal(getattr(part, name)[splits], getattr(whole, name)[source[splits]]) for name in fields)
    if not same or not np.isin(labels, grown.classes_).all():
        return -np.inf
    return prior.log_mass(source[splits], source[~splits], np.searchsorted(grown.classes_, labels))
