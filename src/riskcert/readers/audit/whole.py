"""Some tables with their roles, and what one more pass over all their rows shows of the unused columns."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from riskcert.data.metric import Metric
from riskcert.readers.audit.samples import MOST_RESULTS, Piece, Samples, losses_in, pieces
from riskcert.readers.columns import Roles, column_named
from riskcert.readers.guessing import Naming, naming_of
from riskcert.readers.layouts import is_named_as_part
from riskcert.readers.survey import are_numbered, is_text, values_or_gaps
from riskcert.readers.wide import Spread, in_turn
from riskcert.tables.options import ReadOptions
from riskcert.tables.table import Table

ONE_RESULT = ("example", "candidate")  # Rows that agree in these would be averaged.
_MOST_OTHER_RESULTS = 20  # of the unused columns that hold results too, which may be thousands


class WholeTable:
    """The pass is made when `samples` are first needed.

    Parameters
    ----------
    tables, found : the tables and the roles in each; or in the first alone, if they are parts of one.
    parts : what `spread` works on in place of the tables, if those only stand for them.
    """

    def __init__(
        self,
        tables: Sequence[Table],
        found: Sequence[Roles],
        options: ReadOptions,
        scoring: Metric,
        spread: Spread = in_turn,
        parts: Sequence[Any] = (),
    ) -> None:
        self.tables, self.found, self.options, self.scoring = tables, found, options, scoring
        self.table, self.roles = tables[0], found[0]
        self._spread, self._parts = spread, parts or tables

    @property
    def has_examples(self) -> bool:
        return self.roles.layout not in ("means", "transposed") and not self.samples.is_empty

    @property
    def has_unconfirmed_id(self) -> bool:
        """Whether the id was chosen by its first rows alone."""
        is_guessed = bool(self.roles.ids) and not self.options.id_column
        return is_guessed and naming_of(self.table, self.roles.ids[0]) is Naming.NONE

    @property
    def has_text_ids(self) -> bool:
        return any(is_text(self.table.head[name]) for name in self.roles.ids)

    @property
    def may_merge_files(self) -> bool:
        """Whether the files were taken for parts of one table without the user's or their names' word."""
        is_stated = self.options.repeats or self.options.layout != "auto" or all(map(is_named_as_part, self.tables))
        return self.roles.part and bool(self.roles.ids) and not is_stated

    @property
    def has_numbered_files(self) -> bool:
        return are_numbered(table.name for table in self.tables)

    @cached_property
    def _heads(self) -> dict[str, pl.Series]:
        """The first cells of each unused column that the user has not ruled out."""
        heads: dict[str, pl.Series] = {}
        for table, roles in zip(self.tables, self.found, strict=False):
            new = [name for name in roles.unused if name not in heads]
            ignored = {column_named(table, name, "--ignore") for name in self.options.ignore if new}
            heads |= {name: table.head[name] for name in new if name not in ignored}
        return heads

    @cached_property
    def other_results(self) -> list[str]:
        """The unused columns that hold results too, such as the other metrics."""
        return [name for name, head in self._heads.items() if not is_text(head) and self.are_in_range(head)]

    @cached_property
    def unused(self) -> list[str]:
        beyond = set(self.other_results[_MOST_OTHER_RESULTS:])
        return [name for name in self._heads if name not in beyond]

    @cached_property
    def samples(self) -> Samples:
        def work(table: Table, roles: Roles) -> Callable[[Table], Iterator[Piece]]:
            results = self._leading(table, roles) if self.unused else []
            return partial(pieces, roles=roles, results=results, unused=self.unused, scoring=self.scoring)

        if len(self.found) == 1:
            return Samples(self._spread(work(self.table, self.roles), self._parts), self.unused)
        pairs = zip(self.tables, self.found, strict=True)
        return Samples((piece for table, roles in pairs for piece in work(table, roles)(table)), self.unused)

    def _leading(self, table: Table, roles: Roles) -> list[str]:
        """Of many columns of results, those that lead in the first rows, since one of them will be certified."""
        if len(roles.values) <= MOST_RESULTS:
            return roles.values
        head = table.head
        means = {
            name: np.nan_to_num(losses_in(table, roles, head, name, self.scoring), nan=1).mean()
            for name in roles.values
        }
        return sorted(roles.values, key=lambda name: means[name])[:MOST_RESULTS]

    @cached_property
    def rows_repeat(self) -> bool:
        return self.samples.count(*ONE_RESULT) < self.samples.by_example.height

    @cached_property
    def splitting(self) -> list[str]:
        """The columns that differ among one candidate's rows for one example."""
        samples = self.samples
        results = samples.count(*ONE_RESULT)
        return [name for name in samples.columns if samples.count(*ONE_RESULT, samples.key(name)) > results]

    def are_in_range(self, cells: pl.Series) -> bool:
        low, high = self.scoring.value_range
        values = values_or_gaps(cells, self.scoring, self.table.decimal)
        values = values[~np.isnan(values)]
        return len(values) > 0 and bool(((values >= low) & (values <= high)).all())

    def labels(self, name: str) -> pl.Series:
        return pl.Series(self.samples.labels[name], dtype=pl.String)

    def holds_text(self, name: str) -> bool:
        return is_text(self.labels(name))

    def holds_whole_numbers(self, name: str) -> bool:
        return bool(self.labels(name).str.contains(r"^-?[0-9]+([.,]0*)?$").all())
