"""A verdict as GitHub-flavoured Markdown, for a pull request.

Users' text stands only in code spans and blocks. Backslashes would not do: GitHub finds @mentions, #references and
addresses in the text after it has removed them.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence

from riskcert.certificate.wording import printable
from riskcert.report import view
from riskcert.report.content import Content
from riskcert.report.verdict import Listing, Name, Sheet

_SIGNS = {"passed": ":white_check_mark:", "failed": ":x:", "open": ":grey_question:", "plain": ""}
# With these limits a comment stays well below the 65,536 characters that GitHub allows.
_ROWS, _IDS, _NAME, _NOTES = 30, 40, 120, 10_000
_ROWS_OF_WHOLE = 250


def render_markdown(content: Content) -> str:
    return "\n\n".join(_blocks(content)) + "\n"


def _blocks(content: Content) -> Iterator[str]:
    verdict = content.verdict
    assert verdict is not None
    yield f"## {verdict.heading} {_SIGNS[verdict.outcome]}".rstrip()
    yield from ("".join(map(_part, sentence)) for sentence in verdict.sentences)
    yield from (block for sheet in verdict.sheets for block in _table(sheet))
    for listing in verdict.listings:
        yield _folded(f"{listing.caption} ({listing.total:,})", _ids(listing))
    notes = "\n".join(
        textwrap.fill(printable(text), 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
        for text in (*view.assumptions(content.certificates), *content.notes)
    )[:_NOTES]
    fence = _ticks(notes, 3)
    yield _folded(f"Assumptions and notes ({view.basis(content.certificates[0])})", f"{fence}text\n{notes}\n{fence}")


def _ids(listing: Listing) -> str:
    shown, more = listing.ids[:_IDS], view.more(listing.total, _IDS)
    if not listing.questions:
        return ", ".join(_part(Name(each)) for each in shown) + more
    lines = []
    for each in shown:
        question = view.opening(listing.questions.get(each, ""), _NAME)
        lines.append(f"- {_part(Name(each))} {_part(Name(question))}" if question else f"- {_part(Name(each))}")
    return "\n".join([*lines, f"-{more}"] if more else lines)


def _table(sheet: Sheet) -> Iterator[str]:
    def row(cells: Sequence[str]) -> str:
        return "| " + " | ".join(_part(cell).replace("|", r"\|") for cell in cells) + " |"

    most = _ROWS_OF_WHOLE if sheet.whole else _ROWS
    rule = ["---", *["---:"] * (len(sheet.header) - 1)]
    yield "\n".join(map(row, [sheet.header, rule, *(line.cells for line in sheet.lines[:most])]))
    if len(sheet.lines) > most:
        yield f"The report has {view.counted(len(sheet.lines) - most, 'more row')}."


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _part(text: str) -> str:
    if not isinstance(text, Name):
        return text
    name = view.shortened(text, _NAME)
    ticks, pad = _ticks(name, 1), "" if re.fullmatch(r"[^` ](.*[^` ])?", name) else " "
    return f"{ticks}{pad}{name}{pad}{ticks}"


def _ticks(text: str, fewest: int) -> str:
    """A run of backticks that the text cannot close."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
