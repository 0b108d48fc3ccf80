"""Labels that differ only in case or spacing, which are read as one."""

import polars as pl

from riskcert.data.groups import Twins, two_true_spellings


def folded(labels: pl.Series) -> pl.Series:
    """As `groups.folded`, for a column."""
    distinct = labels.drop_nulls().unique()
    if 10 * len(distinct) > len(labels):
        return _each_folded(labels)
    return labels.replace(distinct, _each_folded(distinct))


def _each_folded(labels: pl.Series) -> pl.Series:
    if labels.str.len_bytes().sum() != labels.str.len_chars().sum():
        labels = labels.str.normalize("NFKC")
    return labels.str.to_lowercase().str.replace_all(r"\s", "")


def disagree(first: pl.Series, second: pl.Series) -> pl.Series:
    """Where two columns hold different labels."""
    differ = first != second
    return folded(first) != folded(second) if differ.any() else differ


class Spellings:
    """The distinct labels of a column, gathered a piece at a time."""

    def __init__(self) -> None:
        self._pieces = [pl.Series("label", dtype=pl.String)]

    def add(self, labels: pl.Series) -> None:
        self._pieces.append(labels.unique().alias("label"))

    def keyed(self) -> pl.DataFrame:
        """Each distinct `label`, with its folded `key`."""
        labels = pl.concat(self._pieces).unique()
        return pl.DataFrame({"label": labels, "key": _each_folded(labels)})

    def names(self) -> dict[str, str]:
        """For each key, the spelling that sorts first, so that the order of the rows is of no effect."""
        return dict(self.keyed().group_by("key").agg(pl.min("label")).iter_rows())

    def twins(self) -> Twins | None:
        """Two spellings of one label, if any has them."""
        found = self.keyed().filter(pl.col("key").is_duplicated())
        if found.is_empty():
            return None
        first, second = found.sort("key", "label")["label"].head(2)
        return first, second


class ClassMatcher:
    """Compares a table's predicted classes with its true ones. `twins` is a pair that agreed only but for spelling."""

    def __init__(self, spellings: str | None = None) -> None:
        """`spellings` is the option of that name."""
        self._spellings = spellings
        self.twins: Twins | None = None
        self._truths = Spellings()

    def agree(self, predicted: pl.Series, truth: pl.Series) -> pl.Series:
        if self._spellings == "apart":
            return predicted == truth
        agree = folded(predicted) == folded(truth)
        near = (agree & (predicted != truth)).arg_true()
        if len(near):
            self.twins = self.twins or (predicted[near[0]], truth[near[0]])
        return agree

    def add_truth(self, truth: pl.Series) -> None:
        self._truths.add(truth)

    def check(self) -> None:
        """If the true labels hold two spellings, case may mark a class, and a prediction in another be an error."""
        if self._spellings or not self.twins:
            return
        twins = self._truths.twins()
        if twins:
            raise two_true_spellings(*twins)
