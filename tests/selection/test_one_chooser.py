"""`select` on the models' outputs and `certify` on the models ask one chooser, for every score and every option."""

import pickle
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import riskcert as rc
from harness import check_contract
from riskcert.scores import Mean
from riskcert.scores.score import NAMED

N, NAMES = 480, ["a", "b", "c"]
RNG = np.random.default_rng(0)
LABEL = (RNG.random(N) < 0.4).astype(int)
AMOUNT = RNG.normal(size=N)
CHANCES = expit(RNG.normal(np.outer(2 * LABEL - 1, [0.5, 1.6, 1.3])))
ESTIMATES = AMOUNT[:, None] + RNG.normal(size=(N, 3)) * [1.0, 0.4, 0.5]
TEAM = np.arange(N) // 3
TOPIC = np.array(["x", "y"])[TEAM % 2]
SCORES = [name for name, kind in NAMED.items() if kind.__module__.startswith("riskcert.")]
THRESHOLDS = {"max_miss_rate": 0.3, "max_false_positive_rate": 0.3, "min_precision": 0.6}
SHARED = {
    "nothing": {},
    "prior": {"prior": [0.2, 0.5, 0.3]},
    "no mass": {"prior": [0.0, 0.5, 0.5]},
    "tried": {"candidates_tried": 7},
    "confidence": {"confidence_level": 0.8},
    "baseline": {"baseline": "a"},
    "baseline picked": {"baseline": "b", "prior": [0.2, 0.5, 0.3]},
    "by": {"by": True},
    "groups": {"groups": True},
    "groups by baseline": {"groups": True, "by": True, "baseline": "a"},
    "per_class by": {"per_class": True, "by": True, "positive_class": 1},
    "other class": {"positive_class": 0},
    **{option: {option: value} for option, value in THRESHOLDS.items()},
    **{f"{option} baseline": {option: value, "baseline": "c"} for option, value in THRESHOLDS.items()},
    **{
        f"{option} slices": {option: value, "by": True, "limit_each_slice": True}
        for option, value in THRESHOLDS.items()
    },
    "threshold groups by": {"max_miss_rate": 0.4, "groups": True, "by": True},
}


def applies(scoring, options):
    kind, has_threshold = NAMED[scoring], bool(options.keys() & THRESHOLDS)
    if kind.of_numbers:
        return not (has_threshold or options.keys() & {"per_class", "positive_class"})
    if kind.needs != "predictions" and (has_threshold or "per_class" in options):
        return False
    needed = {ability for option, ability in (("baseline", "gap"), ("groups", "groups")) if option in options}
    return needed <= kind.abilities


def world(scoring, options):
    """The true values, what the models get, and the columns that hold their outputs."""
    if NAMED[scoring].of_numbers:
        return AMOUNT, ESTIMATES, ESTIMATES
    if NAMED[scoring].needs == "predictions" and not options.keys() & THRESHOLDS:
        return LABEL, CHANCES, (CHANCES > 0.5).astype(int)
    return LABEL, CHANCES, CHANCES if options.get("positive_class", 1) else 1 - CHANCES


def model(column, scoring):
    if NAMED[scoring].of_numbers:
        return SimpleNamespace(predict=lambda X: X[:, column])
    return SimpleNamespace(
        classes_=np.array([0, 1]),
        predict=lambda X: (X[:, column] > 0.5).astype(int),
        predict_proba=lambda X: np.column_stack([1 - X[:, column], X[:, column]]),
    )


def certified(scoring, options, names=NAMES):
    y, X, _ = world(scoring, options)
    labels = {key: values for key, values in (("by", TOPIC), ("groups", TEAM)) if key in options}
    models = {name: model(NAMES.index(name), scoring) for name in names}
    return rc.certify(models, X, y, **scored(scoring) | options | labels)


def scored(scoring):
    is_clipped = NAMED[scoring].of_numbers or scoring == "neg_log_loss"
    return {"scoring": scoring, "error_scale": 2.0} if is_clipped else {"scoring": scoring}


def table_of(scoring, options, names=NAMES):
    y, _, outputs = world(scoring, options)
    frame = pl.DataFrame({"label": y, **{name: outputs[:, NAMES.index(name)] for name in names}})
    reading = {}
    if options.keys() & {"by", "macro"}:
        frame, reading["by"] = frame.with_columns(topic=TOPIC), "topic"
    if "groups" in options:
        frame, reading["groups"] = frame.with_columns(team=TEAM), "team"
    return rc.read(frame, higher_is_better=True, label_column="label", numeric_predictions=True, **reading)


def selected(scoring, options, names=NAMES):
    given = {key: value for key, value in options.items() if key not in ("by", "groups")}
    table = table_of(scoring, options, names)
    return rc.select(table, **scored(scoring) | given), table


def figures(certificates):
    """Each claim by its place in the call. The two name their slices differently, but list them in one order."""
    ordered = sorted(certificates, key=lambda each: each.facts.role)
    claims = [(each.facts.role, each.covers, each.n_examples) for each in ordered]
    return claims, [each.bound for each in ordered]


def assert_the_same(choice, result):
    assert (choice.best, choice.threshold) == (result.best, result.threshold)
    (claims, bounds), (expected_claims, expected_bounds) = figures(choice.certificates), figures(result.certificates)
    assert claims == expected_claims
    assert bounds == pytest.approx(expected_bounds, abs=1e-9)
    assert choice.posterior == pytest.approx(result.posterior)


@pytest.mark.parametrize(
    ("scoring", "name"), [(scoring, name) for scoring in SCORES for name in SHARED if applies(scoring, SHARED[name])]
)
def test_select_and_certify_agree_and_verify(scoring, name):
    options = SHARED[name]
    (choice, table), result = selected(scoring, options), certified(scoring, options)
    assert_the_same(choice, result)
    assert rc.verify(choice, data=table).recomputed
    y, X, _ = world(scoring, options)
    assert rc.verify(result, data=(X, y), groups=TEAM if "groups" in options else None).recomputed
    assert choice.best in str(pickle.loads(pickle.dumps(choice)))
    assert len(choice.to_frame()) == len(result.to_frame()) == 3


@pytest.mark.parametrize("scoring", SCORES)
def test_they_agree_on_one_of_several_that_were_tried(scoring):
    options = {"candidates_tried": 5}
    assert_the_same(selected(scoring, options, ["b"])[0], certified(scoring, options, ["b"]))


def test_a_threshold_goes_with_an_inequality_that_takes_a_kl():
    choice, _ = selected("accuracy", {"max_miss_rate": 0.3, "inequality": "split-kl"})
    assert "having set the threshold" in " ".join(choice.summary().split())


def test_they_agree_on_further_scores():
    options = {"scoring": ["f1", "roc_auc", "neg_brier_score"], "max_miss_rate": 0.2}
    assert_the_same(selected("f1", options)[0], certified("f1", options))


@pytest.mark.parametrize(
    ("scoring", "name"),
    [
        ("recall", "groups by baseline"),
        ("balanced_accuracy", "min_precision baseline"),
        ("neg_root_mean_squared_error", "baseline"),
        ("neg_brier_score", "by"),
        ("neg_log_loss", "groups by baseline"),
        ("accuracy", "max_miss_rate slices"),
        ("recall", "max_miss_rate"),
        ("precision", "min_precision"),
    ],
)
def test_the_claims_keep_the_contract(scoring, name):
    check_contract(*selected(scoring, SHARED[name])[0].certificates)
    check_contract(*certified(scoring, SHARED[name]).certificates)


# The columns of the manual's table, and the options that each stands for.
COLUMNS = [
    [{"groups": True}],
    [{"baseline": "a"}, {"baseline": "a", "tolerance": 0.1}],
    [{"could_be_best": True}],
    [{"anytime": True}, {"inequality": "kl"}, {"inequality": "empirical-bernstein"}],
    [{"macro": "topic"}, *({"method": method, "by": True} for method in ("gibbs", "slab", "draw"))],
    [{"max_miss_rate": 0.3}, {"max_false_positive_rate": 0.3, "by": True}],
]


def manual():
    """For each score, the table's answer in each column."""
    text = (Path(__file__).parents[2] / "docs" / "scores.md").read_text()
    rows = re.findall(r"^\| (`.*`) ((?:\| (?:yes|no) )+)\|$", text, re.MULTILINE)
    return {name: re.findall("yes|no", cells) for names, cells in rows for name in re.findall("`(.*?)`", names)}


@pytest.mark.parametrize("scoring", SCORES)
def test_the_manual_says_which_pairs_are_refused(scoring):
    for answer, column in zip(manual()[scoring], COLUMNS, strict=True):
        for options in column:
            if answer == "no":
                with pytest.raises(
                    rc.InputError, match="cannot (go|be certified) with|does not change|are for classifiers"
                ):
                    selected(scoring, options)
                continue
            choice, table = selected(scoring, options)
            assert rc.verify(choice, data=table).recomputed, options
            assert "confidence" in choice.summary()


@pytest.mark.parametrize(
    ("scoring", "options"), [*((scoring, {}) for scoring in SCORES), ("f1", {"max_miss_rate": 0.3})], ids=str
)
def test_every_score_goes_with_limits_and_costs(scoring, options):
    toxic = {"a": np.zeros(N), "b": np.ones(N), "c": np.zeros(N)}
    limited = options | {"require": "toxic<=0.1", "metrics": {"toxic": toxic}}
    choice, table = selected(scoring, limited)
    assert choice.best == "c"
    assert rc.verify(choice, data=table, metrics={"toxic": toxic}).recomputed
    assert selected(scoring, limited | {"candidate_costs": [1, 0, 2]})[0].best == "a"
    target = {"target_guarantee": choice.certificate.guarantee, "candidate_costs": [0, 2, 1]}
    assert selected(scoring, options | target)[0].best == "c"


def test_the_baseline_s_gaps_count_as_its_best_under_any_score():
    def gain(fill):
        old = pl.Series((CHANCES[:, 0] > 0.5) * 1.0).scatter(range(100), fill)
        frame = pl.DataFrame({"label": LABEL, "old": old, "new": (CHANCES[:, 1] > 0.5) * 1})
        table = rc.read(frame, higher_is_better=True, label_column="label", missing="worst")
        return [
            rc.select(table, scoring=scoring, baseline="old", pick="new").improvement.bound
            for scoring in ("recall", "balanced_accuracy")
        ]

    assert gain(None) == pytest.approx(gain(LABEL[:100]))


def test_a_score_cannot_take_another_s_name_or_give_losses_out_of_range():
    with pytest.raises(ValueError, match="belongs to F1"):
        type("Impostor", (Mean,), {"name": "f1"})

    class TooLarge(Mean):
        name, scale = "too_large", NAMED["accuracy"].scale

        def losses(self, truth, output):
            return 2.0 * (truth != output)

    try:
        with pytest.raises(rc.InputError, match="TooLarge.losses must give each row one loss from 0 to 1"):
            selected("too_large", {})
    finally:
        del NAMED["too_large"]
