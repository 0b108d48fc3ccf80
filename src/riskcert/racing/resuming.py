"""Whether a journal's calls are this race's, and what the claim must say if they were made under other terms."""

import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from riskcert.data.metric import Metric
from riskcert.data.seeds import resolve_seed
from riskcert.errors import InputError
from riskcert.racing.conclusion import UNRECORDED_SCHEDULE, Setup
from riskcert.racing.conduct import Stated
from riskcert.racing.journal import Entry, Journal, fingerprint
from riskcert.racing.traits import traits_of
from riskcert.report.view import counted

_MOST_NAMED = 3


class Resumption:
    """Ties a journal to one race and one `evaluate`.

    The header holds a hash for each of evaluate's traits, or null for one that changes with use or from run to run,
    such as a counter. Its `key` is what `keep_calls` must be to accept a change. Each key serves once, so that an
    argument that is left in a script does not accept the next change too.
    """

    def __init__(self, journal: Journal, evaluate: Callable[..., Any], candidates: Sequence[Any], setup: Setup) -> None:
        self.journal, self._setup = journal, setup
        self._evaluate, self._candidates = evaluate, candidates
        self._traits = traits_of(evaluate, candidates)
        self._terms = _terms_of(setup)

    @property
    def setup(self) -> Setup:
        """The race's, with the shuffle and the schedule under which the journal's calls were made."""
        header = self.journal.header
        examples_sha256 = self._setup.examples_sha256 if header.get("hashed_shuffle") else None
        seed = resolve_seed(header.get("random_state"))
        schedule = header.get("schedule", UNRECORDED_SCHEDULE)
        return replace(self._setup, seed=seed, examples_sha256=examples_sha256, schedule=schedule)

    @property
    def stated(self) -> list[Stated]:
        return list(self.journal.header.get("stated", []))

    def take_up(self, groups: list[int] | None, keep_calls: str | None, *, seeded: bool) -> list[str]:
        """Start the journal, or go on with it, or refuse. What is returned is to be warned of."""
        identity = {
            "candidates": list(self._setup.names),
            "candidates_sha256": fingerprint(self._candidates),
            "n_examples": self._setup.n_examples,
            "examples_sha256": self._setup.examples_sha256,
            "groups": groups,
        }
        seed = {"random_state": self._setup.seed}
        if not self.journal.header:
            self._start(identity | seed)
            return []
        self._refuse_another_race(identity | seed if seeded else identity)
        if "evaluate" not in self.journal.header:
            return []
        return self._allow_for_changes(identity | {"random_state": self.setup.seed}, keep_calls)

    def before_a_call(self) -> None:
        """A journal of version 1 does not know its `evaluate`, and takes the first that adds to it."""
        if "evaluate" not in self.journal.header:
            self.journal.amend(self._record([]))

    def note_what_changed_with_use(self) -> None:
        recorded = self.journal.header.get("evaluate", {})
        now = traits_of(self._evaluate, self._candidates)
        changed = [path for path, trait in self._traits.items() if recorded.get(path) and now.get(path) != trait]
        if changed:
            self.journal.amend({"evaluate": recorded | dict.fromkeys(changed)})

    def _start(self, identity: dict[str, Any]) -> None:
        procedure = {"hashed_shuffle": True, "schedule": self._setup.schedule}
        self.journal.start(identity | procedure | self._record([]))

    def _record(self, stated: list[Stated]) -> dict[str, Any]:
        return {"evaluate": self._traits, "terms": self._terms, "stated": stated, "key": secrets.token_hex(4)}

    def _refuse_another_race(self, identity: Mapping[str, Any]) -> None:
        for name, value in identity.items():
            if self.journal.header.get(name) != value:
                remedy = "Give the same ones, in the same order, or name a new journal."
                if name.endswith("_sha256"):
                    remedy += " If they change as they are used, give names for evaluate to look up."
                what = name.removesuffix("_sha256")
                raise InputError(f"The journal {self.journal.path} is from a race with other {what}. {remedy}")

    def _allow_for_changes(self, identity: dict[str, Any], keep_calls: str | None) -> list[str]:
        header = self.journal.header
        edited = [
            path for path, trait in header["evaluate"].items() if trait and self._traits.get(path, trait) != trait
        ]
        other_terms = [name for name in self._terms if _differs(name, header["terms"][name], self._terms[name])]
        if not edited and not other_terms:
            return []
        # Another budget only changes which calls are made. The other terms could be fitted to the results.
        in_doubt = [name for name in other_terms if name not in ("budget", "candidate_costs")]
        if not self._paid:
            self._go_on_without_results(identity, was_edited=bool(edited))
        elif keep_calls == header["key"] or not (edited or in_doubt):
            self._go_on(was_edited=bool(edited), has_other_terms=bool(other_terms))
        elif edited and any(map(self._is_unusable, self.journal.entries.values())):
            return [self._set_aside(identity)]
        else:
            raise InputError(self._refusal(edited, in_doubt))
        return []

    @property
    def _paid(self) -> int:
        entries = self.journal.entries.values()
        return sum(isinstance(entry.result, float) and not self._is_unusable(entry) for entry in entries)

    def _is_unusable(self, entry: Entry) -> bool:
        low, high = self._terms["value_range"]
        return entry.result == "unusable" or (isinstance(entry.result, float) and not low <= entry.result <= high)

    def _go_on_without_results(self, identity: dict[str, Any], *, was_edited: bool) -> None:
        """There is nothing to lose. Gaps stand only for the `evaluate` that returned them."""
        if was_edited:
            self._start(identity)
        else:
            self.journal.amend({"terms": self._terms})

    def _go_on(self, *, was_edited: bool, has_other_terms: bool) -> None:
        stated = set(self.stated)
        if was_edited:
            stated.add("harmless edit")
        if has_other_terms:
            stated.add("other terms")
        changing = {path: None for path, trait in self.journal.header["evaluate"].items() if trait is None}
        self.journal.amend(self._record(sorted(stated)) | {"evaluate": self._traits | changing})

    def _set_aside(self, identity: dict[str, Any]) -> str:
        """The race asked for `evaluate` to be mended, so it runs. But the mending may have changed any result."""
        key = self.journal.header["key"]
        copy = f"{os.fspath(self.journal.path)}.{key}"
        warning = (
            f"evaluate was mended, so the {counted(self._paid, 'result')} from before are not used. They are in "
            f"{copy}. If the mending changes none of them, race with journal={copy!r}, keep_calls={key!r}."
        )
        self.journal.copy_to(copy)
        self._start(identity)
        return warning

    def _refusal(self, edited: list[str], other_terms: list[str]) -> str:
        changed = [*other_terms, *edited]
        named = ", ".join(changed[:_MOST_NAMED])
        if len(changed) > _MOST_NAMED:
            named += f" and {len(changed) - _MOST_NAMED} more"
        condition = "evaluate would still give the same results"
        if other_terms:
            condition += ", and they played no part in the change"
        return (
            f"The journal {self.journal.path} holds {counted(self._paid, 'result')} from before a change to {named}. "
            f"If {condition}, keep them with keep_calls={self.journal.header['key']!r}, and the claim will say so. "
            "Otherwise name a new journal."
        )


def _differs(name: str, recorded: Any, given: Any) -> bool:
    if name == "value_range":  # A wider one only weakens the claim.
        return bool(given[0] > recorded[0] or given[1] < recorded[1])
    return bool(given != recorded)


def _terms_of(setup: Setup) -> dict[str, Any]:
    """The options that make one race of the same calls another, as they are read back from JSON."""
    return {
        "higher_is_better": setup.values["higher_is_better"],
        "value_range": list(Metric(**setup.values).value_range),
        "prior": None if setup.log_prior is None else [f"{log_mass:.9g}" for log_mass in setup.log_prior],
        "baseline": setup.baseline,
        "budget": setup.budget,
        "candidate_costs": None if setup.prices is None else list(map(float, setup.prices)),
    }
