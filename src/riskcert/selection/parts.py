"""The claims about a pick besides its headline: other scores, each class, each slice, and each class in each slice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from riskcert.scores.criteria import Criteria
from riskcert.scores.options import ScoreOptions
from riskcert.scores.rates import ClassErrorRate, Precision
from riskcert.scores.score import Score
from riskcert.scores.units import Mask

_DEFINED_BEFORE = "The slices were defined before the results were seen."


@dataclass(frozen=True, eq=False)
class Slice:
    """Some rows of a table, which get claims of their own.

    Attributes
    ----------
    label : what the user calls it.
    phrase : completes "examples ...".
    population, event : those of the headline score's claim on it.
    members : which rows; None if the table has summed its slices already.
    """

    label: Any
    phrase: str
    population: str
    event: str
    members: Mask | None = None
    assumptions: tuple[str, ...] = ()
    evidence: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of_results(cls, label: Any, units: str, members: Mask | None = None) -> "Slice":
        """One value of the column that results were read `by`. `units` is such as "new examples like these"."""
        phrase, event = f"in the slice {label}", f"the slice {label!r}"
        return cls(label, phrase, f"{units} {phrase}", event, members, (_DEFINED_BEFORE,), {"slice": str(label)})

    @classmethod
    def of_features(cls, phrase: str, members: Mask, *, grouped: bool) -> "Slice":
        """The rows of a model's data that a phrase describes."""
        return cls(phrase, phrase, f"{new_examples(grouped=grouped)} {phrase}", f"examples {phrase}", members)


# One way of cutting a table into slices.
Cut = Sequence[Slice]


@dataclass(frozen=True, eq=False)
class Part:
    """A score on the whole table, or on a slice. `fraction` is its share of what its list may spend."""

    score: Score
    slice: Slice | None = None
    event: str = ""
    fraction: float = 1.0

    @classmethod
    def of(cls, score: Score, where: Slice | None = None) -> "Part":
        part = cls(score, where)
        if part.is_class_rate:
            return replace(part, event=f"examples {part.name}")
        return replace(part, event=f"the {score.scale.name}" if where is None else where.event)

    @property
    def is_class_rate(self) -> bool:
        return isinstance(self.score, ClassErrorRate)

    @property
    def name(self) -> str:
        """Completes "examples ...", as in "of class 'bad'". It is empty for the whole table."""
        words = [f"of class {self.score.of_class!r}"] if self.is_class_rate else []
        if self.slice is not None:
            words.append(self.slice.phrase)
        return " ".join(words)


def new_examples(*, grouped: bool) -> str:
    return "new groups' examples" if grouped else "new examples"


def limited_parts(criteria: Criteria, cuts: Sequence[Cut]) -> list[Part]:
    """The rates that the threshold must limit: on the whole table, and perhaps in all slices. Each gets half."""
    limit = criteria.limit
    if limit is None:
        return []
    whole = replace(Part.of(limit.score), event=limit.event)
    in_slices = _shared_out([_on_each([limit.score], cut) for cut in cuts]) if limit.each_slice else []
    if not in_slices:
        return [whole]
    in_slices = [replace(part, event=f"{limit.event} on {part.event}") for part in in_slices]
    return [replace(part, fraction=part.fraction / 2) for part in (whole, *in_slices)]


def further_parts(criteria: Criteria, cuts: Sequence[Cut], options: ScoreOptions, *, grouped: bool) -> list[Part]:
    """All other claims but the headline. Each list below gets an equal share, which is divided among its parts."""
    score, limit = criteria.score, criteria.limit
    slices_are_limited = limit is not None and limit.each_slice
    lists = [
        [Part.of(each) for each in _companions(criteria, options, grouped=grouped)],
        [Part.of(each) for each in criteria.others],
    ]
    if not (slices_are_limited and criteria.headline_is_limited):  # Otherwise the limits state it already.
        lists += [_on_each([score], cut) for cut in cuts]
    if options.cross_rates:
        stated = [score, limit.score] if limit and slices_are_limited else [score]
        lists += [_on_each(_class_rates(criteria, options, stated), cut) for cut in cuts]
    return _shared_out(lists)


def _companions(criteria: Criteria, options: ScoreOptions, *, grouped: bool) -> list[Score]:
    """What is certified on the whole table without being named: the classes' rates, and a threshold's precision."""
    if criteria.limit is None:
        return _class_rates(criteria, options, [])
    stated = [criteria.score, criteria.limit.score]
    rates = _class_rates(criteria, options, stated)
    has_precision = any(isinstance(each, Precision) for each in (*stated, *criteria.others))
    if has_precision or grouped or not options.cross_rates:
        return rates
    return [*rates, Precision(criteria.target)]


def _class_rates(criteria: Criteria, options: ScoreOptions, stated: Sequence[Score]) -> list[Score]:
    """The error rate of each class about which none of the `stated` scores is, if such rates are wanted."""
    classes = criteria.target.classes
    if classes is None or not (options.per_class or criteria.limit):
        return []
    known = [score.of_class for score in stated]
    return [ClassErrorRate(criteria.target, label) for label in classes.tolist() if label not in known]


def _on_each(scores: Sequence[Score], cut: Cut) -> list[Part]:
    return [Part.of(score, where) for score in scores for where in cut]


def _shared_out(lists: list[list[Part]]) -> list[Part]:
    lists = [parts for parts in lists if parts]
    return [replace(part, fraction=1 / len(parts) / len(lists)) for parts in lists for part in parts]
