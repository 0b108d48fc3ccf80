"""The column to predict, and the classes that options name."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.autofit.table import InputTable, key, look_alikes
from riskcert.checks import Indices
from riskcert.errors import InputError
from riskcert.tables.cells import labels_of, listed, numbers_of, shown

_MOST_CLASSES = 200


@dataclass(frozen=True)
class Target:
    """`classes` are as the prior rows first spell them, or integers if they all are; None for regression."""

    name: str
    classes: tuple[Any, ...] | None

    @classmethod
    def learn(cls, table: InputTable, name: str, rows: Indices, *, regression: bool) -> "Target":
        """Spelling and type decide the classes' order, which models depend on, so they come from the prior `rows`."""
        texts, codes = table.labels(name, "target")
        if regression:
            return cls(name, None)
        order = np.concatenate([rows, np.arange(len(table))])
        classes = labels_of(table.frame[name]).gather(order[np.unique(codes[order], return_index=True)[1]]).to_list()
        values = numbers_of(pl.Series(classes), None).to_numpy()
        stray = np.isnan(values)
        where = f"{table.name}, column {shown(name)}"
        if len(classes) < 2:
            raise InputError(f"{where} has only the value {listed(classes)}. Give rows of at least two classes.")
        if len(classes) > _most_classes(None if stray.any() else values, len(table)):
            advice = "For regression, give --error-scale: the error beyond which all errors count alike."
            raise InputError(
                f"{where} has {len(classes):,} different values in {len(table):,} rows, such as "
                f"{listed(classes[:3])}: too many for classes. {'Check --target.' if stray.any() else advice}"
            )
        if all(_is_whole(texts[code]) for code in np.unique(codes[rows])):
            # Any other value is then refused by `values`, which names its cell.
            classes = [int(text) for text in texts if _is_whole(text)]
        return cls(name, tuple(sorted(classes)))

    @property
    def warnings(self) -> list[str]:
        return [
            f"{listed(alike)} count as different classes. If they are one, spell them alike."
            for alike in look_alikes(self.classes or ()).values()
            if len(alike) > 1
        ]

    def values(self, table: InputTable) -> NDArray[Any]:
        table.require([self.name], "is the target")
        texts, codes = table.labels(self.name, "target")
        if self.classes is None:
            numbers = table.numbers([self.name], "Correct it; or, to predict classes, leave out --error-scale.")[:, 0]
            gaps = np.isnan(numbers)
            if gaps.any():
                raise InputError(f"{table.place(self.name, int(gaps.argmax()))} has no target. Fill it in.")
            return numbers
        known = self._places()
        places = np.array([known.get(text, -1) for text in texts])[codes]
        if places.min() < 0:
            row = int(places.argmin())
            raise InputError(
                f"{table.place(self.name, row)} is {shown(table.frame[self.name][row])}, but the training rows have "
                f"only the classes {listed(self.classes)}. Spell it alike, or add such rows to the training table."
            )
        return np.array(self.classes)[places]

    def named(self, text: object) -> Any:
        """The class that an option names, or None."""
        place = self._places().get(key(str(text)))
        return None if place is None or self.classes is None else self.classes[place]

    def costs(self, entries: Iterable[str]) -> dict[Any, dict[Any, float]]:
        """From entries of the form TRUE:PREDICTED=COST. The classes' names may hold ":" and "=" themselves."""
        costs: dict[Any, dict[Any, float]] = {}
        for entry in entries:
            pair, _, amount = entry.rpartition("=")
            cuts = [(self.named(pair[:at]), self.named(pair[at + 1 :])) for at, c in enumerate(pair) if c == ":"]
            readings = [cut for cut in cuts if None not in cut]
            cost = pl.Series([amount.strip()]).cast(pl.Float64, strict=False)[0]
            if len(readings) != 1 or cost is None:
                raise InputError(
                    f"--costs {shown(entry)} is not TRUE:PREDICTED=COST, with a number and two of the classes "
                    f"{listed(self.classes or ())}. Give the option once for each pair."
                )
            true, predicted = readings[0]
            if costs.setdefault(true, {}).setdefault(predicted, cost) != cost:
                raise InputError(f"--costs gives {shown(pair)} two costs. Give it one.")
        return costs

    def _places(self) -> dict[str, int]:
        return {key(str(label)): place for place, label in enumerate(self.classes or ())}


def _is_whole(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and len(text) < 18 and str(int(text)) == text


def _most_classes(numbers: NDArray[np.float64] | None, n_rows: int) -> float:
    """Many numbers are measurements, unless they are counted off from 0 or 1, as the 26 letters may be."""
    most = min(_MOST_CLASSES, max(n_rows / 3, 2))
    if numbers is None or (numbers.min() in (0, 1) and (np.diff(np.sort(numbers)) == 1).all()):
        return most
    return min(most, 20 if (numbers % 1 == 0).all() else 10)
