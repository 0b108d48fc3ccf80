"""Functions from an older object's attributes to today's. `riskcert.store.classes` says which class gets which.

A pickle does not say which release made it, so it goes through all of its class's upgrades, and so does a copy. Each
must therefore leave today's attributes as they are, and return a new dict without changing the one that it gets.
"""

from collections.abc import Callable
from importlib import import_module
from types import SimpleNamespace
from typing import Any

State = dict[str, Any]
Upgrade = Callable[[State], State]


def class_at(place: str) -> Any:
    module, _, name = place.rpartition(".")
    return getattr(import_module(module), name)


def adding(**defaults: Any) -> Upgrade:
    """The upgrade that gives these attributes to an object that lacks them."""
    return lambda state: defaults | state


def adding_if_fitted(**defaults: Any) -> Upgrade:
    """As `adding`, for the attributes that an estimator's `fit` sets."""
    return lambda state: defaults | state if "certificates_" in state else state


def complete_search_options(state: State) -> State:
    if "_options" not in state:
        return state
    return state | {"_options": _complete_options(state["_options"])}


def add_race_to_search(state: State) -> State:
    """A search of 0.2.0 or earlier did not keep how its candidates did in the race."""
    if "_losses" not in state:
        return state
    return state | {"_losses": {"race": None} | state["_losses"]}


def complete_recorded_options(state: State) -> State:
    record = state["_record"]
    if record is None:
        return state
    return state | {"_record": record | {"options": _complete_options(record["options"])}}


def _complete_options(options: dict[str, Any]) -> dict[str, Any]:
    if "min_precision" in options:
        return {"cross_rates": True} | options
    # These are options of 0.1.0, which made fewer claims from them. Verifying must make the same ones again.
    absent = {"min_precision": None, "max_false_positive_rate": None, "limit_each_slice": False, "cross_rates": False}
    return absent | options


def keep_mass_of_single_model(state: State) -> State:
    """A linear or polynomial model of 0.1.0 holds its log prior mass only in its certificate."""
    # An unfitted model has no certificate. In the file of a user's subclass, it is at first only a stand-in.
    steps = getattr(state.get("certificate_"), "steps", None)
    if "_log_mass" in state or steps is None:
        return state
    inputs = steps[0].inputs
    log_mass = -inputs["kl"] if "kl" in inputs else inputs["log_prior"]
    return state | {"_log_mass": log_mass}


def list_unmet_target(state: State) -> State:
    """A target was all that a choice of 0.1.0 could fail to meet."""
    unmet = ["target"] if state.get("meets_target") is False else []
    return {"limits": {}, "unmet": unmet} | state


def show_figures_by_score(state: State) -> State:
    """A choice of 0.2.0 by a score such as F1 held its candidates' figures beside those of their accuracy."""
    kept = dict(state)
    if "_shown" in kept:
        kept["_candidates"] = kept.pop("_shown")
    return kept


def show_figures_of_totals(state: State) -> State:
    """A choice of 0.1.0 has no verdict, and holds its candidates in a retired class, with their totals."""
    candidates = state["_candidates"]
    if not isinstance(candidates, SimpleNamespace):
        return state
    totals = candidates.summary
    shown = class_at("riskcert.report.content.Candidates")(candidates.names, totals.sums / totals.n)
    return state | {"_candidates": shown, "_verdict": None}


def remember_pilot_without_examples(state: State) -> State:
    """A prior of 0.1.0 or 0.2.0 has its pilot's totals, and none of its examples."""
    totals = state.get("pilot")
    if totals is None or hasattr(totals, "examples"):
        return state
    pilot = class_at("riskcert.priors.pilot.Pilot")(totals.n, totals.sums, examples={})
    return state | {"pilot": pilot}


def split_particle_certifier(state: State) -> State:
    """A posterior of 0.1.0 holds both its cloud and the facts of its run in one object."""
    if "_certifier" not in state:
        return state
    kept = dict(state)
    certifier = kept.pop("_certifier")
    claim = certifier.claim
    cloud_bound = class_at("riskcert.continuous.picks.CloudBound")
    bound = cloud_bound(certifier.cloud, certifier.rule, claim.n_examples, certifier.share.delta)
    grouped = claim.population == "new groups like these"
    run = SimpleNamespace(assumptions=claim.assumptions, grouped=grouped, evidence=certifier.evidence)
    return kept | {"_bound": bound, "_run": run}


def rebuild_sampler_run(state: State) -> State:
    """A posterior of 0.2.0 holds a `Call` of that release, which cannot issue certificates in this one."""
    earlier = state.get("_run")
    if not isinstance(earlier, SimpleNamespace):
        return state
    certificates = state["gibbs_certificate"], state["certificate"]
    call = class_at("riskcert.certificate.Call").of(certificates)
    call.share(state["certificate"].steps[0].event, 1)
    run = class_at("riskcert.continuous.posterior.SamplerRun")(
        call=call,
        diagnostics=state["diagnostics"],
        assumptions=earlier.assumptions,
        grouped=earlier.grouped,
        evidence=earlier.evidence,
        loss=None,
        # All rows counted. Without the loss they cannot be scored again, so their number is not needed.
        copies=class_at("riskcert.data.copies.Copies").none(0),
    )
    return state | {"_run": run}
