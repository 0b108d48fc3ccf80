"""What to read beside the certificates of candidates whose outputs are at hand. Its figures are observed ones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from riskcert.certificate import Certificate, wording
from riskcert.errors import InputError
from riskcert.report.diagnostics import CertifyingRows
from riskcert.report.view import share_figure
from riskcert.scores import Rows, Score
from riskcert.scores.errors import ClippedError
from riskcert.scores.losses import LogLoss
from riskcert.scores.rates import Precision, Recall
from riskcert.selection.output_contest import OutputContest


def score_notes(outputs: OutputContest, pick: int, certificates: Sequence[Certificate]) -> list[str]:
    score, headline = outputs.criteria.score, certificates[0]
    rows, notes = outputs.rows(pick, score), []
    if outputs.criteria.limit is not None:
        notes.append(_set_aside_note(rows))
    if rows.groups is None and not score.is_plain_mean and headline.n_examples < len(rows):
        notes.append(
            f"This score is no mean over all {len(rows):,} certifying rows: "
            f"its margin rests on {headline.n_examples:,}."
        )
    notes.append(_trivial_note(score, rows, None if outputs.criteria.limit else headline.bound))
    if isinstance(score, ClippedError):
        notes.append(_clipping_note(score, rows))
    if isinstance(score, LogLoss):
        notes.append(_log_loss_note(score, rows))
    paid = {certificate.steps[0].event for certificate in certificates}
    for part in outputs.request.further_parts:
        if part.event not in paid:
            examples = f"examples {part.name}".rstrip()
            notes.append(
                f"The certifying rows hold no {examples} that count for the {part.score.scale.label}, so it has no "
                "certificate there."
            )
    return notes


def idle_notes(notes: Sequence[str]) -> tuple[str, ...]:
    """Those that only say that nothing was clipped. Stored results hold their notes as text, so the text must tell."""
    openings = tuple(_clipped(what, share_figure(0.0)) for what in ("errors", "log losses"))
    return tuple(note for note in notes if note.startswith(openings))


def certifying_rows(outputs: OutputContest) -> CertifyingRows:
    """The rows of a table of predictions, which are the same for all its candidates."""
    entrant, target = outputs.entrant(outputs.deployable[0]), outputs.criteria.target
    return CertifyingRows.of(entrant.truth, entrant.groups, target.classes, target.positive)


def rates_note(outputs: OutputContest, pick: int, positive: Any = None) -> str:
    """What the pick's threshold does. `positive` is the class that it flags, which the scores need not name."""
    target = outputs.criteria.target
    if positive is not None:
        target = replace(target, positive=positive)
    figures = []
    for score in (Precision(target), Recall(target)):
        rows = outputs.rows(pick, score)
        loss = score.observed(Rows(rows.truth, rows.output))
        figures.append("undefined" if math.isnan(loss) else wording.observed_figure(loss, score.scale))
    # The certificate weighs every group equally, so its figures would not follow from these two.
    counting = "" if rows.groups is None else ", with each row counted once,"
    return f"On the certifying rows{counting} that gives a precision of {figures[0]} and a recall of {figures[1]}."


def _set_aside_note(rows: Rows) -> str:
    unit = "row" if rows.groups is None else "group"
    return (
        f"One {unit} sets the threshold, so some guarantees leave it out. Their counts and observed figures can "
        f"differ a little from those of all {len(rows):,} certifying rows."
    )


def _trivial_note(score: Score, rows: Rows, bound: float | None) -> str:
    """`bound` is None under a limit, which makes a model do worse than a constant on purpose."""
    try:
        answer, loss = score.trivial(rows)
    except (InputError, TypeError, ValueError):
        return "The loss could not score a constant answer, so there is no trivial baseline."
    figure = wording.observed_figure(loss, score.scale)
    note = f"Always answering {answer} gives {figure} ({score.scale.label}) on the same rows."
    if bound is None:
        return f"{note} That answer is not held to the limit."
    return f"{note} The guarantee is no better than that." if bound >= loss else note


def _clipped(what: str, share: str) -> str:
    return f"The {what} of {share} of the certifying rows were clipped"


def _log_loss_note(score: LogLoss, rows: Rows) -> str:
    losses = score.unclipped_losses(rows.truth, rows.output)
    clipped = share_figure(float(np.mean(losses > score.clip)))
    mean = float(np.average(losses, weights=rows.weights()))
    unclipped = wording.plain_number(mean, 4) if np.isfinite(mean) else "infinite"
    return (
        f"{_clipped('log losses', clipped)} at {wording.plain_number(score.clip)}. "
        f"Unclipped, the observed figure is {unclipped}, which has no guarantee."
    )


def _clipping_note(score: ClippedError, rows: Rows) -> str:
    errors = np.abs(rows.output.astype(np.float64) - rows.truth)
    unclipped = wording.plain_number(score.unclipped(errors, rows.weights()), 4)
    clipped = share_figure(1 - float(np.mean(errors <= score.clip)))
    return (
        f"{_clipped('errors', clipped)} at {wording.plain_number(score.clip)}. "
        f"Unclipped, the observed figure is {unclipped}, which has no guarantee."
    )
