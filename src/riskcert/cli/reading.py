"""The command line's options for reading files."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from riskcert.tables.options import ReadOptions

MOST_USED = Parameter(group=Group("Most used", sort_key=1))
Names = Annotated[list[str] | None, Parameter(negative="")]
Flag = Annotated[bool, Parameter(negative="", show_default=False)]


@dataclass(frozen=True, kw_only=True)
class Columns:
    """How the files are laid out.

    Parameters
    ----------
    metric
        The column, metric or scorer to use, where there are several.
    task
        The task to use, where there are several. Given more than once, it pools them.
    pool_tasks
        Pool all the tasks.
    where
        Read only some rows: `type=match` those with that value, `human` those with any value in that column.
    repeats
        What an example's repeated results count as: mean, `pass@K` (any of K tries passes) or `pass^K` (all do).
    id_column
        The column that names the example. Repeat it if that takes several.
    candidate_column
        The column that names the candidate, in a long table. Repeat it if that takes several. For logs, `task` makes
        the tasks the candidates.
    candidates
        A candidate: a column, a name in a column, a file, a folder of runs or a sheet. Repeat it for each.
    match_by_order
        Match the candidates' rows by their order, where they have no ids.
    label_column
        The column of true classes. The others are then predictions.
    spellings
        Whether classes that differ only in case or spacing, such as `a` and `A`, are two (apart) or one (merged).
    ignore
        A column that is no candidate, or a field of a log that marks no clusters. Repeat it for more.
    groups
        Make the group the unit: a column, or a pattern that finds the group in the id, such as `'^(.*?)__'`.
    by
        A column, or a pattern in the id: certify each slice as well.
    layout
        wide: a column for each candidate. transposed: a row for each. long: rows of example, candidate and value.
        means: one mean for each candidate.
    n_examples
        For means: the number of examples behind each.
    binary
        For means: every result behind them is 0 or 1.
    scheduler
        The address of a Dask scheduler, to read a folder of Parquet files on a cluster.
    """

    metric: Annotated[str | None, MOST_USED] = None
    task: Names = None
    pool_tasks: Flag = False
    where: Names = None
    repeats: str | None = None
    id_column: Names = None
    candidate_column: Names = None
    candidates: Names = None
    match_by_order: Flag = False
    label_column: str | None = None
    spellings: Literal["apart", "merged"] | None = None
    ignore: Names = None
    groups: Annotated[str | None, MOST_USED] = None
    by: Annotated[str | None, MOST_USED] = None
    layout: Literal["auto", "wide", "transposed", "long", "means"] = "auto"
    n_examples: int | None = None
    binary: Flag = False
    scheduler: str | None = None


@Parameter(name="*", group=Group("Reading"))
@dataclass(frozen=True, kw_only=True)
class DataFormat:
    """How the file is written.

    Parameters
    ----------
    delimiter
        The mark between fields, or "tab".
    decimal
        The decimal mark.
    encoding
        The text's encoding, such as cp1251.
    header_row
        The line that names the columns, counting from 1; 0 if there is none.
    sheet
        The sheet of a workbook.
    records
        The path to the list of records in a JSON file, such as `run.cases`.
    """

    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    records: str | None = None

    def options(self) -> ReadOptions:
        return ReadOptions(**asdict(self))


@Parameter(name="*", group=Group("Reading"))
@dataclass(frozen=True, kw_only=True)
class Reading(DataFormat, Columns):
    """All the options for a table of results. A dataclass lists its last base's fields first: the most used."""
