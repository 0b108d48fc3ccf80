"""The compiled loops of the context-tree mixture. Imported on first use, since numba is an extra, and slow to load."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats
from riskcert.sequences._tree_store import ABSENT, ROOT, Settings, Store

try:
    from numba import njit
except ModuleNotFoundError as error:
    if error.name != "numba":
        raise
    raise ModuleNotFoundError(
        "ContextTreeMixture needs numba, which is riskcert's extra 'sequences'. Install with: pip install numba",
        name="numba",
    ) from None

Nodes = NDArray[Any]
Integers = NDArray[np.int32]

compiled = njit(cache=True, nogil=True, error_model="numpy")
inlined = njit(inline="always")

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _slot(nodes: Nodes, slots: Integers, key: np.uint64, parent: int, symbol: int) -> int:
    """Where the context is in the hash table, or where it would go.

    The key is a polynomial in the context's symbols, so the processor can fetch all depths at once.
    """
    key *= _MULTIPLIER
    key = (key ^ (key >> np.uint64(29))) * _MULTIPLIER
    slot = np.int64(((key >> np.uint64(32)) * np.uint64(len(slots))) >> np.uint64(32))
    while slots[slot] != ABSENT and (nodes[slots[slot]].parent != parent or nodes[slots[slot]].symbol != symbol):
        slot = slot + 1 if slot + 1 < len(slots) else np.int64(0)
    return int(slot)


@compiled
def rehash(nodes: Nodes, old_slots: Integers, slots: Integers) -> None:
    for context in old_slots:
        if context != ABSENT:
            key, node = np.uint64(0), context
            while node != ROOT:
                key, node = key * _MULTIPLIER + np.uint64(nodes[node].symbol + 1), nodes[node].parent
            slots[_slot(nodes, slots, key, nodes[context].parent, nodes[context].symbol)] = context


@inlined
def _new_node(nodes: Nodes, tally: Nodes, parent: int, log_odds: float) -> int:
    node = tally[0].n_nodes
    tally[0].n_nodes += 1
    nodes[node].parent = parent
    nodes[node].log_odds = log_odds
    return node


@inlined
def _find_contexts(store: Store, settings: Settings, contexts: Integers, learn: bool) -> None:
    """The node of each suffix of the recent symbols, shortest first."""
    nodes, slots, recent, tally = store
    key, power = np.uint64(0), np.uint64(1)
    for d in range(1, settings.depth + 1):
        key, power = key + power * np.uint64(recent[d - 1] + 1), power * _MULTIPLIER
        slot = _slot(nodes, slots, key, contexts[d - 1], recent[d - 1])
        if learn and slots[slot] == ABSENT:
            log_odds = settings.prior_log_odds if d < settings.depth else np.inf
            slots[slot] = _new_node(nodes, tally, contexts[d - 1], log_odds)
            nodes[slots[slot]].symbol = recent[d - 1]
        contexts[d] = slots[slot]


@inlined
def _spell(settings: Settings, symbol: int, bits: Integers, pseudo_counts: Floats) -> int:
    """Write the bits of a symbol that the alphabet does not force, each with its pseudo-counts, and count them."""
    n_bits = 0
    for shift in range(settings.bits - 1, -1, -1):
        under_zero = 1 << shift
        under_one = min(under_zero, settings.alphabet_size - ((symbol >> shift | 1) << shift))
        if under_one > 0:
            bits[n_bits] = symbol >> shift & 1
            # For whole symbols this is the Dirichlet prior, factorised over the bits.
            pseudo_counts[n_bits, 0] = settings.pseudo_count * (1 if settings.tree_for_each_bit else under_zero)
            pseudo_counts[n_bits, 1] = settings.pseudo_count * (1 if settings.tree_for_each_bit else under_one)
            n_bits += 1
    return n_bits


@inlined
def _descend(store: Store, settings: Settings, paths: Integers, bits: Integers, n_bits: int, learn: bool) -> None:
    """From the contexts in paths[0], find the node that predicts each later bit in each of them."""
    nodes, each_bit = store.nodes, settings.tree_for_each_bit
    for d in range(settings.depth + 1):
        for b in range(1, n_bits):
            above = nodes[paths[b - 1, d]]
            if learn and above.child[bits[b - 1]] == ABSENT:
                parent = paths[b, d - 1] if each_bit and d else ABSENT
                log_odds = settings.prior_log_odds if each_bit and d < settings.depth else np.inf
                above.child[bits[b - 1]] = _new_node(nodes, store.tally, parent, log_odds)
            paths[b, d] = above.child[bits[b - 1]]


@inlined
def _mix(nodes: Nodes, path: Integers, estimates: Floats, learn: bool) -> float:
    """Average the estimates along a path, from the deepest up, and apply Bayes' rule to each choice to stop."""
    mixed = estimates[-1]
    for d in range(len(path) - 2, -1, -1):
        own, deeper = estimates[d], mixed
        if own != deeper:
            log_odds = nodes[path[d]].log_odds
            small = math.exp(-abs(log_odds))
            mixed = (own + small * deeper if log_odds > 0 else small * own + deeper) / (1 + small)
            if learn:
                nodes[path[d]].log_odds = log_odds + math.log(own / deeper)
    return mixed


@compiled
def code(store: Store, settings: Settings, symbols: Integers, lengths: Floats, learn: bool, advance: bool) -> int:
    """Write each symbol's code length in bits, and return how many were done: fewer than all when the store fills.

    `learn` updates the tree, and `advance` makes each symbol part of the next one's context.
    """
    nodes, _, recent, tally = store
    paths = np.full((settings.bits, settings.depth + 1), ROOT, np.int32)
    bits, pseudo_counts = np.empty(settings.bits, np.int32), np.empty((settings.bits, 2))
    estimates = np.ones(settings.depth + 1)
    for t in range(len(symbols)):
        if learn and tally[0].n_nodes + paths.size > len(nodes):
            return t
        n_bits = _spell(settings, symbols[t], bits, pseudo_counts)
        _find_contexts(store, settings, paths[0], learn)
        _descend(store, settings, paths, bits, n_bits, learn)
        lengths[t] = 0.0
        for b in range(n_bits):
            own, both = pseudo_counts[b, bits[b]], pseudo_counts[b, 0] + pseudo_counts[b, 1]
            for d in range(settings.depth + 1):
                node = nodes[paths[b, d]]
                estimate = (node.count[bits[b]] + own) / (node.count[0] + node.count[1] + both)
                estimates[d] = estimate if settings.tree_for_each_bit or b == 0 else estimates[d] * estimate
                if learn:
                    node.count[bits[b]] += 1
            if settings.tree_for_each_bit or b == n_bits - 1:
                lengths[t] -= math.log2(_mix(nodes, paths[b if settings.tree_for_each_bit else 0], estimates, learn))
        if learn:
            tally[0].n_symbols += 1
            tally[0].code_length += lengths[t]
        if advance and settings.depth:
            for d in range(settings.depth - 1, 0, -1):
                recent[d] = recent[d - 1]
            recent[0] = symbols[t]
    return len(symbols)


@compiled
def best_pruning(nodes: Nodes, stop_probability: float) -> tuple[NDArray[np.bool_], float, float]:
    """The most probable tree: where it stops, then minus the logarithms of its prior and of its posterior."""
    stops = np.ones(len(nodes), np.bool_)
    prior_below, posterior_below = np.zeros(len(nodes)), np.zeros(len(nodes))
    # A node is always made after its parent, so going backwards meets the children first.
    for v in range(len(nodes) - 1, ABSENT, -1):
        log_odds, parent = nodes[v].log_odds, nodes[v].parent
        if log_odds == np.inf:
            continue
        stop, split = np.logaddexp(0.0, -log_odds), np.logaddexp(0.0, log_odds) + posterior_below[v]
        stops[v] = stop <= split
        posterior_below[parent] += min(stop, split)
        prior_below[parent] += (
            -math.log(stop_probability) if stops[v] else prior_below[v] - math.log1p(-stop_probability)
        )
    return stops, prior_below[ABSENT], posterior_below[ABSENT]
