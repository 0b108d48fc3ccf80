"""How a choice among candidates opens: the pick with its guarantee, and then the leading candidates."""

from riskcert.certificate import Certificate, wording
from riskcert.report import view
from riskcert.report.content import Candidates, Content
from riskcert.report.verdict import Line, Name, Sheet

_LEADERS = 5


def pick_statement(certificate: Certificate) -> str:
    """The headline's sentence, turned so that it names the pick first."""
    subject, covers = wording.printable(certificate.claim.subject), certificate.covers
    guarantee = wording.statement(certificate).removeprefix(f"For {subject} ({covers}), ")
    return f"The pick is {subject} ({covers}): {guarantee}"


def leaders_sheet(content: Content) -> Sheet:
    """It has observed figures only, since the other candidates' bounds can take long, or a second reading of a file."""
    candidates, headline = content.candidates, content.certificates[0]
    assert candidates is not None
    leaders = view.leaders(candidates, _LEADERS).tolist()
    figures = wording.observed_column(candidates.observed[leaders].tolist(), headline.claim.scale)
    lines = [_line(candidates, position, figure) for position, figure in zip(leaders, figures, strict=True)]
    header = ("Candidate", "Observed", *map(Name, candidates.extra), "")
    return Sheet(f"Leading candidates ({view.basis(headline, content.tested)})", header, lines)


def _line(candidates: Candidates, position: int, observed: str) -> Line:
    name = f"candidate {position}" if isinstance(candidates.names, range) else candidates.names[position]
    extra = [view.extra_cell(candidates, heading, column[position]) for heading, column in candidates.extra.items()]
    mark = "picked" if position == candidates.pick else ""
    return Line((Name(name), observed, *extra, mark))
