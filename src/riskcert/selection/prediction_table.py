"""A table of predictions as entrants: the true values, and each column as the output that a score asks for."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Call, wording
from riskcert.certificate.facts import Kind
from riskcert.checks import Floats, Indices
from riskcert.data.groups import TRUTHS, Twins, folded, label_codes, merged_codes, two_true_spellings
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.priors.listed import ListedPrior
from riskcert.scores import Accuracy, Target
from riskcert.scores.criteria import Criteria, checked_positive
from riskcert.scores.options import ScoreOptions, asks_for_regression
from riskcert.scores.score import Output
from riskcert.scores.thresholds import INFINITE_SCORE
from riskcert.scores.units import Labels, Mask
from riskcert.selection import claims
from riskcert.selection.contest import Request
from riskcert.selection.output_contest import Entrant
from riskcert.selection.parts import Slice
from riskcert.selection.settings import Settings


def asks_for_scores(options: ScoreOptions) -> bool:
    """Whether the options ask for more than the share of right answers, which the table's own results give."""
    is_named = any(kind is not Accuracy for kind in options.named_scores)
    given = (options.threshold_option, options.error_scale, options.positive_class)
    return is_named or options.per_class or any(each is not None for each in given)


def holds_numbers(options: ScoreOptions) -> bool:
    """Whether the candidates' columns must then hold numbers, and not classes."""
    is_numeric = any(kind.of_numbers or kind.needs != "predictions" for kind in options.named_scores)
    return is_numeric or options.threshold_option is not None or options.error_scale is not None


@dataclass(frozen=True, eq=False)
class Predictions:
    """A table's rows as they were read.

    Attributes
    ----------
    truth, said : as text, each row's true value, and each candidate's prediction or None for a gap.
    slices, groups : each row's, as a number, if the table has any.
    """

    table: LossTable
    truth: Labels
    said: NDArray[Any]
    slices: Indices | None
    groups: Indices | None

    @classmethod
    def of(cls, table: LossTable) -> "Predictions | None":
        """None unless the table was read from predictions, with one row for each example."""
        blocks: list[Any] = []
        for block in table.examples():
            if block.truth is None:
                return None
            blocks.append(block)

        def joined(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(block, name) for block in blocks])

        truth = joined("truth")
        slices = joined("slices") if table.slice_codes else None
        groups = label_codes(joined("groups"), len(truth))[0] if table.grouped else None
        return cls(table, truth, joined("predicted"), slices, groups)

    @property
    def slice_labels(self) -> Labels:
        by_code = sorted(self.table.slice_codes, key=self.table.slice_codes.__getitem__)
        return np.fromiter(by_code, object)[self.slices]

    def entered(
        self, prior: ListedPrior, settings: Settings, call: Call, kind: Kind = "selection"
    ) -> tuple[Request, list[Entrant], LossTable]:
        """The request, an entrant for each column, and the table with a note on any labels that were read as one."""
        prior.refuse_reused_pilot(self.table.n, self.table.sums)
        prior.refuse_shared_examples(self.table)
        rows, classes = self._typed(settings)
        table = rows.table
        criteria = _criteria(settings, classes, grouped=table.grouped)
        pattern = replace(claims.pattern_of(table, prior, settings, kind), scale=criteria.score.scale)
        cut = [
            Slice.of_results(
                label, wording.new_units(grouped=table.grouped, like=table.like), np.asarray(self.slices == code)
            )
            for label, code in settings.slices_of(table).items()
        ]
        request = Request(settings, call, criteria, pattern, [cut] if cut else [], table.like, table.gaps)
        entrants = [rows._entrant(column, mass, criteria) for column, mass in enumerate(prior.log_mass().tolist())]
        return request, entrants, table

    def _typed(self, options: ScoreOptions) -> tuple["Predictions", Labels | None]:
        """The rows with numbers as numbers and one spelling for each class; and the classes, unless for regression."""
        if asks_for_regression(options.scoring, options.error_scale):
            return replace(self, truth=_numbers(self.truth, options), said=_numbers(self.said, options)), None
        truth, twins = _true_classes(self.truth, self.table.spellings)
        classes, said = sorted(set(truth)), self.said
        if holds_numbers(options):
            said = _numbers(said, options)
        elif self.table.spellings != "apart":
            twins = _respell(said, classes) or twins
        return replace(self, table=self.table.respelled(twins), truth=truth, said=said), np.array(classes, object)

    def _entrant(self, column: int, log_prior: float, criteria: Criteria) -> Entrant:
        said, name = self.said[:, column], claims.name_of(self.table.names, column)
        missing = np.equal(said, np.array(None)) if said.dtype == object else np.isnan(said)
        return Entrant(
            f"{name} with its threshold" if criteria.limit else name,
            log_prior,
            np.arange(len(said)),
            self.truth,
            self.groups,
            partial(_output, name, said, self.truth, missing, criteria.target),
            missing if missing.any() else None,
        )


def not_predictions(options: ScoreOptions) -> InputError:
    return InputError(
        f"{_asking(options)} needs a table of predictions with one row for each example. Name the column of true "
        "values with --label-column (label_column= in riskcert.read). If examples are repeated, keep one try of each "
        "with --where; or give every row an id of its own, and name the examples as --groups."
    )


def _asking(options: ScoreOptions) -> str:
    """An option for which the predictions are read."""
    if options.threshold_option is None and options.scoring is not None:
        return spelled("scoring", options.scoring)
    if options.error_scale is not None:
        return spelled("error_scale")
    return spelled(options.threshold_option or ("per_class" if options.per_class else "positive_class"))


def _criteria(settings: Settings, classes: Labels | None, *, grouped: bool) -> Criteria:
    if classes is None:
        return Criteria.checked(settings, None, grouped=grouped)
    positive = _as_read(settings.positive_class, classes.tolist())
    if holds_numbers(settings):
        _refuse_mixed_columns(settings)
        if len(classes) != 2:
            raise InputError(
                f"{_asking(settings)} is for two classes, since a column holds one number for each row, but the table "
                f"has {len(classes)}. Give the predicted classes, and use {spelled('scoring', 'balanced_accuracy')}."
            )
        # Unlike a model, a column cannot say which class its numbers are for.
        positive = checked_positive(positive, classes.tolist(), _asking(settings))
    return Criteria.checked(replace(settings, positive_class=positive), classes, grouped=grouped, default=Accuracy)


def _refuse_mixed_columns(options: ScoreOptions) -> None:
    of_classes = [kind.name for kind in options.named_scores if kind.needs == "predictions"]
    if options.threshold_option is None and (of_classes or options.per_class):
        first = spelled("scoring", of_classes[0]) if of_classes else spelled("per_class")
        raise InputError(
            f"{first} needs predicted classes, but {_asking(options)} needs numbers. Make two calls, "
            f"or turn the numbers into classes with a limit such as {spelled('max_miss_rate')}."
        )


def _output(name: str, said: NDArray[Any], truth: Labels, missing: Mask, target: Target, needs: Output) -> NDArray[Any]:
    """One column as the output that a score needs. A gap is the worst answer for its row."""
    if target.classes is None:
        return said
    is_positive = truth == target.positive
    if needs == "predictions":
        wrong = np.where(is_positive, np.array(None), np.array(target.positive, object))
        return np.where(missing, wrong, said)
    if needs == "scores":
        worst = np.where(is_positive, -np.inf, np.inf)
        return np.clip(np.where(missing, worst, said), -INFINITE_SCORE, INFINITE_SCORE)
    chances = _probabilities(name, np.where(missing, ~is_positive, said))
    return np.column_stack([chances if label == target.positive else 1 - chances for label in target.classes])


def _probabilities(name: str, numbers: Floats) -> Floats:
    outside = numbers[(numbers < 0) | (numbers > 1)]
    if len(outside):
        raise InputError(
            f"The column of {name} holds {outside[0]:g}, which is no probability. Give the chance of the positive "
            f"class, from 0 to 1; or use {spelled('scoring', 'roc_auc')}, which takes any numbers."
        )
    return numbers


def _true_classes(truth: Labels, spellings: str | None) -> tuple[Labels, Twins | None]:
    """The true labels with one spelling for each class, and a pair that this made one."""
    codes, classes, twins = merged_codes(truth, len(truth))
    if twins is None or spellings == "apart":
        return truth, None
    if spellings is None:
        raise two_true_spellings(*twins)
    return np.array(classes, object)[codes], twins


def _respell(said: NDArray[Any], classes: list[str]) -> Twins | None:
    """Spell the predictions as the true classes are spelled, in place. It returns a pair that this made one."""
    by_key, twins = {folded(label): label for label in classes}, None
    for text in sorted(set(said.ravel().tolist()) - {None, *classes}):
        label = by_key.get(folded(text))
        if label is not None:
            said[said == text] = label
            twins = twins or (text, label)
    return twins


def _as_read(label: str | None, classes: list[str]) -> str | None:
    """The class that the user means. The readers spell 1.0, TRUE and yes as 1."""
    if label is None or label in classes:
        return label
    known = {word: str(number) for word, number in TRUTHS.items()} | {folded(each): each for each in classes}
    return known.get(folded(label), label.removesuffix(".0"))


def _numbers(texts: NDArray[Any], options: ScoreOptions) -> Floats:
    try:
        return texts.astype(np.float64)
    except ValueError as error:
        raise InputError(f"{_asking(options)} needs numbers, and not classes: {error}.") from None
