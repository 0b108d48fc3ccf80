"""The Bayes mixture of all suffix trees up to a depth."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats, number, whole
from riskcert.errors import InputError
from riskcert.sequences._alphabet import Alphabet
from riskcert.sequences._results import Regret
from riskcert.sequences._tree_store import MOST_SYMBOLS, Settings, Store, allocate, capacity_within, empty_store

_SYMBOLS_A_CALL = 1 << 16  # compiled code cannot be interrupted, so it returns often
_LN_2 = math.log(2)


class ContextTree:
    """A suffix-tree model that predicts but does not learn. `ContextTreeMixture.best_tree` makes one."""

    def __init__(self, alphabet: Alphabet, settings: Settings, store: Store) -> None:
        self._alphabet, self._settings, self._store = alphabet, settings, store

    @property
    def alphabet(self) -> Sequence[Hashable]:
        """The symbols, in the order of `predict`."""
        return self._alphabet.symbols

    def predict(self, context: Any = None) -> Floats:
        """The probability of each symbol coming next.

        Parameters
        ----------
        context : what came before, oldest first; by default, the sequence learned so far. A context shorter than the
            depth is treated as the start of a sequence.
        """
        return np.exp(self.predict_log(context))

    def predict_log(self, context: Any = None) -> Floats:
        """The natural logarithm of `predict`."""
        return -_LN_2 * self._read(np.arange(len(self.alphabet), dtype=np.int32), context, advance=False)

    def evaluate(self, symbols: Any, context: Any = None) -> Floats:
        """The code length of each symbol of a held-out sequence, in bits, without learning from it.

        Parameters
        ----------
        symbols : bytes, integers or tokens, as suits the alphabet.
        context : as in `predict`.
        """
        return self._read(self._alphabet.numbers("symbols", symbols), context, advance=True)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__}: alphabet of {len(self.alphabet):,}, depth {self._settings.depth}, "
            f"{self._store.tally['n_symbols'][0]:,} symbols learned>"
        )

    def _read(self, numbers: NDArray[np.int32], context: Any, *, advance: bool) -> Floats:
        from riskcert.sequences._tree_kernels import code

        recent = self._store.recent.copy()
        if context is not None:
            given = self._alphabet.numbers("context", context)[::-1][: len(recent)]
            recent[: len(given)], recent[len(given) :] = given, 0
        store, lengths = self._store._replace(recent=recent), np.empty(len(numbers))
        for start in range(0, len(numbers), _SYMBOLS_A_CALL):
            code(store, self._settings, numbers[start : start + _SYMBOLS_A_CALL], lengths[start:], False, advance)
        return lengths


class ContextTreeMixture(ContextTree):
    """A sequence model that averages all suffix trees up to a depth (Willems, Shtarkov and Tjalkens, 1995).

    A tree reads the preceding symbols, newest first, until it reaches a leaf, which predicts from its smoothed counts.
    On every sequence the mixture's code length exceeds that of any tree by at most ``log2(1 / prior(tree))`` bits.
    A sequence is taken to be preceded by copies of the alphabet's first symbol. This class needs the `sequences` extra.

    Parameters
    ----------
    alphabet : the number of symbols, which are then bytes or integers from 0; or the distinct tokens.
    depth : the most preceding symbols that a tree may read.
    decomposition : "binary" or "none". ``"binary"`` spells each symbol in bits and mixes separate trees for each bit
        given those before it, which suits large alphabets. ``"none"`` mixes trees that predict whole symbols, as n-gram
        models do.
    pseudo_count : added to the count of each outcome at a leaf; 0.5 gives the Krichevsky-Trofimov estimator.
    stop_probability : the prior probability that a node is a leaf.
    memory_limit_mb : the most that the model's tables may take, in units of 2**20 bytes. While they grow, the old copy
        is briefly held too.

    Examples
    --------
    >>> model = ContextTreeMixture()
    >>> bits = model.update(b"abracadabra " * 20)
    >>> chr(model.predict(b"abrac").argmax())
    'a'
    """

    def __init__(
        self,
        alphabet: int | Iterable[Hashable] = 256,
        *,
        depth: int = 6,
        decomposition: Literal["binary", "none"] = "binary",
        pseudo_count: float = 0.125,
        stop_probability: float = 0.5,
        memory_limit_mb: float = 1024,
    ) -> None:
        if decomposition not in ("binary", "none"):
            raise InputError(f"decomposition is {decomposition!r}; pass 'binary' or 'none'.")
        checked = Alphabet(alphabet)
        self._stop_probability = number("stop_probability", stop_probability, 1e-9, 1 - 1e-9)
        settings = Settings(
            alphabet_size=len(checked.symbols),
            bits=(len(checked.symbols) - 1).bit_length(),
            depth=whole("depth", depth, 0, 1024),
            pseudo_count=number("pseudo_count", pseudo_count, 1e-9, 1e9),
            prior_log_odds=math.log(self._stop_probability) - math.log1p(-self._stop_probability),
            tree_for_each_bit=decomposition == "binary",
        )
        super().__init__(checked, settings, empty_store(settings))
        self.memory_limit_mb = memory_limit_mb

    @property
    def n_symbols(self) -> int:
        """How many symbols have been learned."""
        return int(self._store.tally["n_symbols"][0])

    @property
    def code_length(self) -> float:
        """The bits that an ideal arithmetic coder would spend on everything learned so far."""
        return float(self._store.tally["code_length"][0])

    @property
    def memory_mb(self) -> float:
        """The present size of the model's tables."""
        return (self._store.nodes.nbytes + self._store.slots.nbytes) / 2**20

    @property
    def memory_limit_mb(self) -> float:
        """The limit on `memory_mb`. Assign a larger one to continue after it is reached."""
        return self._memory_limit_mb

    @memory_limit_mb.setter
    def memory_limit_mb(self, limit: float) -> None:
        self._memory_limit_mb = number("memory_limit_mb", limit, self.memory_mb, 2**16)

    def update(self, symbols: Any) -> Floats:
        """Predict, then learn, each symbol in turn. Successive calls continue one sequence.

        Parameters
        ----------
        symbols : bytes, integers or tokens, as suits the alphabet. A string is one token, unless every token of the
            alphabet is a single character.

        Returns
        -------
        numpy.ndarray
            The code length of each symbol, in bits.

        Raises
        ------
        InputError
            If a symbol is not in the alphabet, in which case nothing is learned; or at the memory limit, in which
            case the symbols before that point are learned and the model remains usable.
        """
        from riskcert.sequences._tree_kernels import code

        numbers = self._alphabet.numbers("symbols", symbols)
        if self.n_symbols + len(numbers) > MOST_SYMBOLS:
            raise InputError(f"A model can count at most {MOST_SYMBOLS:,} symbols; start a new one for the rest.")
        lengths, done = np.empty(len(numbers)), 0
        while done < len(numbers):
            batch = numbers[done : done + _SYMBOLS_A_CALL]
            learned = code(self._store, self._settings, batch, lengths[done:], True, True)
            done += learned
            if learned < len(batch):
                self._grow(done)
        return lengths

    def best_tree(self) -> ContextTree:
        """A copy of the single tree with the shortest two-part description of the sequence so far (MDL)."""
        stops, _, _ = self._best_pruning()
        nodes = self._store.nodes[: len(stops)].copy()
        nodes["log_odds"] = np.where(stops, np.inf, -np.inf)
        store = Store(nodes, self._store.slots.copy(), self._store.recent.copy(), self._store.tally.copy())
        return ContextTree(self._alphabet, self._settings, store)

    def regret(self) -> Regret:
        """The regret against `best_tree`, in bits. The bound is the length of that tree's description."""
        _, prior_cost, posterior_cost = self._best_pruning()
        return Regret(
            covers="the context-tree mixture",
            against="the best single tree (MDL), not counting its description",
            n_rounds=self.n_symbols,
            loss=self.code_length,
            regret=(prior_cost - posterior_cost) / _LN_2,
            bound=prior_cost / _LN_2,
            unit="bits",
        )

    def _best_pruning(self) -> tuple[NDArray[np.bool_], float, float]:
        from riskcert.sequences._tree_kernels import best_pruning

        return best_pruning(self._store.nodes[: self._store.tally["n_nodes"][0]], self._stop_probability)

    def _grow(self, done: int) -> None:
        from riskcert.sequences._tree_kernels import rehash

        old = self._store
        capacity = min(2 * len(old.nodes), capacity_within(self._memory_limit_mb, self._settings))
        if capacity <= len(old.nodes):
            raise InputError(
                f"The context tree reached memory_limit_mb={self._memory_limit_mb:g} at symbols[{done}]. The symbols "
                f"before that are learned: set a larger .memory_limit_mb and pass symbols[{done}:] to continue, "
                f"or start again with a depth below {self._settings.depth}."
            )
        new = Store(*allocate(capacity, self._settings), old.recent, old.tally)
        new.nodes.view(np.uint8)[: old.nodes.nbytes] = old.nodes.view(np.uint8)  # far faster than field by field
        rehash(new.nodes, old.slots, new.slots)
        self._store = new
