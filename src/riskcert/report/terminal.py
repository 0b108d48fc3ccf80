"""A result as plain text that fits a screen."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from riskcert.certificate import Certificate
from riskcert.certificate.wording import guarantee_phrase, printable, statement, width_figure
from riskcert.report import view
from riskcert.report.brevity import as_asked
from riskcert.report.content import Content
from riskcert.report.pick import leaders_sheet, pick_statement
from riskcert.report.verdict import Listing, Sheet, Verdict

_WEIGHTS = 4
_SLICES = 12
_IDS = 8
_CELL = 24
_LONGEST_HEADING = 3 * _CELL


def render_text(content: Content, width: int = 100, *, details: bool = False) -> str:
    content = as_asked(content, details=details)
    return "\n\n".join("\n".join(block) for block in _blocks(content, width) if block)


def _blocks(content: Content, width: int) -> Iterator[list[str]]:
    """The paragraphs, each as its lines."""
    verdict, basis = content.verdict, view.basis(content.certificates[0], content.tested)
    if verdict is not None:
        yield from _verdict_blocks(verdict, basis, width)
    if verdict is None or not verdict.complete:
        yield from _pick_blocks(content, width) if content.leads_with_pick else _headline_blocks(content, basis, width)
        yield from further_blocks(content, width)
    yield [line for note in content.notes for line in _wrapped(note, width, later="  ")]
    yield _wrapped("Assumes: " + " ".join(view.assumptions(content.certificates)), width, later="  ")


def _wrapped(text: str, width: int, *, first: str = "", later: str = "", whole: str = "") -> list[str]:
    """`first` and `later` indent the lines. The phrase `whole` is kept on one line if it fits."""
    text = printable(text)
    if len(whole) <= width:
        # No printable text holds the NUL that ties the phrase's words meanwhile.
        text = text.replace(whole, whole.replace(" ", "\0"))
    lines = textwrap.wrap(text, width, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _verdict_blocks(verdict: Verdict, basis: str, width: int) -> Iterator[list[str]]:
    yield _wrapped(f"{verdict.heading} ({basis})" if verdict.complete else verdict.heading, width)
    yield [line for sentence in verdict.sentences for line in _wrapped("".join(sentence), width, later="  ")]
    for sheet in verdict.sheets:
        yield _sheet(sheet, width)
    for listing in verdict.listings:
        yield _listing(listing, width)


def _listing(listing: Listing, width: int) -> list[str]:
    shown, more = listing.ids[:_IDS], view.more(listing.total, _IDS)
    if not listing.questions:
        ids = ", ".join(view.shortened(each, 40) for each in shown)
        return _wrapped(f"{listing.caption}: {ids}{more}.", width, later="  ")
    lines = [f"{listing.caption}:"]
    for each in shown:
        start = f"  {view.shortened(each, 40)}  "
        question = view.opening(listing.questions.get(each, ""), max(width - cell_len(start), 20))
        lines.append(f"{start}{question}".rstrip())
    return [*lines, f" {more}."] if more else lines


def _pick_blocks(content: Content, width: int) -> Iterator[list[str]]:
    headline, leaders = content.certificates[0], leaders_sheet(content)
    yield _wrapped(pick_statement(headline), width, whole=guarantee_phrase(headline))
    yield _limit(content, width)
    yield _wrapped(f"{leaders.title}:", width) + _sheet(leaders, width)
    if content.margin:
        yield _wrapped(_margin(content, "The pick's margin"), width, later="  ")


def _headline_blocks(content: Content, basis: str, width: int) -> Iterator[list[str]]:
    yield _wrapped(f"{content.title} ({basis})", width)
    yield _limit(content, width)
    yield _claim(content.certificates[0], content, width)


def _limit(content: Content, width: int) -> list[str]:
    limit = view.arrange(content.certificates).limit
    if limit is None:
        return []
    return _wrapped(view.LIMIT_MET, width) + _claim(limit, content, width)


def further_blocks(content: Content, width: int) -> Iterator[list[str]]:
    """The claims besides the headline and a threshold's limit, each as its lines."""
    arranged = view.arrange(content.certificates)
    for certificate in arranged.others:
        yield _claim(certificate, content, width)
    for group in arranged.slices:
        heading, names = view.slice_heading(group)
        yield _wrapped(heading, width) + _slices(group, names, view.count_heading(group[0], content.tested), width)


def _claim(certificate: Certificate, content: Content, width: int) -> list[str]:
    lines = _wrapped(statement(certificate), width, whole=guarantee_phrase(certificate))
    lines += _wrapped(_observation(certificate, content), width, first="  ", later="  ")
    # The weights stand under the certificate that they belong to, if there is one.
    owner = next((each for each in content.certificates if each.covers in ("random pick", "vote")), None)
    weights = view.main_weights(content, _WEIGHTS) if certificate is owner else None
    return lines if weights is None else lines + _weights(weights, width)


def _observation(certificate: Certificate, content: Content) -> str:
    """The observed figure and, for the headline, where its margin comes from."""
    figure = view.observed_text(certificate)
    sentences = [f"Observed: {figure}."] if figure else []
    if certificate is content.certificates[0] and content.margin:
        sentences.append(_margin(content, "The margin"))
    return " ".join(sentences)


def _margin(content: Content, subject: str) -> str:
    scale = content.certificates[0].claim.scale
    total = width_figure(content.whole_margin, scale)
    if len(content.margin) == 1:
        nearly = " nearly all" if content.trivial_margin else ""
        return f"{subject} of {total} is{nearly} for {content.margin[0][0]}."
    parts = [f"{view.signed_width(part, scale).removesuffix(' points')} for {cause}" for cause, part in content.margin]
    joint = " includes" if content.trivial_margin else ":"
    return f"{subject} of {total}{joint} {', '.join(parts)}."


def _weights(weights: view.Weights, width: int) -> list[str]:
    rows = [(view.shortened(name, width - 12), share) for name, share in weights.listed]
    return [f"  Weights of {weights.owner}:", *(f"  {view.share_figure(share):>7}  {name}" for name, share in rows)]


def _slices(group: Sequence[Certificate], names: Sequence[str], sizes: str, width: int) -> list[str]:
    shown = list(zip(names, group, strict=True))
    if len(shown) > _SLICES:
        shown = sorted(shown, key=lambda pair: -pair[1].n_examples)[:_SLICES]
    rows = [("", sizes, "observed", view.side(group[0]))]
    rows += [
        (
            view.shortened(name, width - 28 - max(len(sizes), 8)),
            f"{c.n_examples:,}",
            view.observed_text(c),
            view.bound_text(c),
        )
        for name, c in shown
    ]
    lines = _aligned(rows)
    hidden = len(group) - len(shown)
    if hidden:
        lines.append(f"  ({view.counted(hidden, 'smaller slice')} in the report and the certificate file)")
    return lines


def _sheet(sheet: Sheet, width: int) -> list[str]:
    most = len(sheet.lines) if sheet.whole else _SLICES
    body = [_short_figures(line.cells) for line in sheet.lines[:most]]
    rows = [*_header_rows(sheet.header, body, width), *body]
    room = max(width - _width([row[1:] for row in rows]) - 2, 16)
    aligned = _aligned([(view.shortened(name, room), *cells) for name, *cells in rows])
    lines = [line.rstrip() for line in aligned]
    hidden = len(sheet.lines[most:])
    if hidden:
        lines.append(f"  ({view.counted(hidden, 'more row')} in the report)")
    return lines


def _short_figures(cells: Sequence[str]) -> Sequence[str]:
    name, *figures = cells
    return [name, *(view.shortened(figure, _CELL) for figure in figures)]


def _header_rows(header: Sequence[str], body: Sequence[Sequence[str]], width: int) -> list[Sequence[str]]:
    """A heading says what its figures are, so it takes more lines if the table is too wide, and keeps its words."""
    headings = [view.shortened(heading, _LONGEST_HEADING) for heading in header]
    if _width([headings, *body]) <= width:
        return [headings]
    columns = [textwrap.wrap(heading, _CELL) for heading in headings]
    height = max(map(len, columns))
    padded = [[""] * (height - len(lines)) + lines for lines in columns]
    return list(zip(*padded, strict=True))


def _width(rows: Sequence[Sequence[str]]) -> int:
    """That of these columns, each with the space before it."""
    return sum(2 + max(map(cell_len, column)) for column in zip(*rows, strict=True))


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, and the others to the right."""
    name_width, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    lines = []
    for name, *cells in rows:
        padding = " " * (name_width - cell_len(name))
        figures = "".join(cell.rjust(width + 2) for cell, width in zip(cells, widths, strict=True))
        lines.append(f"  {name}{padding}{figures}")
    return lines
