"""Trying out a question's answers before it is put, so that every command in it works and says what it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric, OutOfRangeError
from riskcert.errors import GapError, InputError
from riskcert.questions import Answer, Question, as_flags, without_answers
from riskcert.readers.gaps import about_gaps
from riskcert.readers.human import with_human
from riskcert.readers.summaries import UncountedMeans
from riskcert.tables.cells import listed
from riskcert.tables.options import ReadOptions

Read = Callable[[ReadOptions, Metric], LossTable]

_MOST_READINGS = 40
_MOST_BYTES = 2**28  # that are read for the sake of one question
_MOST_SHOWN = 8
_MOST_STEPS = 5  # questions that one command may answer
_OF_SCORING = ("missing", "value_range")


def read_or_ask(
    read: Read,
    options: ReadOptions,
    scoring: Metric,
    size: int,
    least_candidates: int = 1,
    *,
    offers_labels: bool = False,
) -> LossTable:
    """The results; or else one question, with the commands that lead to results. `size` is the input's, in bytes."""
    most_readings = min(_MOST_READINGS, _MOST_BYTES // max(size, 1))
    trial = Trial(read, options, scoring, most_readings, least_candidates, offers_labels)
    try:
        return trial.reading({})
    except Question as question:
        raise trial.tried(question) from None


@dataclass
class Trial:
    """Readings of one input under further options.

    Attributes
    ----------
    readings_left : how many more may be tried. Beyond that, answers are offered as they are.
    offers_labels : whether an answer may take a mostly empty column for human labels.
    failure : the first refusal that the present answer met.
    """

    read: Read
    options: ReadOptions
    scoring: Metric
    readings_left: int = _MOST_READINGS
    least_candidates: int = 1
    offers_labels: bool = False
    failure: InputError | None = None

    def reading(self, more: Mapping[str, Any]) -> LossTable:
        """With these options added. A gap becomes a question whose answers depend on how many there are."""
        given = {name: getattr(self.options, name) for name, value in more.items() if isinstance(value, list)}
        merged = _merged(given, more)
        human = merged.pop("human", None)
        if "macro" in merged:  # The strata of a macro average are read as slices.
            merged["by"] = merged.pop("macro")
        options = replace(self.options, **{name: value for name, value in merged.items() if name not in _OF_SCORING})
        scoring = replace(self.scoring, **{name: value for name, value in merged.items() if name in _OF_SCORING})
        try:
            results = self.read(options, scoring)
        except GapError as gap:
            if self.readings_left <= 0:
                raise
            filled = self.read(options, replace(scoring, missing="worst"))
            offers_labels = self.offers_labels and human is None and not scoring.preferences
            raise about_gaps(gap, filled, options, offers_labels=offers_labels) from None
        return results if human is None else with_human(results, human)

    def tried(self, question: Question) -> Question:
        """The question with only the answers that work, each carried through the questions that follow it."""
        found: list[list[Answer]] = []
        reasons: list[tuple[Answer, InputError]] = []
        for answer in question.answers:
            self.failure = None
            # The likeliest answer comes first. The others are not pursued as far, or they would crowd it out.
            most, steps = (2, 2) if any(found) else (_MOST_SHOWN, _MOST_STEPS)
            found.append([_described(*end) for end in self.ends(answer, most, steps)])
            if self.failure is not None and not found[-1]:
                reasons.append((answer, self.failure))
        # Every answer gets its first command before any gets a second.
        places = sorted((rank, number) for number, ends in enumerate(found) for rank in range(len(ends)))
        answers = [found[number][rank] for rank, number in sorted(places[:_MOST_SHOWN], key=lambda place: place[1])]
        if answers:
            # Only the user knows another metric's range or number of examples, so it may have no command.
            reasons = [(answer, why) for answer, why in reasons if "metric" in answer.options and _lacks_a_figure(why)]
        told = "".join(
            f"\n{answer.meaning} ({as_flags(answer.options)}), this must be settled too: {without_answers(why)}"
            for answer, why in reasons[:3]
        )
        return Question(question.seen + told, answers)

    def ends(self, answer: Answer, most: int, steps: int = _MOST_STEPS) -> list[tuple[Answer, LossTable | None]]:
        """Up to `most` ways to results from this answer, and from no more than `steps` answers in all.

        If there is no time left to try it, an answer that is no guess is given as it is, with None for its results.
        """
        if self.readings_left <= 0:
            return [] if answer.is_guess else [(answer, None)]
        self.readings_left -= 1
        try:
            results = self.reading(answer.options)
        except Question as question:
            return self._followed(answer, question, most, steps)
        except InputError as error:
            self._note_failure(answer, error)
            return []
        is_of_use = results.n > 1 and len(results.names) >= self.least_candidates
        return [(answer, results)] if is_of_use else []

    def _followed(
        self, answer: Answer, question: Question, most: int, steps: int
    ) -> list[tuple[Answer, LossTable | None]]:
        found: dict[object, tuple[Answer, LossTable | None]] = {}
        for following in question.answers if steps > 1 else ():
            further = _continued(answer, following)
            if further is None or len(found) >= most or self.readings_left <= 0:
                continue
            for end, results in self.ends(further, most - len(found), steps - 1):
                found.setdefault(_outcome(results), (end, results))
        self._note_failure(answer, question)
        return list(found.values())

    def _note_failure(self, answer: Answer, error: InputError) -> None:
        if self.failure is None and not answer.is_guess:
            self.failure = error


def _continued(answer: Answer, following: Answer) -> Answer | None:
    """Both answers as one; None if the second adds nothing, or contradicts the first."""
    options = _merged(answer.options, following.options)
    is_guess = answer.is_guess or following.is_guess
    if "human" in following.options and following.options["human"] == answer.options.get("metric"):
        # The column that was to hold the results holds labels instead, so the first answer's words no longer apply.
        return Answer(following.meaning, options, is_guess)
    if options == answer.options or _contradicts(answer.options, following.options):
        return None
    meaning = f"{answer.meaning}; and {following.meaning[0].lower()}{following.meaning[1:]}"
    return Answer(meaning, options, is_guess)


def _outcome(results: LossTable | None) -> object:
    """Two ways to the same results need only one command."""
    return results and (results.n, results.grouped, tuple(results.names), results.sums.tobytes())


def _merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(first)
    for name, value in second.items():
        merged[name] = list(dict.fromkeys([*first.get(name, ()), *value])) if isinstance(value, list) else value
    return merged


def _contradicts(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    return any(first.get(name, value) != value for name, value in second.items() if not isinstance(value, list))


def _lacks_a_figure(error: InputError) -> bool:
    return isinstance(error, OutOfRangeError | UncountedMeans)


def _described(answer: Answer, results: LossTable | None) -> Answer:
    if results is None:
        return answer
    units = f"{results.n:,} {'group' if results.grouped else 'example'}{'' if results.n == 1 else 's'}"
    candidates = f"candidate{'' if len(results.names) == 1 else 's'} {listed(results.names, 3)}"
    return Answer(f"{answer.meaning} ({units}; {candidates})", answer.options)
