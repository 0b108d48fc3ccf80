"""A smoothed trigram model is a mixture of suffix trees, and it beats the single best (MDL) tree.

    python examples/trigram_mixture.py [TEXT_FILE]

Without a file, the text is Python's own help topics. The model predicts letters from the two before them.
Needs the extra: pip install ".[sequences]" in a checkout.
"""

import argparse
import math
import re
from collections import Counter, defaultdict
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from scipy.special import expit

from riskcert.sequences import ContextTreeMixture

LETTERS = " abcdefghijklmnopqrstuvwxyz"
PSEUDO_COUNT = 0.125


class SmoothedTrigram:
    """The textbook interpolation of unigram, bigram and trigram estimates, with weights set by the evidence."""

    def __init__(self, text: str) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        padded = "  " + text
        for t in range(2, len(padded)):
            for order in range(3):
                self.counts[padded[t - order : t]][padded[t]] += 1

    def estimate(self, context: str) -> np.ndarray:
        smoothed = np.array([self.counts[context][letter] for letter in LETTERS]) + PSEUDO_COUNT
        return smoothed / smoothed.sum()

    def log_evidence_to_stop(self, context: str) -> float:
        counts, total = self.counts[context].values(), PSEUDO_COUNT * len(LETTERS)
        rising = sum(math.lgamma(count + PSEUDO_COUNT) - math.lgamma(PSEUDO_COUNT) for count in counts)
        return rising - math.lgamma(sum(counts) + total) + math.lgamma(total)

    def log_evidence_to_split(self, context: str) -> float:
        return sum(self.log_evidence(letter + context) for letter in LETTERS)

    def log_evidence(self, context: str) -> float:
        stop = self.log_evidence_to_stop(context)
        return stop if len(context) == 2 else np.logaddexp(stop, self.log_evidence_to_split(context)) - math.log(2)

    def weights(self, context: str) -> np.ndarray:
        first, second = (expit(self.log_evidence_to_stop(c) - self.log_evidence_to_split(c)) for c in ("", context[1]))
        return np.array([first, (1 - first) * second, (1 - first) * (1 - second)])

    def predict(self, context: str) -> np.ndarray:
        return self.weights(context) @ [self.estimate(""), self.estimate(context[1]), self.estimate(context)]


def fitted_mixture(text: str) -> ContextTreeMixture:
    mixture = ContextTreeMixture(LETTERS, depth=2, decomposition="none", pseudo_count=PSEUDO_COUNT)
    mixture.update(text)
    return mixture


def show_that_the_models_agree(text: str) -> None:
    trigram, mixture = SmoothedTrigram(text), fitted_mixture(text)
    print(f"After {len(text):,} letters, the weights of the unigram, bigram and trigram estimates:")
    for context in ("th", "in", "ly", "ex", "ok"):
        print(f"  after {context!r}: " + "  ".join(f"{weight:.3f}" for weight in trigram.weights(context)))
    contexts = [first + second for first in LETTERS for second in LETTERS]
    gap = max(np.abs(trigram.predict(context) - mixture.predict(context)).max() for context in contexts)
    print(f"Largest difference from the mixture of all trees, over all {len(contexts)} contexts: {gap:.0e}\n")


def compare_with_the_best_tree(text: str, size: int, held_out: str) -> None:
    pieces = [text[start : start + size] for start in range(0, len(text) - size + 1, size)][:40]
    mixtures = [fitted_mixture(piece) for piece in pieces]
    averaged = np.array([mixture.evaluate(held_out).mean() for mixture in mixtures])
    single = np.array([mixture.best_tree().evaluate(held_out).mean() for mixture in mixtures])
    wins = f"{(averaged < single).sum()} of {len(pieces)}"
    print(f"{size:>16,}  {averaged.mean():>7.4f}  {single.mean():>9.4f}  {wins:>12}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text_file", nargs="?", type=Path)
    path = parser.parse_args().text_file
    try:
        raw = path.read_text(encoding="latin-1") if path else " ".join(dict.fromkeys(topics.values()))
    except OSError as error:
        parser.error(str(error))
    text = re.sub("[^a-z]+", " ", raw.lower())
    if len(text) < 10_000:
        parser.error(f"{path} has {len(text):,} letters and spaces; pass a text with at least 10,000.")
    n_held_out = min(len(text) // 5, 20_000)
    training, held_out = text[:-n_held_out], text[-n_held_out:]

    show_that_the_models_agree(training[:2000])
    print("Bits a letter on held-out text, averaged over disjoint training passages (lower is better):")
    print("training letters  mixture  best tree  mixture wins")
    for size in (500, 2000, 8000):
        compare_with_the_best_tree(training, size, held_out)
    print("\nAveraging gains most while the data leave the tree in doubt.")
    regret = fitted_mixture(training[:2000]).regret()
    two_part = regret.comparator_loss + regret.bound
    print(f"As a code it never loses: 2,000 letters take {regret.loss:,.0f} bits, against {two_part:,.0f} for MDL.")


if __name__ == "__main__":
    main()
