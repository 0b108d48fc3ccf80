"""What a reader should be told about the judge, beside a guarantee on the human's score."""

from collections.abc import Iterator

import numpy as np

from riskcert.certificate import Certificate, Scale, wording
from riskcert.report.view import counted
from riskcert.scores.judged import FEWEST_DEALT
from riskcert.selection.judge_contest import JudgeContest
from riskcert.selection.notes import some_names


def judge_notes(contest: JudgeContest, positions: list[int], certificate: Certificate) -> Iterator[str]:
    """About the judge on these candidates, and about its part in the certificate's margin."""
    for position in positions:
        yield _agreement_note(contest, position)
    yield _weight_note(contest, certificate)
    if certificate.facts.against_baseline and certificate.steps[-1].inputs["weight"]:
        yield "The gain and each score are corrected separately, so the gain need not be the scores' difference."
    is_labelled = contest.labels.is_labelled
    unlabelled = [contest.subject(position) for position in np.flatnonzero(~is_labelled.any(axis=0)).tolist()]
    if unlabelled:
        yield f"Without human labels, and so without a guarantee: {some_names(unlabelled, len(unlabelled))}."
    if contest.table.gaps:
        yield (
            f"The judge's missing scores ({contest.table.gaps:,}) count as the worst. That can widen the margin, and "
            "leaves the guarantee as valid as it was."
        )


def _agreement_note(contest: JudgeContest, position: int) -> str:
    figures, scale = contest.judge_figures(position), contest.score.scale
    whose = f" for {contest.subject(position)}" if len(contest.names) > 1 else ""
    own_score = wording.observed_figure(scale.loss(figures["score"]), scale)
    if figures["verdicts"]:
        agreement = f"agrees with the human on {figures['agreement']:.1%}"
    else:
        agreement = f"is {wording.width_figure(1 - figures['agreement'], scale)} away from the human on average"
    return (
        f"The judge's own figure{whose} is {own_score}, on {counted(figures['judged'], contest.unit)}. On the "
        f"{figures['labelled']:,} with a label it {agreement}, and {_bias_phrase(figures['bias'], scale)}."
    )


def _bias_phrase(bias: float, scale: Scale) -> str:
    as_loss = bias / (scale.at_one - scale.at_zero)
    if abs(as_loss) < 1e-9:
        return "shows no bias"
    return f"its bias is {wording.width_figure(as_loss, scale)} too {'harsh' if as_loss > 0 else 'kind'}"


def _weight_note(contest: JudgeContest, certificate: Certificate) -> str:
    weight, n_labelled = certificate.steps[-1].inputs["weight"], certificate.n_examples
    n_others = contest.table.n - n_labelled
    if weight:
        return f"The observed figure is the labels' mean, corrected by the judge with a weight of {weight:g}."
    if not n_others:
        reason = f"every {contest.unit} has one"
    elif min(n_labelled, n_others) < FEWEST_DEALT:
        reason = (
            f"the judge is used only with at least {FEWEST_DEALT} {contest.unit}s with a label, and as many without"
        )
    elif contest.settings.judge_weight is not None:
        reason = "the judge's weight is 0"
    else:
        reason = f"the judge's scores vary too little, or too few {contest.unit}s lack a label, for the judge to help"
    return f"The guarantee rests on the labels alone, since {reason}."


def unlabelled_slice_notes(contest: JudgeContest, position: int) -> Iterator[str]:
    if contest.labels.slices is None:
        return
    is_labelled = contest.labels.is_labelled[:, position]
    with_labels = set(contest.labels.slices[is_labelled].tolist())
    without = [label for label, code in contest.table.slice_codes.items() if code not in with_labels]
    if without:
        yield f"These slices have no human label, and so no guarantee: {some_names(without, len(without))}."
