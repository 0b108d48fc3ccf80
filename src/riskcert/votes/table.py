"""A certified vote from a table of predictions."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from riskcert import priors
from riskcert.certificate import Call, Certificate, Finding, wording
from riskcert.certificate.facts import Payment
from riskcert.checks import Floats
from riskcert.data.alignment import refuse_other_order
from riskcert.data.entries import named, positions
from riskcert.data.groups import label_codes
from riskcert.data.seeds import RandomState, sampling_generator
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.priors.listed import ListedPrior
from riskcert.report import Candidates, Content, Result
from riskcert.tables.frames import named_columns
from riskcert.votes.ballots import Ballots, Codes, drawn, plurality
from riskcert.votes.inequalities import VoteBound, looser_note, share_out
from riskcert.votes.weights import best_weights, informed_prior


@dataclass(frozen=True, eq=False, repr=False)
class Vote(Result):
    """A weighted plurality vote and its guarantee, as `certify_vote` returns it.

    Attributes
    ----------
    names : the voters' column names, or positions.
    weights : their weights, which sum to 1.
    losses : their observed error rates.
    certificate : covers `predict`.
    gibbs_certificate : covers `sample_predict`. The two hold together.
    """

    names: tuple[Any, ...]
    weights: Floats
    losses: Floats
    certificate: Certificate
    gibbs_certificate: Certificate

    def predict(self, predictions: Any) -> NDArray[Any]:
        """The vote on new rows, from a table like the first. Among labels of equal weight, the first in order wins.

        A frame or mapping needs only the columns of the voters that have weight.
        """
        votes, labels, weights = self._read(predictions)
        return labels[plurality(votes, weights)]

    def sample_predict(self, predictions: Any, random_state: RandomState = None) -> NDArray[Any]:
        """Each new row's label by its own fresh draw of a voter."""
        votes, labels, weights = self._read(predictions)
        return labels[drawn(votes, weights, sampling_generator(random_state))]

    def _read(self, predictions: Any) -> tuple[Codes, NDArray[Any], Floats]:
        columns = _columns_by_name(predictions)
        if isinstance(predictions, np.ndarray | list | tuple):
            if len(columns) != len(self.names):
                raise InputError(f"predictions has {len(columns)} columns. Give one for each of {len(self.names)}.")
            columns = dict(zip(self.names, columns.values(), strict=True))
        names = [name for name, weight in zip(self.names, self.weights, strict=True) if weight > 0]
        absent = [name for name in names if name not in columns]
        if absent:
            raise InputError(f"predictions lacks the voters {absent}. Give a column for each voter that has weight.")
        votes, labels = _encoded([columns[name] for name in names], [f"Column {name!r}" for name in names])
        return votes, labels, self.weights[self.weights > 0]

    def _certificates(self) -> tuple[Certificate, ...]:
        return self.certificate, self.gibbs_certificate

    def _content(self, *, detailed: bool) -> Content:
        voters = Candidates(self.names, self.losses, weights=self.weights)
        notes = looser_note(self._certificates())
        if self.losses.min() == 0:
            name = self.names[self.losses.argmin()]
            notes += (f"Voter {name!r} made no error. If that column holds the true labels, drop it and run again.",)
        return Content("Certified vote", self._certificates(), notes, candidates=voters)


def certify_vote(
    predictions: Any,
    y: Any,
    *,
    inequality: str = "auto",
    prior: Any = None,
    prior_fraction: float = 0.0,
    groups: Any = None,
    confidence_level: float = 0.95,
    random_state: RandomState = None,
) -> Vote:
    """Weigh models that were not trained on these examples, and certify the error rate of their vote.

    Parameters
    ----------
    predictions : an array, frame or mapping of predicted labels, text or whole numbers: a row for each example and a
        column for each voter.
    y : the true labels, or the name of the column that holds them.
    inequality : "auto", "occam", "combined", "first_order", "tandem", "c_bound" or "cctnd". The bound, for which the
        weights are optimised. "auto" is "occam", which scores the vote itself and is usually far the tightest. Choose
        before seeing any result.
    prior : a weight for each voter, in column order, by name or from `riskcert.priors`, stated without looking at these
        examples. The weights are scaled to add up to 1, and are equal by default.
    prior_fraction : the share of the rows, or groups, that learns the prior and so does not certify. About 0.3 pays
        when there are thousands of rows and many voters of unequal quality.
    groups : each row's group, or the name of the column that holds it. The guarantee is then per group.
    confidence_level : the probability with which both certificates hold together.
    random_state : seeds the split, if `prior_fraction` is above 0. The seed that was used is recorded in the
        certificates.
    """
    call = Call(confidence_level)
    inequality = share_out(call, inequality, common_rows=True)
    voters = _score_voters(predictions, y, groups, inequality, prior, prior_fraction, random_state)
    weights = best_weights(voters.bound, call)
    weights.flags.writeable = False
    certificate, gibbs_certificate = map(call.issue, voters.findings(weights))
    return Vote(voters.names, weights, voters.bound.ballots.losses, certificate, gibbs_certificate)


def replay_vote(certificate: Certificate, predictions: Any, y: Any, groups: Any = None) -> Certificate:
    """A certificate of `certify_vote`, made again from the data with the weights and options that it records.

    The split, the learnt prior, the losses and the price of the weights are all recomputed. `riskcert.verify` compares
    the result with the original.

    Parameters
    ----------
    certificate : either certificate of a `Vote`.
    predictions, y, groups : what `certify_vote` got.
    """
    evidence, split = certificate.evidence, certificate.evidence["split"]
    if (groups is not None) != split["grouped"]:
        raise InputError(f"The vote was certified {'with' if split['grouped'] else 'without'} groups. Give the same.")
    call = Call.of([certificate])
    inequality = share_out(call, evidence["inequality"], common_rows=True)
    options = evidence["stated_prior"], split["prior_fraction"], split["seed"]
    voters = _score_voters(predictions, y, groups, inequality, *options)
    weights = np.array(evidence["weights"], dtype=np.float64)
    n_voters = len(voters.names)
    if weights.shape != (n_voters,) or not (weights >= 0).all() or not abs(weights.sum() - 1) < 1e-9:
        raise InputError(f"The recorded weights are not shares of one vote among these {n_voters:,} voters.")
    of_vote, of_drawn_voter = voters.findings(weights)
    finding = of_vote if certificate.covers == "vote" else of_drawn_voter
    limits = [replace(limit, rule=limit.rule or certificate.steps[0].rule) for limit in finding.limits]
    return call.issue(replace(finding, limits=limits))


@dataclass(frozen=True, eq=False)
class _ScoredVoters:
    """All that the certificates of a vote need, but for its weights."""

    names: tuple[Any, ...]
    bound: VoteBound
    payment: Payment
    assumptions: tuple[str, ...]
    evidence: dict[str, Any]

    def findings(self, weights: Floats) -> list[Finding]:
        return self.bound.findings(weights, "the weighted vote", self.payment, self.assumptions, **self.evidence)


def _score_voters(
    predictions: Any, y: Any, groups: Any, inequality: str, prior: Any, prior_fraction: float, random_state: RandomState
) -> _ScoredVoters:
    """Read the table, settle the prior on the prior rows, and count the voters' errors on the others."""
    names, codes, groups = _read_table(predictions, y, groups)
    n_rows = codes.shape[1]
    listed = ListedPrior(prior, names)
    errors = (codes[1:] != codes[0]).sum(axis=1)
    listed.refuse_reused_pilot(n_rows, errors)
    stated = _prior_weights(prior, listed.log_mass(), names)

    # Without prior rows the seed decides nothing, and a fixed one lets equal tables give equal certificates.
    seed = random_state if prior_fraction else 0
    split = Split.draw(n_rows, prior_fraction=prior_fraction, groups=groups, random_state=seed)
    masses = stated / stated.sum()
    payment: Payment = "equal prior" if prior is None else "stated prior"
    if len(split.prior_rows):
        masses = informed_prior(_ballots(codes, split.prior_rows, split), masses)
        payment = "learnt prior"

    bound = VoteBound(inequality, _ballots(codes, split.certifying_rows, split), masses, committees=True)
    assumptions = (*split.assumptions, *_assumptions_about_voters(len(names), prior, listed))
    evidence = {
        "split": split.evidence,
        "voters": [str(name) for name in names],
        "stated_prior": None if prior is None else stated,
        "prior": masses,
        "labels_sha256": hashlib.sha256(codes.astype("<i8").tobytes()).hexdigest(),
    }
    return _ScoredVoters(names, bound, payment, assumptions, evidence)


def _assumptions_about_voters(n_voters: int, prior: Any, listed: ListedPrior) -> list[str]:
    chosen = "voters" if prior is None else "voters and their prior weights"
    fixed_first = f"The {n_voters:,} {chosen} were chosen without looking at these examples."
    assumptions = [wording.UNTUNED_CANDIDATES, fixed_first]
    if listed.stated and listed.stated.pilot:
        assumptions.append(wording.SEPARATE_PILOT)
    return assumptions


def _read_table(predictions: Any, y: Any, groups: Any) -> tuple[tuple[Any, ...], Codes, Any]:
    """The voters' names; the codes of the true labels, and below them each voter's; and each row's group."""
    refuse_other_order(predictions, y, groups=groups)
    columns = _columns_by_name(predictions)
    y = _taken(columns, y, "y")
    groups = _taken(columns, groups, "groups")
    if not columns:
        raise InputError("predictions has no voters. Give a column of predicted labels for each.")
    names = tuple(columns)
    codes, _ = _encoded([y, *columns.values()], ["y", *(f"Column {name!r}" for name in names)])
    _refuse_ids(codes, names)
    return names, codes, groups


def _columns_by_name(predictions: Any) -> dict[Any, Any]:
    """An array's columns are named by their positions."""
    if isinstance(predictions, Mapping):
        return dict(predictions)
    if not hasattr(predictions, "columns"):
        # Lists become objects, since NumPy would turn a number or a gap among text into text.
        predictions = predictions if isinstance(predictions, np.ndarray) else np.asarray(predictions, dtype=object)
        if predictions.ndim != 2:
            raise InputError(
                "predictions must be a table with a row for each example and a column for each voter, in rows of equal "
                f"length; got shape {predictions.shape}."
            )
    names, columns = named_columns(predictions)
    if len(set(names)) < len(names):
        raise InputError(f"predictions needs distinct column names, but has {list(names)[:40]}. Rename them.")
    return dict(zip(names, columns, strict=True))


def _encoded(columns: Sequence[Any], places: Sequence[str]) -> tuple[Codes, NDArray[Any]]:
    """Each column's labels as positions among all the sorted labels, and those. `places` name the columns in errors.

    Certificates record a hash of these positions, so the order of the labels must never change.
    """
    n_rows = np.asarray(columns[0], dtype=object).size
    if not n_rows:
        raise InputError(f"{places[0]} must hold one label for each row, and at least one.")
    coded = [label_codes(column, n_rows, place) for column, place in zip(columns, places, strict=True)]
    first_label = coded[0][1][0]
    for (codes, distinct), place in zip(coded, places, strict=True):
        _check_labels(codes, distinct, place, first_label)

    found = [np.array(distinct, dtype=object if isinstance(first_label, str) else None) for _, distinct in coded]
    labels = np.unique(np.concatenate(found))
    if labels.dtype.kind == "f" and np.abs(labels).max() >= 2**53:
        raise InputError(
            f"Labels as large as {np.abs(labels).max():.0f} cannot be told apart as floats. Give them all as text."
        )
    code_type = np.int16 if len(labels) < 2**15 else np.intp
    positions_of_found = [np.searchsorted(labels, each).astype(code_type) for each in found]
    return np.stack([each[codes] for each, (codes, _) in zip(positions_of_found, coded, strict=True)]), labels


def _check_labels(codes: Codes, distinct: list[Any], place: str, first_label: Any) -> None:
    """A column's labels must all be text, or all whole numbers, as the table's first label is."""
    for code, label in enumerate(distinct):
        is_text = isinstance(label, str)
        is_whole = isinstance(label, Real | np.bool_) and float(label).is_integer()
        if not (is_text or is_whole):
            rule = "Labels are text or whole numbers, not probabilities."
        elif is_text != isinstance(first_label, str):
            rule = f"The first label is {first_label!r}. Text never equals a number: use one kind, and drop any ids."
        else:
            continue
        raise InputError(f"{place} has {label!r} in row {np.argmax(codes == code)}. {rule}")


def _ballots(codes: Codes, rows: Codes, split: Split) -> Ballots:
    rows = np.sort(rows)
    groups = None if split.group_codes is None else split.group_codes[rows]
    return Ballots(codes[1:].take(rows, axis=1), codes[0, rows], groups)


def _taken(columns: dict[Any, Any], given: Any, role: str) -> Any:
    """`given` itself, or the column that it names, which is then no voter."""
    if not isinstance(given, str):
        name = getattr(given, "name", None)
        if isinstance(name, str) and name in columns:
            raise InputError(
                f"{role} is a series named {name!r}, and so is a column of predictions, which would get a vote. "
                f"Pass {role}={name!r}, or drop that column; if it is a voter, rename it."
            )
        return given
    if given not in columns:
        raise InputError(f"{role} names the column {given!r}, but predictions has only {list(columns)[:40]}.")
    return columns.pop(given)


def _refuse_ids(codes: Codes, names: tuple[Any, ...]) -> None:
    n_rows = codes.shape[1]
    distinct = [np.count_nonzero(np.bincount(column)) for column in codes]
    if n_rows > 10 * distinct[0] and n_rows in distinct:
        raise InputError(
            f"Column {names[distinct.index(n_rows) - 1]!r} has a different value in each of the {n_rows:,} rows, but y "
            f"has only {distinct[0]} labels, so it holds ids and not predictions. Drop it."
        )


def _prior_weights(prior: Any, log_mass: Floats, names: tuple[Any, ...]) -> Floats:
    """Plain weights exactly as given: by way of their logs they would change in the last digit, which decides ties."""
    if prior is None or isinstance(prior, priors.Prior):
        return np.ones(len(names)) if prior is None else softmax(log_mass)
    given, weights = named(prior)
    return np.array(weights, dtype=np.float64)[positions(given, len(weights), names, "The prior")]
