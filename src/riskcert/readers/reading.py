"""From paths to checked results, with a record of what was read and how."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from riskcert.data.loss_table import Block, LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError, MisreadError, OtherFilesError
from riskcert.progress import Progress
from riskcert.readers.columns import Roles
from riskcert.readers.following import results_from_tables
from riskcert.readers.layouts import guess_layout, is_named_as_part
from riskcert.readers.logs import may_be_log
from riskcert.tables.column_names import mentions, plain
from riskcert.tables.formats import open_table
from riskcert.tables.options import DIALECT, ReadOptions
from riskcert.tables.sources import Source, find_sources
from riskcert.tables.table import ColumnarTable, Table, on_progress

PathLike = str | os.PathLike[str]
Files = Sequence[Mapping[str, Any]]  # what a certificate records of each
WORTH_A_BAR = 2**26  # bytes


def _hash_ahead(sources: Sequence[Source]) -> None:
    with suppress(InputError):  # whoever asks for that hash next meets the error
        for source in sources:
            source.sha256()


def _has_rows(table: Table) -> bool:
    return not isinstance(table, ColumnarTable) or table.height > 0


def _check_units(tables: Sequence[Table], results: LossTable) -> LossTable:
    """Fractions under a range of 0 to 100 would make a loss look a hundred times smaller than it is."""
    low, high = results.scoring.value_range
    means = results.means
    largest = (
        high - (high - low) * means.min() if results.scoring.higher_is_better else low + (high - low) * means.max()
    )
    if high < 10 or largest > 1 + 1e-9:
        return results
    if styled := [table.name for table in tables if table.shows_percentages]:
        raise InputError(
            f"{styled[0]} shows percentages, but a workbook stores 85% as 0.85, and the range given ends at {high:g}. "
            "Leave out --value-range."
        )
    note = f"No mean is above 1, although the range goes up to {high:g}. Check that the values are in those units."
    return replace(results, notes=(*results.notes, note))


def _open_as(source: Source, options: ReadOptions, file: Mapping[str, Any]) -> Table:
    dialect = {name: file[name] for name in DIALECT if name in file}
    table = open_table(source, replace(options, **dialect), known=file.get("format"))
    if file.get("decimal") is None:
        table.decimal = None
    return table


def _from_tables(
    sources: Sequence[Source], options: ReadOptions, scoring: Metric, recorded: Files | None
) -> tuple[LossTable, list[Any], list[str]]:
    """The results, and each file's record and hash. `recorded` is a certificate's; the first release's has no roles."""
    followed = recorded if recorded and any("columns" in file for file in recorded) else None
    if followed:
        tables = [_open_as(source, options, file) for source, file in zip(sources, followed, strict=True)]
    else:
        tables = [open_table(source, options) for source in sources]
    # Partitioned folders often have empty parts.
    filled = [table for table in tables if _has_rows(table)] or tables[:1]
    if followed:
        found = [
            Roles.recorded(f["columns"], t, options) for t, f in zip(tables, followed, strict=True) if "columns" in f
        ]
    else:
        found = guess_layout(filled, options, scoring, lenient=recorded is not None)
        stacked = found[0].part or (len(found) == 1 and (found[0].candidates or len(found[0].values) > 1))
        for table in tables:
            if recorded is None and not (stacked or _has_rows(table) or is_named_as_part(table)):
                raise table.empty()  # passing over it would lose a candidate
    for table, roles in zip(filled, found, strict=False):
        table.how["columns"] = roles.record(table)
    if options.scheduler is None:
        hashing = threading.Thread(target=_hash_ahead, args=[sources], daemon=True)  # a refusal need not wait for it
        hashing.start()
        results = results_from_tables(filled, found, options, scoring)
        hashing.join()
        digests = [source.sha256() for source in sources]
    else:
        from riskcert.readers.cluster import on_cluster

        if others := [table.name for table in tables if table.how["format"] != "parquet"]:
            raise InputError(f"--scheduler reads Parquet files, and {others[0]} is not one. Leave the option out.")
        spread = on_cluster(options.scheduler)
        results = results_from_tables(filled, found, options, scoring, spread)
        digests = list(spread(_digest, sources))
    notes = [note for table in tables for note in table.notes]
    results = _check_units(tables, replace(results, notes=(*results.notes, *dict.fromkeys(notes))))
    return results, [table.how for table in tables], digests


def _digest(source: Source) -> Iterable[str]:
    source.check_unchanged()
    yield source.sha256()


def _check_unchanged(sources: Iterable[Source]) -> None:
    for source in sources:
        source.check_unchanged()


@contextmanager
def _showing(bar: Progress) -> Iterator[None]:
    token = on_progress.set(bar.advance)
    try:
        with bar:
            yield
    finally:
        on_progress.reset(token)


def other_metric(
    first: LossTable, roles: Files, options: ReadOptions, column: str, read: Callable[[ReadOptions], LossTable]
) -> LossTable:
    """Another metric of the same examples and candidates. `roles` are those recorded in the `first` reading."""

    def stems(table: LossTable, metric: str) -> list[str]:
        return [f"_{plain(str(name))}_".replace(f"_{plain(metric)}_", "_", 1) for name in table.names]

    if len(roles) == 1:
        # A column of the metric that happens to count 1, 2, 3 may have stood in for the ids.
        ids = options.id_column or [name for name in roles[0].get("id_column", ()) if not mentions(name, column)]
        options = replace(options, id_column=tuple(ids), candidate_column=roles[0].get("candidate_column", ()))
    other = read(replace(options, metric=column))
    # In a wide table, the columns "a_correct" and "a_toxic" are one candidate's.
    is_alike = roles[0]["layout"] == "wide" and stems(other, column) == stems(first, options.metric or "")
    return replace(other, names=first.names) if is_alike else other


def _read(
    sources: Sequence[Source], options: ReadOptions, scoring: Metric, progress: bool, recorded: Files | None = None
) -> LossTable:
    size = sum(source.size for source in sources)
    shown = None if progress and size >= WORTH_A_BAR else False
    with _showing(Progress("Reading", size, shown)):
        logs = None
        followed = any("columns" in file for file in recorded or ())
        if not followed and any(may_be_log(source, options) for source in sources):
            from riskcert.readers.logs.combine import read_logs

            logs = read_logs(sources, options, scoring, recorded)
        if logs is None:
            used, (results, hows, digests) = sources, _from_tables(sources, options, scoring, recorded)
        else:
            results, used, hows = logs
            digests = [source.sha256() for source in used]
    _check_unchanged(used)
    files = [{"name": s.recorded, "sha256": d, **how} for s, d, how in zip(used, digests, hows, strict=True)]
    results = replace(results, evidence={**results.evidence, "files": files, "reading": options.to_dict()})
    if (units := results.units) is None:
        return results

    def read_again(labelled: bool) -> Iterator[Block]:
        _check_unchanged(used)
        with Progress("Reading again", results.n, shown) as bar:
            for block in units.blocks(labelled):
                yield block
                bar.advance(len(block.losses))
        _check_unchanged(used)

    def read_other(column: str | None, scoring: Metric) -> LossTable:
        _check_unchanged(used)
        if logs is not None:
            return _read(sources, replace(options, metric=column or options.metric), scoring, progress, recorded)
        if column is None:
            return _read(sources, options, scoring, progress, files)
        roles = [file["columns"] for file in files if "columns" in file]
        return other_metric(results, roles, options, column, lambda other: _read(sources, other, scoring, progress))

    return replace(results, units=replace(units, blocks=read_again), read_other=read_other)


def read_results(
    paths: Iterable[PathLike], options: ReadOptions, scoring: Metric, *, progress: bool = True
) -> LossTable:
    """Read tables or evaluation logs.

    Parameters
    ----------
    paths : files and folders; "-" is standard input.
    options : how they are laid out.
    scoring : what the values mean.
    progress : whether a large input shows a progress bar, if standard error is a terminal.

    Returns
    -------
    LossTable
        Its evidence has "reading", the options given; and "files", with the name, SHA-256, format, dialect and column
        roles of each.
    """
    paths = list(paths)
    sources = find_sources(paths)
    table = _read(sources, options, scoring, progress)
    first = [each for each in sources if each.path.is_relative_to(Path(paths[0]).absolute())] or sources[:1]
    return replace(table, read_first=lambda: _read(first, options, scoring, False)) if first != sources else table


def read_as_recorded(paths: Iterable[PathLike], evidence: Mapping[str, Any], scoring: Metric) -> LossTable:
    """Read a certificate's files again, in any order and under any names, following its record and guessing nothing.

    The first release kept no record. Its files are guessed at as it guessed, wherever that may have been right.

    Raises
    ------
    MisreadError
        If the first release made the certificate from these files, and they are now refused. Where they are read
        otherwise than it read them, the result's evidence has the reasons under "misread".
    OtherFilesError
        If these are not the recorded files, and are refused.
    """
    sources, files = find_sources(paths), list(evidence.get("files", ()))
    options = ReadOptions.from_dict(evidence.get("reading", {}))
    if not all(isinstance(file, Mapping) and isinstance(file.get("sha256"), str) for file in files):
        raise InputError("The certificate's record of its files is damaged.")
    by_hash: dict[str, list[Source]] = {}
    for source in sources:
        by_hash.setdefault(source.sha256(), []).append(source)
    is_table = [file.get("format") in ("csv", "json", "xlsx", "parquet", "npy") for file in files]
    certified = {file["sha256"] for file in files}
    are_others = certified.isdisjoint(by_hash)
    if all(is_table):
        matched = [by_hash[file["sha256"]].pop(0) for file in files if by_hash.get(file["sha256"])]
        are_others = not len(matched) == len(files) == len(sources)
        sources = sources if are_others else matched
    if are_others:
        try:
            return _read(sources, options, scoring, True, () if all(is_table) else files)  # its hashes tell the caller
        except InputError as error:
            raise (OtherFilesError(str(error)) if files else error) from None
    if any("columns" in file or "candidates" in file for file in files):
        return _read(sources, options, scoring, True, files)
    try:
        table = _read(sources, options, scoring, True, files)
    except InputError as error:
        raise MisreadError(str(error)) from None
    reasons = ["Unless it was altered, the first release read the table wrongly."]
    return replace(table, evidence={**table.evidence, "misread": reasons}) if all(is_table) else table
