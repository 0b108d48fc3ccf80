"""Trying out a question's answers before it is put, so that every command in it works and says what it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric, OutOfRangeError
from riskcert.errors import GapError, InputError
from riskcert.questions import Answer, Question, as_flags
from riskcert.readers.summaries import UncountedMeans
from riskcert.tables.cells import listed, shown
from riskcert.tables.options import ReadOptions

Read = Callable[[ReadOptions, Metric], LossTable]

_MOST_READINGS = 40
_MOST_BYTES = 2**28  # that are read for the sake of one question
_MOST_SHOWN = 8
_MOST_STEPS = 5  # questions that one command may answer
_OF_SCORING = ("missing", "value_range")


def read_or_ask(read: Read, options: ReadOptions, scoring: Metric, size: int, least_candidates: int = 1) -> LossTable:
    """The results; or else one question, with the commands that lead to results. `size` is the input's, in bytes."""
    trial = Trial(read, options, scoring, min(_MOST_READINGS, _MOST_BYTES // max(size, 1)), least_candidates)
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
    failure : the first refusal that the present answer met.
    """

    read: Read
    options: ReadOptions
    scoring: Metric
    readings_left: int = _MOST_READINGS
    least_candidates: int = 1
    failure: InputError | None = None

    def reading(self, more: Mapping[str, Any]) -> LossTable:
        """With these options added. A gap becomes a question whose answers depend on how many there are."""
        given = {name: getattr(self.options, name) for name, value in more.items() if isinstance(value, list)}
        merged = _merged(given, more)
        if "macro" in merged:  # The strata of a macro average are read as slices.
            merged["by"] = merged.pop("macro")
        options = replace(self.options, **{name: value for name, value in merged.items() if name not in _OF_SCORING})
        scoring = replace(self.scoring, **{name: value for name, value in merged.items() if name in _OF_SCORING})
        try:
            return self.read(options, scoring)
        except GapError as gap:
            if self.readings_left <= 0:
                raise
            raise _about_gaps(gap, self.read(options, replace(scoring, missing="worst")), options) from None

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

        If there is no time left to try it, the answer is given as it is, with None for its results.
        """
        if self.readings_left <= 0:
            return [(answer, None)]
        self.readings_left -= 1
        try:
            results = self.reading(answer.options)
        except Question as question:
            return self._followed(answer, question, most, steps)
        except InputError as error:
            self.failure = self.failure or error
            return []
        is_of_use = results.n > 1 and len(results.names) >= self.least_candidates
        return [(answer, results)] if is_of_use else []

    def _followed(
        self, answer: Answer, question: Question, most: int, steps: int
    ) -> list[tuple[Answer, LossTable | None]]:
        found: dict[object, tuple[Answer, LossTable | None]] = {}
        for following in question.answers if steps > 1 else ():
            options = _merged(answer.options, following.options)
            is_further = options != answer.options and not _contradicts(answer.options, following.options)
            if not is_further or len(found) >= most or self.readings_left <= 0:
                continue
            meaning = f"{answer.meaning}; and {following.meaning[0].lower()}{following.meaning[1:]}"
            for end, results in self.ends(Answer(meaning, options), most - len(found), steps - 1):
                found.setdefault(_outcome(results), (end, results))
        self.failure = self.failure or question
        return list(found.values())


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


def without_answers(error: InputError) -> str:
    """The error's message, less the commands that a question offers."""
    return error.seen if isinstance(error, Question) else str(error)


def _described(answer: Answer, results: LossTable | None) -> Answer:
    if results is None:
        return answer
    units = f"{results.n:,} {'group' if results.grouped else 'example'}{'' if results.n == 1 else 's'}"
    candidates = f"candidate{'' if len(results.names) == 1 else 's'} {listed(results.names, 3)}"
    return Answer(f"{answer.meaning} ({units}; {candidates})", answer.options)


def _about_gaps(gap: GapError, results: LossTable, options: ReadOptions) -> Question:
    """`results` count the gaps as the worst. That suits a few failed runs, but not a column that is mostly empty."""
    missing = _gaps_of_each(results)
    sparse = [name for name, count in zip(results.names, missing, strict=True) if count > max(results.n / 3, 3)]
    if not sparse or gap.is_failure:
        seen = f"{gap.place} Leaving it out would flatter the candidate: fill it in, or count it against the candidate."
        return Question(
            seen, [Answer(f"To count all gaps ({results.gaps:,}) as the worst value", {"missing": "worst"})]
        )
    name, present = str(sparse[0]), results.n - missing[list(results.names).index(sparse[0])]
    complete = [str(each) for each in results.names if each not in sparse]
    answers = [Answer(f"For {shown(name)} alone, on the rows that it has", {"candidates": [name], "where": [name]})]
    if complete:
        answers.insert(0, Answer(f"If only {listed(complete, 3)} ran on all the examples", {"candidates": complete}))
    return Question(
        f"{gap.place} {shown(name)} has results for only {present:,.0f} of {results.n:,} examples, too few for the "
        "rest to be failed runs. It may be another measure of one system, or have been run on other examples.",
        [] if options.candidates else answers,
    )


def _gaps_of_each(results: LossTable) -> Sequence[float]:
    gaps = np.zeros(len(results.names))
    for block in results.blocks() if results.has_blocks else ():
        if block.gaps is not None:
            gaps += block.gaps.sum(axis=0)
    return gaps.tolist()
