"""Ratios and the AUC in groups and against a baseline, and macro F1: their values, payments and coverage."""

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score, precision_score

import riskcert as rc
from harness import assert_covers
from harness.coverage import worst_failure_probability
from riskcert.autofit.monitoring import _lowest_mean
from riskcert.certificate import Call
from riskcert.data.seeds import Seed
from riskcert.scores import Rows, Tally, Target, Terms
from riskcert.scores.score import NAMED

SCORES = ["precision", "f1", "balanced_accuracy", "f1_macro", "roc_auc"]
each_score = pytest.mark.parametrize("name", SCORES)


def score_of(name, n_classes=2):
    return NAMED[name](Target(np.arange(n_classes), 1))


def bound(score, *sides, confidence_level=0.7, price=0.0):
    """The limit for one side, or on the gap between two."""
    call = Call(confidence_level)
    for event, fraction in score.gap_events("the claim").items():
        call.share(event, fraction)
    terms = Terms(call, "the claim", price, Seed(0, hashed=True))
    derivation = score.limit(*sides, terms) if len(sides) == 1 else score.gap(*sides, terms)
    return 1.0 if derivation is None else derivation.bound(call)


def oracle(name, truth, output, weights, groups=None):
    """The loss by scikit-learn, or for the AUC by looking at every pair."""
    if name == "roc_auc":
        pairs = np.outer(weights * truth, weights * (1 - truth))
        if groups is not None:
            pairs *= groups[:, None] != groups
        return (pairs * (1 - np.sign(output[:, None] - output)) / 2).sum() / pairs.sum()
    function = {"precision": precision_score, "balanced_accuracy": balanced_accuracy_score}.get(name, f1_score)
    options = {"average": "macro"} if name == "f1_macro" else {}
    return 1 - function(truth, output, sample_weight=weights, **options)


class World:
    """Groups of 1 or 8 rows. The large ones have more positives and more errors. Two models score from 0 to 3."""

    SIZES, SHARES = np.array([1, 8]), np.array([0.6, 0.4])
    LABEL, NEW, OLD = np.indices((2, 4, 4)).reshape(3, -1)

    def __init__(self, positives, *, equal=False):
        chances = []
        for share, sharpness in ((positives / 2, 1.6), (positives * 1.75, 0.5)):
            # Given the label, the models' scores are independent.
            new = np.exp(-sharpness * np.abs(self.NEW - 3 * self.LABEL))
            old = np.exp(-0.7 * np.abs(self.OLD - 2 * self.LABEL))
            within = (new * old).reshape(2, -1)
            chances.append((within / within.sum(axis=1, keepdims=True) * [[1 - share], [share]]).ravel())
        self.chances, self.scores = np.array(chances), (self.NEW, self.NEW if equal else self.OLD)

    def outputs(self, name):
        return [each * 1.0 if name == "roc_auc" else (each >= 2) * 1 for each in self.scores]

    def losses(self, name):
        return [oracle(name, self.LABEL, each, self.SHARES @ self.chances) for each in self.outputs(name)]

    def sample(self, rng, name, n, *, grouped):
        """The rows of both models, sorted by the first one's score."""
        sorts = (rng.random(n) < self.SHARES[1]) * 1
        groups = np.repeat(np.arange(n), self.SIZES[sorts] if grouped else 1)
        # The rows of a group are alike, since they share most of their luck.
        luck = (rng.random(n)[groups] + 0.2 * rng.random(len(groups))) % 1
        kinds = (luck[:, None] > self.chances.cumsum(axis=1)[sorts[groups], :-1]).sum(axis=1)
        order = np.argsort(self.NEW[kinds], kind="stable")
        kinds, groups = kinds[order], groups[order] if grouped else None
        return [Rows(self.LABEL[kinds], each[kinds], groups) for each in self.outputs(name)]


def sample(name, *, grouped=True, n=150):
    return World(0.3).sample(np.random.default_rng(0), name, n, grouped=grouped)


def table_of(new, old, **reading):
    columns = {"label": new.truth, "new": new.output, "old": old.output}
    if new.groups is not None:
        columns["team"], reading["groups"] = new.groups, "team"
    return rc.read(columns, higher_is_better=True, label_column="label", numeric_predictions=True, **reading)


@each_score
def test_every_group_weighs_the_same_in_the_observed_figure_and_in_the_blame(name):
    rows, score = sample(name)[0], score_of(name)
    expected = oracle(name, rows.truth, rows.output, 1 / np.bincount(rows.groups)[rows.groups], rows.groups)
    assert score.observed(rows) == pytest.approx(expected)
    contributions = score.contributions(rows)
    assert contributions.shape == (150,)
    assert contributions.mean() == pytest.approx(expected)
    flawless = np.where(rows.groups == 7, rows.truth * 9 - 4 if name == "roc_auc" else rows.truth, rows.output)
    assert score.blame(Rows(rows.truth, flawless, rows.groups))[7] == 0


@each_score
@pytest.mark.parametrize(("positives", "n"), [(0.3, 90), (0.02, 900)])
def test_a_limit_in_groups_covers(name, positives, n):
    world, score = World(positives), score_of(name)
    truth = world.losses(name)[0]

    def trial(rng):
        return [(bound(score, world.sample(rng, name, n, grouped=True)[0]), truth)]

    assert_covers(trial, confidence_level=0.7, trials=30)


@each_score
@pytest.mark.parametrize(
    ("positives", "n", "grouped", "equal"), [(0.3, 90, True, False), (0.02, 1500, False, False), (0.3, 60, True, True)]
)
def test_a_gap_covers(name, positives, n, grouped, equal):
    world, score = World(positives, equal=equal), score_of(name)
    new, old = world.losses(name)

    def trial(rng):
        return [(bound(score, *world.sample(rng, name, n, grouped=grouped)), new - old)]

    assert_covers(trial, confidence_level=0.7, trials=14)


def test_macro_f1_of_many_classes_covers_and_beats_a_limit_for_each_class():
    truth, said = np.indices((8, 8)).reshape(2, -1)
    chances = np.where(truth == said, 20, 1 + (said == 0)) * (truth + 3.0)
    chances /= chances.sum()
    score, loss = score_of("f1_macro", 8), oracle("f1_macro", truth, said, chances)

    def drawn(rng):
        kinds = np.sort(rng.choice(64, 1000, p=chances))
        return truth[kinds], said[kinds]

    assert_covers(lambda rng: [(bound(score, Rows(*drawn(rng))), loss)], confidence_level=0.7, trials=40)
    rows = drawn(np.random.default_rng(0))
    # Groups of one row get a limit for each class.
    together, apart = (bound(score, Rows(*rows, groups), confidence_level=0.95) for groups in (None, np.arange(1000)))
    observed = score.observed(Rows(*rows))
    assert observed == pytest.approx(oracle("f1_macro", *rows, None))
    assert together - observed < 0.6 * (apart - observed)


def test_a_gap_in_auc_covers_on_every_small_sample_with_the_real_hash():
    """Against a flawless baseline, the limit of one deal is the exact binomial one, and would fail far too often."""
    n, score = 12, score_of("roc_auc")
    truth, bounds = np.repeat([1, 0], n), np.zeros((n + 1, n + 1))
    for low, high in np.ndindex(bounds.shape):
        output = np.repeat([1.0, 3, 2, 0], [low, n - low, high, n - high])
        bounds[low, high] = bound(score, Rows(truth, output), Rows(truth, truth * 1.0), confidence_level=0.95)
    rates = np.linspace(0.01, 0.99, 50)
    chances = dict(zip(rates, binom.pmf(np.arange(n + 1), n, rates[:, None]), strict=True))
    assert 0.005 < max(chances[p] @ (bounds < p * q) @ chances[q] for p in rates for q in rates) <= 0.05


def test_an_auc_in_groups_covers_on_every_small_sample_with_the_real_hash():
    def bounds_of(rows):
        in_groups = Rows(rows[:, 0], rows[:, 1] * 1.0, np.arange(len(rows)))
        return [bound(score_of("roc_auc"), in_groups, confidence_level=0.95)]

    def loss(world):
        return [world[2] / world[1:].sum() if 0 < world[0] < 1 else 0]

    assert 0.002 < worst_failure_probability(bounds_of, loss, [[0, 1], [1, 2], [1, 0]], n=15, steps=40) <= 0.05


@pytest.mark.parametrize("n", [3, 5, 15])
def test_macro_f1_covers_where_so_few_tables_can_occur_that_one_unlucky_toss_would_fail(n):
    """Only the first class has an F1 above 0. With coins for these tables, three rows would fail 5.3% of the time."""
    rates, score = np.linspace(0.001, 0.999, 999), score_of("f1_macro", 4)
    samples = [Rows(np.zeros(n, int), (np.arange(n) < wrong) * 1) for wrong in range(n + 1)]
    bounds = np.array([bound(score, rows, confidence_level=0.95) for rows in samples])
    fails = bounds[:, None] < (3 + rates / (2 - rates)) / 4
    assert (binom.pmf(np.arange(n + 1)[:, None], n, rates) * fails).sum(axis=0).max() <= 0.02


def test_macro_f1_covers_on_every_small_sample():
    def bounds_of(rows):
        return [bound(score_of("f1_macro", 4), Rows(*rows.T), confidence_level=0.95)]

    def loss(world):
        """The two classes that never occur count as 1."""
        return [(2 + (world[2] / (2 * world[:2] + world[2])).sum()) / 4 if world[2] else 0]

    assert worst_failure_probability(bounds_of, loss, [[0, 0], [1, 1], [0, 1]], n=12, steps=40) <= 0.05


@each_score
@pytest.mark.parametrize("grouped", [True, False])
def test_the_claims_pay_for_the_choice_and_follow_from_the_data(name, grouped):
    sides, score = sample(name, grouped=grouped), score_of(name)
    table = table_of(*sides)
    choice = rc.select(table, scoring=name, baseline="old", pick="new", candidates_tried=50)
    # Half of the failure probability goes to each claim, and is shared among 50 candidates or 49 challengers.
    assert choice.improvement.bound == pytest.approx(bound(score, *sides, confidence_level=1 - 0.025 / 49), abs=0.01)
    assert choice.improvement.bound > bound(score, *sides, confidence_level=0.975) + 0.02
    if grouped:
        assert choice.certificate.bound == pytest.approx(bound(score, sides[0], confidence_level=1 - 0.025 / 50))
        assert any("one over the size of its group" in text for text in choice.certificate.claim.assumptions)
        assert ("between groups" in choice.certificate.claim.scale.name) == (name == "roc_auc")
    assert rc.verify(choice, data=table).recomputed


def test_macro_f1_of_many_classes_pays_for_the_choice():
    truth = np.arange(600) % 6
    rows, score = Rows(truth, np.where(np.arange(600) % 7, truth, (truth + 1) % 6)), score_of("f1_macro", 6)
    assert bound(score, rows, price=np.log(30)) == pytest.approx(bound(score, rows, confidence_level=0.99))


@each_score
def test_the_order_of_the_rows_and_the_numbers_of_the_groups_do_not_matter(name):
    sides, score = sample(name), score_of(name)
    order = np.random.default_rng(1).permutation(len(sides[0]))
    others = [Rows(rows.truth[order], rows.output[order], 500 - 3 * rows.groups[order]) for rows in sides]
    assert bound(score, *others) == bound(score, *sides)
    assert bound(score, others[0]) == bound(score, sides[0])


@each_score
@pytest.mark.parametrize("grouped", [True, False])
def test_a_missing_output_is_the_first_side_s_worst_and_the_second_s_best(name, grouped):
    (new, old), score = sample(name, grouped=grouped), score_of(name)
    missing = np.arange(len(new)) % 5 == 0
    best = np.where(new.truth, 9.0, -9.0) if name == "roc_auc" else new.truth
    worst = -best if name == "roc_auc" else 1 - best

    def filled(rows, answer, missing_there=None):
        return Rows(rows.truth, np.where(missing, answer, rows.output), rows.groups, missing_there)

    with_gaps = bound(score, filled(new, worst, missing), filled(old, worst, missing))
    assert with_gaps == pytest.approx(bound(score, filled(new, worst), filled(old, best)))


def test_a_missing_prediction_is_no_better_than_any_class_in_macro_f1():
    truth, score = np.arange(600) % 5, score_of("f1_macro", 5)
    missing = np.arange(600) < 30
    with_gaps = Rows(truth, np.where(missing, None, truth), missing=missing)
    for guess in range(5):
        guessed = Rows(truth, np.where(missing, guess, truth))
        assert score.observed(with_gaps) >= score.observed(guessed)
        assert bound(score, with_gaps) >= bound(score, guessed)


@each_score
def test_too_few_rows_give_no_limit_or_a_vacuous_one(name):
    score = score_of(name)
    for truth, groups in (([], []), ([0, 0], [0, 1]), ([0, 1], [4, 4]), ([0, 1], [0, 1])):
        rows = Rows(np.array(truth, int), np.array(truth, int), np.array(groups, int))
        assert bound(score, rows, confidence_level=0.95) > 0.8
        assert bound(score, rows, rows, confidence_level=0.95) > 0.4


@pytest.mark.parametrize(
    ("grouped", "options"),
    [(True, {"anytime": True}), (True, {"inequality": "kl"}), (False, {"anytime": True, "baseline": "old"})],
)
def test_a_ratio_of_means_holds_for_one_look_only(grouped, options):
    with pytest.raises(rc.InputError, match="cannot go with .* one look"):
        rc.select(table_of(*sample("f1", grouped=grouped)), scoring="f1", **options)


@each_score
def test_a_check_in_groups_covers_at_every_look(name):
    world, score = World(0.3), score_of(name)
    loss = world.losses(name)[0]

    def trial(rng):
        rows = world.sample(rng, name, 300, grouped=True)[0]
        return [(loss, _lowest_mean(score.tally(rows.only(rows.groups < n)), 0.3)) for n in (30, 100, 300)]

    assert_covers(trial, confidence_level=0.7, trials=20)


def test_an_auc_in_groups_is_tallied_by_couples_of_groups():
    """Of the 703 couples of these 38 groups, 10 * 28 hold a pair. Half the groups is 19, which steps down to 16."""
    groups = np.repeat(np.arange(38), np.arange(38) % 3 + 1)
    truth = (groups < 10) * 1
    tally = score_of("roc_auc").tally(Rows(truth, np.where(groups < 3, -1, truth), groups))
    assert (tally.n, tally.mean) == (16 * 280 // 703, pytest.approx(0.3))
    assert _lowest_mean(tally._replace(n=500), 0.05) == _lowest_mean(Tally(500, tally.mean), 0.05 / 128)


def test_a_search_in_groups_is_checked_by_every_score():
    rng = np.random.default_rng(0)
    X, later = rng.normal(size=(2, 900, 2))
    y, groups = (X[:, 0] + rng.normal(0, 0.4, 900) > 0) * 1, rng.integers(300, size=900)
    search = rc.CertifiedSearch(LogisticRegression(), {"C": [0.01, 1]}, scoring=SCORES[::-1], random_state=0)
    search.fit(X, y, groups=groups)
    assert rc.verify(search, data=(X, y), groups=groups).recomputed
    assert not rc.check(search, (later, (later[:, 0] > 0) * 1), groups=groups).breached
    claims = rc.check(search, (later, (later[:, 1] > 0) * 1), groups=groups).claims
    assert [claim.breached for claim in claims] == [True] * 5
