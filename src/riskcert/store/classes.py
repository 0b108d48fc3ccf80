"""riskcert's own classes in model files and pickles: the one place to change when one moves or gets other attributes.

A model file names a class by its key here, and can make no other class of riskcert's. A pickle names it by its module.
"""

from typing import Any, NamedTuple

from riskcert.store import upgrades
from riskcert.store.upgrades import State, Upgrade, adding, adding_if_fitted, class_at


class StoredClass(NamedTuple):
    """A class whose objects users have stored.

    Attributes
    ----------
    place : where it is today.
    earlier_places : where the pickles of earlier releases look for it.
    upgrades : oldest first. Only ever append: a model file records how many its object has had, as its revision.
    in_model_files : whether a model file may hold it. Otherwise it is listed only for pickles.
    """

    place: str
    earlier_places: tuple[str, ...] = ()
    upgrades: tuple[Upgrade, ...] = ()
    in_model_files: bool = True


def _only_pickled(place: str, *earlier_places: str, upgrades: tuple[Upgrade, ...] = ()) -> StoredClass:
    return StoredClass(place, earlier_places, upgrades, in_model_files=False)


_GAPS_OF_FIRST_RELEASE = ("?", "N/A", "n/a", "NA", "<NA>", "NaN", "nan", "NULL", "null", "#N/A")
_OF_EVERY_ESTIMATOR = (adding(real_repeats=False), adding_if_fitted(_known_rows=None))

# Keys are in users' files: never change or remove one.
CLASSES = {
    "Candidates": StoredClass("riskcert.report.content.Candidates"),
    "CertifiedForestClassifier": StoredClass(
        "riskcert.estimators.voting.forest.CertifiedForestClassifier",
        earlier_places=("riskcert.estimators.forest.CertifiedForestClassifier",),
        upgrades=_OF_EVERY_ESTIMATOR,
    ),
    "CertifiedModels": StoredClass(
        "riskcert.estimators.fitted.CertifiedModels",
        upgrades=(
            adding(improvement=None, _facts=(), _margin=(), _record=None, _columns=None, _known_rows=None),
            upgrades.complete_recorded_options,
            adding(_diagnostics=None),
        ),
    ),
    "CertifiedSearch": StoredClass(
        "riskcert.estimators.search.estimator.CertifiedSearch",
        earlier_places=("riskcert.estimators.search.CertifiedSearch",),
        upgrades=(
            *_OF_EVERY_ESTIMATOR,
            adding(rank_by=None, min_precision=None, max_false_positive_rate=None, limit_each_slice=False),
            adding(return_train_score=False, validation_fraction=0.1, pre_dispatch="2*n_jobs"),
            adding_if_fitted(_facts=()),
            upgrades.complete_search_options,
            adding(response_method="predict", tune_threshold=False),
            adding_if_fitted(_diagnostics=None),
            upgrades.add_race_to_search,
        ),
    ),
    "CertifiedVotingClassifier": StoredClass(
        "riskcert.estimators.voting.estimator.CertifiedVotingClassifier",
        earlier_places=("riskcert.estimators.voting.CertifiedVotingClassifier",),
        upgrades=_OF_EVERY_ESTIMATOR,
    ),
    "Encoding": StoredClass(
        "riskcert.autofit.encoding.Encoding",
        earlier_places=("riskcert.fitting.encoding.Encoding", "riskcert.tabular.encoding.Encoding"),
        upgrades=(adding(ranges=None),),
    ),
    "Feature": StoredClass(
        "riskcert.autofit.encoding.Feature",
        earlier_places=("riskcert.fitting.encoding.Feature", "riskcert.tabular.encoding.Feature"),
    ),
    "GibbsLinearClassifier": StoredClass(
        "riskcert.estimators.linear.classifier.GibbsLinearClassifier",
        earlier_places=("riskcert.estimators.linear.GibbsLinearClassifier",),
        upgrades=(*_OF_EVERY_ESTIMATOR, upgrades.keep_mass_of_single_model),
    ),
    "GibbsPolynomialRegressor": StoredClass(
        "riskcert.estimators.linear.polynomial.GibbsPolynomialRegressor",
        earlier_places=("riskcert.estimators.polynomial.GibbsPolynomialRegressor",),
        upgrades=(*_OF_EVERY_ESTIMATOR, upgrades.keep_mass_of_single_model),
    ),
    "GibbsTreeClassifier": StoredClass(
        "riskcert.estimators.trees.estimator.GibbsTreeClassifier",
        earlier_places=("riskcert.estimators.tree.GibbsTreeClassifier",),
        upgrades=_OF_EVERY_ESTIMATOR,
    ),
    "LeastCostDecision": StoredClass("riskcert.estimators.decisions.LeastCostDecision"),
    "TableModel": StoredClass(
        "riskcert.autofit.table_model.TableModel",
        earlier_places=("riskcert.fitting.table_model.TableModel", "riskcert.tabular.table_model.TableModel"),
        upgrades=(
            adding(thousands=True, gaps=_GAPS_OF_FIRST_RELEASE, time=None, by=()),
            adding(time_seed=None, _known_rows=None, _trained_groups=None),
            adding(_facts=(), _diagnostics=None),
        ),
    ),
    "Target": StoredClass(
        "riskcert.autofit.target.Target",
        earlier_places=("riskcert.fitting.target.Target", "riskcert.tabular.target.Target"),
    ),
    "ThresholdDecision": StoredClass("riskcert.estimators.decisions.ThresholdDecision"),
    "Calibration": StoredClass("riskcert.report.diagnostics.Calibration"),
    "CertifyingRows": StoredClass("riskcert.report.diagnostics.CertifyingRows"),
    "Confusion": StoredClass("riskcert.report.diagnostics.Confusion"),
    "Diagnostics": StoredClass("riskcert.report.diagnostics.Diagnostics"),
    "Residuals": StoredClass("riskcert.report.diagnostics.Residuals"),
    "Tradeoff": StoredClass("riskcert.report.diagnostics.Tradeoff"),
    "Check": _only_pickled("riskcert.autofit.monitoring.Check", "riskcert.tabular.monitoring.Check"),
    "CheckedClaim": _only_pickled(
        "riskcert.autofit.monitoring.CheckedClaim", "riskcert.tabular.monitoring.CheckedClaim"
    ),
    "Choice": _only_pickled(
        "riskcert.selection.result.Choice",
        "riskcert.selection.choice.Choice",
        "riskcert.selection.predictions.ChoiceByScore",
        upgrades=(
            upgrades.list_unmet_target,
            upgrades.show_figures_by_score,
            adding(_certifying_rows=None),
            upgrades.show_figures_of_totals,
        ),
    ),
    "Comparison": _only_pickled(
        "riskcert.comparison.result.Comparison",
        "riskcert.selection.verdict.Comparison",
        upgrades=(adding(_like="these"),),
    ),
    "ComparisonPlan": _only_pickled(
        "riskcert.planning.result.ComparisonPlan", "riskcert.selection.planning.ComparisonPlan"
    ),
    "Gain": _only_pickled("riskcert.comparison.result.Gain", "riskcert.selection.verdict.Gain"),
    "ParticlePosterior": _only_pickled(
        "riskcert.continuous.posterior.ParticlePosterior",
        upgrades=(upgrades.split_particle_certifier, upgrades.rebuild_sampler_run),
    ),
    "Plan": _only_pickled("riskcert.planning.result.Plan", "riskcert.selection.planning.Plan"),
    "PlanRow": _only_pickled("riskcert.planning.result.PlanRow", "riskcert.selection.planning.PlanRow"),
    "Prior": _only_pickled("riskcert.priors.Prior", upgrades=(upgrades.remember_pilot_without_examples,)),
    "RaceChoice": _only_pickled(
        "riskcert.racing.result.RaceChoice",
        "riskcert.selection.racing.result.RaceChoice",
        upgrades=(adding(retries=0, reused=0),),
    ),
    "Ranking": _only_pickled("riskcert.ranking.result.Ranking"),
    "Scale": _only_pickled("riskcert.certificate.scale.Scale", "riskcert.certificate.record.Scale"),
    "Vote": _only_pickled("riskcert.votes.table.Vote", "riskcert.averaging.table.Vote"),
}
# Private classes that pickles name and that exist no more. Each opens as a bag of attributes, for an upgrade to read.
RETIRED = (
    "riskcert.certificate.derivation.Budget",
    "riskcert.certificate.derivation.Share",
    "riskcert.continuous.picks.Certifier",
    "riskcert.continuous.posterior.Run",
    "riskcert.samples.summary.Summary",
    "riskcert.selection.field.Field",
)


def key_of(part: Any) -> str | None:
    """The key under which a model file holds this object, if it may."""
    place = _place_of(type(part))
    for key, stored in CLASSES.items():
        if stored.place == place and stored.in_model_files:
            return key
    return None


def revision_of(key: str) -> int:
    return len(CLASSES[key].upgrades)


def restored(key: str, revision: int, state: State) -> Any:
    """An object from a model file, brought up to date. Its constructor is not called."""
    stored = CLASSES.get(key)
    if stored is None or not stored.in_model_files or not 0 <= revision <= revision_of(key):
        raise ValueError(f"its {key} is from a later riskcert")
    for upgrade in stored.upgrades[revision:]:
        state = upgrade(state)
    part = object.__new__(class_at(stored.place))
    vars(part).update(state)
    return part


def set_upgraded_state(part: Any, state: State) -> None:
    """The `__setstate__` of a class that has upgrades. A user's subclass gets those of the class that it extends."""
    places = {_place_of(kind) for kind in type(part).__mro__}
    for stored in CLASSES.values():
        if stored.place in places:
            for upgrade in stored.upgrades:
                state = upgrade(state)
    vars(part).update(state)


def _place_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"
