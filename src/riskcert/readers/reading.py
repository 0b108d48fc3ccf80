"""From paths to checked results, with a record of what was read and how."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from riskcert.certificate import Certificate
from riskcert.data.loss_table import Block, LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError, MisreadError, OtherFilesError
from riskcert.progress import Progress
from riskcert.questions import without_answers
from riskcert.readers.answering import read_or_ask
from riskcert.readers.columns import Roles
from riskcert.readers.deciding import decided_roles, results_by_roles
from riskcert.readers.layouts import is_named_as_part
from riskcert.readers.logs import may_be_log
from riskcert.readers.upgrade import Files, read_certified_tables
from riskcert.readers.wide import Spread, in_turn
from riskcert.tables.formats import open_table
from riskcert.tables.options import ReadOptions
from riskcert.tables.recorded import open_as_recorded
from riskcert.tables.sources import Source, find_sources
from riskcert.tables.summary_rows import refuse_leading_summaries
from riskcert.tables.table import ColumnarTable, Table, on_progress

PathLike = str | os.PathLike[str]
_TABLE_FORMATS = ("csv", "json", "xlsx", "parquet", "npy")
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
    styled = [table.name for table in tables if table.shows_percentages]
    if styled:
        raise InputError(
            f"{styled[0]} shows percentages, but a workbook stores 85% as 0.85, and the range given ends at {high:g}. "
            "Leave out --value-range."
        )
    note = f"No mean is above 1, although the range goes up to {high:g}. Check that the values are in those units."
    return replace(results, notes=(*results.notes, note))


def _spread_for(tables: Sequence[Table], scheduler: str | None) -> Spread:
    if scheduler is None:
        return in_turn
    from riskcert.readers.cluster import on_cluster

    others = [table.name for table in tables if table.how["format"] != "parquet"]
    if others:
        raise InputError(f"--scheduler reads Parquet files, and {others[0]} is not one. Leave the option out.")
    return on_cluster(scheduler)


def _refuse_empty(tables: Sequence[Table], found: Sequence[Roles]) -> None:
    """Partitioned folders often have empty parts. Passing over any other empty file would lose a candidate."""
    first = found[0]
    are_stacked = first.part or (len(found) == 1 and (first.candidates or len(first.values) > 1))
    for table in tables:
        if not (are_stacked or _has_rows(table) or is_named_as_part(table)):
            raise table.empty()


def _opened(sources: Sequence[Source], options: ReadOptions, recorded: Files | None) -> list[Table]:
    if recorded:
        return [open_as_recorded(source, options, file) for source, file in zip(sources, recorded, strict=True)]
    return [open_table(source, options) for source in sources]


def _refuse_summaries_on_top(tables: Sequence[Table], found: Sequence[Roles]) -> None:
    if found[0].layout not in ("wide", "long"):
        return
    # Files that are joined have the same ids, so the first shows what all hold.
    checked = tables if len(found) == 1 else tables[:1]
    for table in checked:
        refuse_leading_summaries(table)


def _while_hashing(
    read: Callable[[], LossTable], sources: Sequence[Source], spread: Spread
) -> tuple[LossTable, list[str]]:
    """The results and the files' hashes. A second thread takes those meanwhile, or a cluster does afterwards."""
    if spread is not in_turn:
        results = read()
        return results, list(spread(_digest, sources))
    # The thread is a daemon, so that a refusal need not wait for it.
    hashing = threading.Thread(target=_hash_ahead, args=[sources], daemon=True)
    hashing.start()
    results = read()
    hashing.join()
    return results, [source.sha256() for source in sources]


def _from_tables(
    sources: Sequence[Source], options: ReadOptions, scoring: Metric, recorded: Files | None
) -> tuple[LossTable, list[Any], list[str]]:
    """The results, and each file's record and hash. `recorded` is a certificate's, which is followed."""
    tables = _opened(sources, options, recorded)
    filled = [table for table in tables if _has_rows(table)] or tables[:1]
    spread = _spread_for(tables, options.scheduler)
    records = [file["columns"] for file in recorded or () if "columns" in file]
    found = decided_roles(filled, options, scoring, records, spread)
    if not recorded:
        _refuse_empty(tables, found)
    _refuse_summaries_on_top(filled, found)
    for table, roles in zip(filled, found, strict=False):
        table.how["columns"] = roles.record(table)
    read = partial(results_by_roles, filled, found, options, scoring, spread)
    results, digests = _while_hashing(read, sources, spread)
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
            used = list(sources)
            results, hows, digests = _from_tables(sources, options, scoring, recorded)
        else:
            results, used, hows = logs
            digests = [source.sha256() for source in used]
    _check_unchanged(used)
    files = [{"name": s.recorded, "sha256": d, **how} for s, d, how in zip(used, digests, hows, strict=True)]
    evidence = {**results.evidence, "files": files, "reading": options.to_dict()}
    results = replace(results, sliced_by=options.by, evidence=evidence)
    units = results.units
    if units is None:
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
        with _showing(Progress("Reading again", size, shown)):
            other = results.other(column, scoring)
        _check_unchanged(used)
        return replace(other, evidence=results.evidence)

    return replace(results, units=replace(units, blocks=read_again), read_other=read_other)


def read_results(
    paths: Iterable[PathLike],
    options: ReadOptions,
    scoring: Metric,
    *,
    progress: bool = True,
    least_candidates: int = 1,
    offers_labels: bool = False,
) -> LossTable:
    """Read tables or evaluation logs.

    Parameters
    ----------
    paths : files and folders; "-" is standard input.
    options : how they are laid out.
    scoring : what the values mean.
    progress : whether a large input shows a progress bar, if standard error is a terminal.
    least_candidates : how many a reading must have to be offered as the answer to a question.
    offers_labels : whether an answer may take a mostly empty column for human labels.

    Returns
    -------
    LossTable
        Its evidence has "reading", the options given; and "files", with the name, SHA-256, format, dialect and column
        roles of each.
    """
    paths = list(paths)
    sources = find_sources(paths)
    size = sum(source.size for source in sources)
    read = partial(_read, sources, progress=progress)
    table = read_or_ask(read, options, scoring, size, least_candidates, offers_labels=offers_labels)
    first = [each for each in sources if each.path.is_relative_to(Path(paths[0]).absolute())] or sources[:1]
    if first == sources:
        return table
    return replace(table, read_first=lambda: _read(first, replace(options, candidates=()), scoring, False))


def read_as_recorded(paths: Iterable[PathLike], certificates: Sequence[Certificate], scoring: Metric) -> LossTable:
    """Read a certificate's files again, in any order and under any names, following its record.

    Raises
    ------
    MisreadError
        If these are the certified files, and the recorded reading is refused. Where they may be read otherwise than
        they were, the result's evidence has the reasons under "misread".
    OtherFilesError
        If these are not the recorded files, and are refused.
    """
    evidence = certificates[0].evidence
    sources, files = find_sources(paths), list(evidence.get("files", ()))
    options = ReadOptions.from_dict(evidence.get("reading", {}))
    if not all(isinstance(file, Mapping) and isinstance(file.get("sha256"), str) for file in files):
        raise InputError("The certificate's record of its files is damaged.")
    if not all(file.get("format") in _TABLE_FORMATS for file in files):
        return _read_recorded_logs(sources, options, scoring, files)
    certified = _in_recorded_order(sources, files)
    if certified is None:
        with _as_other_files(files):
            return _read(sources, options, scoring, progress=True)
    try:
        return read_certified_tables(partial(_read, certified, progress=True), options, scoring, files, certificates)
    except InputError as error:
        raise MisreadError(without_answers(error)) from None


def _read_recorded_logs(sources: Sequence[Source], options: ReadOptions, scoring: Metric, files: Files) -> LossTable:
    given = {source.sha256() for source in sources}
    if any(file["sha256"] in given for file in files):
        return _read(sources, options, scoring, progress=True, recorded=files)
    with _as_other_files(files):
        return _read(sources, options, scoring, progress=True, recorded=files)


def _in_recorded_order(sources: Sequence[Source], files: Files) -> list[Source] | None:
    """The source of each recorded file, known by its hash. None unless the sources are exactly those files."""
    by_hash: dict[str, list[Source]] = {}
    for source in sources:
        by_hash.setdefault(source.sha256(), []).append(source)
    matched = [by_hash[file["sha256"]].pop(0) for file in files if by_hash.get(file["sha256"])]
    return matched if len(matched) == len(files) == len(sources) else None


@contextmanager
def _as_other_files(files: Files) -> Iterator[None]:
    """Mark a refusal as one of other files than those recorded. If they can be read, their hashes tell the caller."""
    try:
        yield
    except InputError as error:
        if not files:
            raise
        raise OtherFilesError(str(error)) from None
