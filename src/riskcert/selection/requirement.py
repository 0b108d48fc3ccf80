"""Limits on further metrics, such as "toxic<=0.02", which a pick has to be certified to meet."""

import re
from dataclasses import dataclass, replace
from typing import Any

from riskcert.certificate import Scale
from riskcert.data.metric import Metric, UnitsInDoubt
from riskcert.errors import InputError, command_typed
from riskcert.questions import command_line

_NUMBER = r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?\s*"
_RANGE = rf"\s* (?: \[ (?P<low>{_NUMBER}) , (?P<high>{_NUMBER}) \] )?"
_FORM = re.compile(
    rf"""(?P<quantile> (?: p(?P<percent>\d+(?:\.\d+)?) | median ) \( )?
         (?P<column> (?(quantile) .+? | [^<>]+? ) ) {_RANGE} (?(quantile) \s* \) )
         \s* (?P<sense><=|>=) (?P<limit>{_NUMBER}) (?P<sign>%?)""",
    re.VERBOSE,
)


def _percentage(text: str, number: str, high: float) -> float:
    """A limit in percent means what a cell with the same text means."""
    from riskcert.tables.cells import value_of  # only here, so that `select` on plain arrays needs no polars

    try:
        return value_of(f"{number.strip()}%", Metric(False, (high - 1, high)), ".")
    except InputError:
        raise InputError(
            f"In {text!r}, a percentage needs a range that ends at 1 or at 100. Give the limit in the values' units."
        ) from None


def _with_limit(old: str, new: str) -> str:
    """The user's command, or the argument in Python, with one limit in the place of another."""
    typed = command_typed()
    if typed is None:
        return f"require={new!r}"
    rewritten = {old: new, f"--require={old}": f"--require={new}"}
    return command_line([rewritten.get(word, word) for word in typed])


@dataclass(frozen=True)
class Requirement:
    """A limit on a mean. One on a quantile is a limit on the mean share of values beyond a threshold.

    Attributes
    ----------
    scoring : how the column's values become losses.
    allowed : the limit, in the units of `scale`.
    """

    text: str
    column: str
    scoring: Metric
    allowed: float

    @classmethod
    def parse(cls, text: Any) -> "Requirement":
        parts = _FORM.fullmatch(text.strip()) if isinstance(text, str) else None
        if parts is None:
            raise InputError(
                f"require got {text!r}. Write a limit with <= or >=: on a mean, as in 'toxic<=0.02'; on a mean whose "
                "range is not 0 to 1, as in 'tokens[0,4096]<=500'; or on a quantile, as in 'p95(latency)<=800'."
            )
        column, at_least = parts["column"].strip(), parts["sense"] == ">="
        low, high = float(parts["low"] or 0), float(parts["high"] or 1)
        limit = _percentage(text, parts["limit"], high) if parts["sign"] else float(parts["limit"])
        if parts["quantile"]:
            percent = float(parts["percent"] or 50)
            if not 0 < percent < 100:
                raise InputError(f"In {text!r}, give a quantile above p0 and below p100: no sample shows the extremes.")
            share = percent if at_least else 100 - percent
            scoring = Metric(at_least, (low, high), threshold=limit)
            if parts["high"] is None:
                scoring = replace(scoring, threshold_written="percent" if parts["sign"] else "plain")
            return cls(text, column, scoring, round(share / 100, 15))
        if not low <= limit <= high or low == high:
            raise InputError(
                f"The limit in {text!r} is not within the range {low:g} to {high:g}. A mean needs the range of its "
                f"values, as in '{column}[0,{10 * abs(limit):g}]{parts['sense']}{limit:g}'; a quantile, as in "
                f"'p95({column}){parts['sense']}{limit:g}', needs none."
            )
        return cls(text, column, Metric(at_least, (low, high)), limit)

    def units_question(self, seen: str) -> InputError:
        """For a limit on a quantile whose units are in doubt: the limit as it is written for each reading."""
        parts = _FORM.fullmatch(self.text.strip())
        assert parts is not None
        number = parts["limit"].strip()

        def line(meaning: str, units: str, sign: str) -> str:
            text = f"{parts['quantile']}{self.column}{units}){parts['sense']}{number}{sign}"
            return f"\n{meaning}:\n  {_with_limit(self.text, text)}"

        if self.scoring.threshold_written == "percent":
            readings = [
                line("If a cell of 27 means 27%", "[0,100]", "%"),
                line("If a cell of 1.5 means 150%, or is written so", "[0,1]", "%"),
            ]
        else:
            readings = [
                line(f"If the limit is {number}%", "[0,1]", "%"),
                line(f"If it is {100 * float(number):g}%", "[0,1]", ""),
            ]
        return UnitsInDoubt(f"The limit {self.text!r} may be in other units than its cells. {seen}{''.join(readings)}")

    @property
    def label(self) -> str:
        """The figures for a quantile are shares, so it says which share is allowed."""
        if self.scoring.threshold is None:
            return self.text
        return f"{self.text} ({100 * self.allowed:.12g}% may be beyond)"

    def scale(self, binary: bool) -> Scale:
        name = self.column if self.scoring.threshold is not None else f"the mean of {self.column}"
        return replace(self.scoring, name=name).scale(binary)

    def is_met(self, bound: Any, scale: Scale) -> Any:
        """Whether a bound, or each of an array of them, guarantees the limit."""
        return scale.value(bound) >= self.allowed if scale.higher_is_better else scale.value(bound) <= self.allowed
