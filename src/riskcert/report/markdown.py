"""A verdict or a pick as GitHub-flavoured Markdown, for a pull request.

Users' text stands only in code spans and blocks. Backslashes would not do: GitHub finds @mentions, #references and
addresses in the text after it has removed them.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import accumulate

from riskcert.certificate import Certificate, wording
from riskcert.certificate.wording import printable
from riskcert.report import view
from riskcert.report.brevity import as_asked
from riskcert.report.content import Content
from riskcert.report.pick import leaders_sheet
from riskcert.report.terminal import further_blocks
from riskcert.report.verdict import Listing, Name, Sheet, Verdict

_SIGNS = {"passed": ":white_check_mark:", "failed": ":x:", "open": ":grey_question:", "plain": ""}
# With these limits a comment stays well below the 65,536 characters that GitHub allows.
_ROWS, _IDS, _NAME, _NOTES = 30, 40, 120, 10_000
_ROWS_OF_WHOLE, _FURTHER_CLAIMS = 250, 20_000


def render_markdown(content: Content, *, details: bool = False) -> str:
    content = as_asked(content, details=details)
    return "\n\n".join(_blocks(content)) + "\n"


def _blocks(content: Content) -> Iterator[str]:
    verdict = content.verdict
    if verdict is not None:
        yield from _verdict_blocks(verdict)
    if verdict is None or not verdict.complete:
        yield from _claim_blocks(content)
    notes = "\n".join(
        textwrap.fill(printable(text), 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
        for text in (*view.assumptions(content.certificates), *content.notes)
    )
    basis = view.basis(content.certificates[0], content.tested)
    # The count of a class holds its name, which is the user's text, and a summary cannot hold a code span.
    if content.tested is not None and content.tested.n_of_class is not None:
        yield f"Based on {_part(Name(basis))}."
        yield _folded("Assumptions and notes", _fenced(notes[:_NOTES]))
    else:
        yield _folded(f"Assumptions and notes ({basis})", _fenced(notes[:_NOTES]))


def _verdict_blocks(verdict: Verdict) -> Iterator[str]:
    yield f"## {verdict.heading} {_SIGNS[verdict.outcome]}".rstrip()
    yield from ("".join(map(_part, sentence)) for sentence in verdict.sentences)
    yield from (block for sheet in verdict.sheets for block in _table(sheet))
    for listing in verdict.listings:
        yield _folded(f"{listing.caption} ({listing.total:,})", _ids(listing))


def _claim_blocks(content: Content) -> Iterator[str]:
    headline = content.certificates[0]
    level = "##" if content.verdict is None else "###"
    title = f"The pick is {_part(Name(headline.claim.subject))}" if content.leads_with_pick else content.title
    yield f"{level} {title}"
    yield _statement(headline)
    if content.target_outcome:
        yield f"**{content.target_outcome}**"
    limit = view.arrange(content.certificates).limit
    if limit is not None:
        yield f"{view.LIMIT_MET}\n{_statement(limit)}"
    if content.leads_with_pick:
        yield from _table(leaders_sheet(content))
    yield from _further_claims(content)


def _statement(certificate: Certificate) -> str:
    """As `wording.statement` gives it for a predictor, with the user's words set apart."""
    claim = certificate.claim
    is_plain = claim.population == wording.new_units(grouped=certificate.facts.grouped)
    population = claim.population if is_plain else _code(printable(claim.population))
    sentence = (
        f"For {_part(Name(claim.subject))} ({claim.covers}), {_part(Name(claim.scale.label))} is "
        f"**{view.side(certificate)} {view.bound_text(certificate)}** on {population}, "
        f"with {wording.confidence_figure(certificate.confidence_level)} confidence."
    )
    if certificate.vacuous:
        sentence += " This is vacuous: it rules nothing out."
    observed = view.observed_text(certificate)
    return f"{sentence} Observed: {observed}." if observed else sentence


def _further_claims(content: Content) -> Iterator[str]:
    """A claim is given whole or not at all, since a part of one could promise more."""
    claims = ["\n".join(lines) for lines in further_blocks(content, 100)]
    n_shown = sum(length <= _FURTHER_CLAIMS for length in accumulate(map(len, claims)))
    if n_shown:
        yield "Also guaranteed, together with the above:"
        yield _fenced("\n\n".join(claims[:n_shown]))
    if n_shown < len(claims):
        yield "The report has further claims."


def _fenced(text: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}text\n{text}\n{fence}"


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
    return _code(view.shortened(text, _NAME)) if isinstance(text, Name) else text


def _code(name: str) -> str:
    ticks, pad = _ticks(name, 1), "" if re.fullmatch(r"[^` ](.*[^` ])?", name) else " "
    return f"{ticks}{pad}{name}{pad}{ticks}"


def _ticks(text: str, fewest: int) -> str:
    """A run of backticks that the text cannot close."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
