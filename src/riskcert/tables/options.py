"""What a user can say about how results are laid out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from riskcert import checks
from riskcert.errors import InputError
from riskcert.tables import limits

Layout = Literal["auto", "wide", "transposed", "long", "means"]
DIALECT = ("encoding", "delimiter", "decimal", "header_row", "sheet", "records", "summary_rows")
_LISTS = ("id_column", "candidate_column", "candidates", "ignore", "task", "where")
_WORDS = ("label_column", "metric", "groups", "by", "delimiter", "encoding", "sheet", "records", "scheduler")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read results. `riskcert.read` describes each option; what is left out is recognised, or asked for."""

    layout: Layout = "auto"
    id_column: tuple[str, ...] = ()
    candidate_column: tuple[str, ...] = ()
    candidates: tuple[str, ...] = ()
    label_column: str | None = None
    numeric_predictions: bool = False
    spellings: Literal["apart", "merged"] | None = None
    ignore: tuple[str, ...] = ()
    metric: str | None = None
    task: tuple[str, ...] = ()
    pool_tasks: bool = False
    where: tuple[str, ...] = ()
    repeats: str | None = None
    match_by_order: bool = False
    groups: str | None = None
    by: str | None = None
    n_examples: int | None = None
    binary: bool = False
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    records: str | None = None
    scheduler: str | None = None
    summary_rows: int | None = None  # closing rows such as "Mean", as a certificate recorded them

    def __post_init__(self) -> None:
        def require(name: str, holds: bool, rule: str) -> None:
            if not holds:
                raise InputError(f"{name} must be {rule}; got {getattr(self, name)!r}.")

        for name in _LISTS:
            value = getattr(self, name)
            value = () if value is None else (value,) if isinstance(value, str) else value
            require(name, isinstance(value, list | tuple) and all(isinstance(v, str) for v in value), "a name or names")
            object.__setattr__(self, name, tuple(dict.fromkeys(value)))
        for name in _WORDS:
            require(name, isinstance(getattr(self, name), str | None), "text")
        for name in ("pool_tasks", "binary", "numeric_predictions", "match_by_order"):
            object.__setattr__(self, name, checks.flag(name, getattr(self, name)))
        for name, least, most in (
            ("n_examples", 1, 10**15),
            ("header_row", 0, 10**15),
            ("summary_rows", 0, limits.CLOSING_ROWS),
        ):
            value = getattr(self, name)
            if value is not None:
                object.__setattr__(self, name, checks.whole(name, value, least, most))
        is_rule = isinstance(self.repeats, str) and re.fullmatch(r"mean|pass[@^][1-9][0-9]{0,5}", self.repeats)
        require("repeats", self.repeats is None or bool(is_rule), "'mean', or 'pass@K' or 'pass^K' as in 'pass@3'")
        checks.one_of("layout", self.layout, get_args(Layout))
        checks.one_of("spellings", self.spellings, (None, "apart", "merged"))
        checks.one_of("decimal", self.decimal, (None, ".", ","))
        if self.delimiter is not None:
            mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.delimiter.lower(), self.delimiter)
            require("delimiter", len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0', "one character, or 'tab'")
            object.__setattr__(self, "delimiter", mark)

    def to_dict(self) -> dict[str, Any]:
        """The options that were set, as JSON values. Where the work ran is left out: it does not change the result."""
        chosen = {f.name: getattr(self, f.name) for f in fields(ReadOptions) if getattr(self, f.name) != f.default}
        return {name: list(v) if name in _LISTS else v for name, v in chosen.items() if name != "scheduler"}

    @staticmethod
    def from_dict(recorded: Mapping[str, Any]) -> "ReadOptions":
        """The inverse of `to_dict`. A certificate is a stranger's file, so it may not name a scheduler to contact."""
        known = {f.name for f in fields(ReadOptions)} - {"scheduler"}
        if not isinstance(recorded, Mapping) or not known.issuperset(recorded):
            raise InputError(f"The recorded reading options {recorded!r} are not ones that this version knows.")
        return ReadOptions(**recorded)
