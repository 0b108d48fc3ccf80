"""A judge that human labels correct: the limit, its coverage, and the options that go with it. Labels are simulated."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import hypergeom, t

import riskcert as rc
from harness import assert_covers, check_contract, sorted_by_results
from riskcert.certificate import problems, with_evidence
from riskcert.certificate.rules import all_rules
from riskcert.certificate.wording import JUDGED
from riskcert.data.labels import chance_if_random
from riskcert.data.seeds import Seed
from riskcert.scores import Rows, judged

SEED = Seed(0, hashed=True)


def verdicts(rng, risks, n_rows=600, missed=0.07, false_alarms=0.07):
    """The judge's losses and the human's, on every row."""
    human = rng.random((n_rows, len(risks))) < risks
    is_wrong = rng.random(human.shape) < np.where(human, missed, false_alarms)
    return (human ^ is_wrong).astype(float), human.astype(float)


def drawn(rng, human, n_labels):
    labels = np.full(human.shape, np.nan)
    rows = rng.choice(len(human), n_labels, replace=False)
    labels[rows] = human[rows]
    return labels


def sample(risks=(0.5, 0.25, 0.3), n_labels=150, **judge):
    rng = np.random.default_rng(1)
    scores, human = verdicts(rng, risks, **judge)
    return scores, drawn(rng, human, n_labels)


def bound_of(blocks, delta):
    return blocks.measurement(0.0).bound(judged.MEAN_RULE, delta)


def test_the_limit_is_the_quantile_with_the_true_top_added():
    judge, labels = sample([0.1], n_labels=40)
    blocks = judged.corrected(Rows(labels[:, 0], judge[:, 0]), 0.8, SEED)
    assert blocks.largest == 15
    weights = np.random.default_rng(0).dirichlet(np.ones(41), 100_000)
    with_top, with_one = (np.quantile(weights @ [*blocks.losses, top], 0.95) for top in (1 + 0.8 * 14 / 15, 1))
    assert bound_of(blocks, 0.05) == pytest.approx(with_top, abs=0.002)
    assert with_top > with_one + 0.015


def test_blocks_of_equal_size_give_the_prediction_powered_estimate():
    judge, labels = sample([0.3])
    expected = np.nanmean(labels - 0.4 * judge) + 0.4 * judge.mean()
    assert rc.select(losses=judge, human=labels, judge_weight=0.4).certificate.claim.observed == pytest.approx(expected)


@pytest.mark.parametrize(("n_labels", "weight"), [(600, None), (590, 0.5), (5, 0.5), (1, None), (150, 0)])
def test_without_use_for_the_judge_the_limit_is_that_of_the_labels_alone(n_labels, weight):
    judge, labels = sample([0.3], n_labels)
    choice = rc.select(losses=judge, human=labels, judge_weight=weight)
    assert choice.certificate.bound == pytest.approx(rc.select(losses=labels[~np.isnan(labels)]).certificate.bound)
    assert "rests on the labels alone" in str(choice)


def test_a_good_judge_narrows_the_margin_and_rare_failures_take_its_weight_away():
    judge, labels = sample([0.3], 200, n_rows=4000)
    ours = rc.select(losses=judge, human=labels).certificate
    alone = rc.select(losses=labels[~np.isnan(labels)]).certificate
    assert ours.bound - ours.claim.observed < 0.8 * (alone.bound - alone.claim.observed)
    judge, labels = sample([0.005], 200, n_rows=4000, false_alarms=0.002)
    assert rc.select(losses=judge, human=labels).certificate.steps[0].inputs["weight"] == 0


def test_the_pilot_that_sets_the_weight_enters_no_block(monkeypatch):
    seen = {}
    monkeypatch.setattr(judged, "default_weight", lambda pilot, **sizes: seen.setdefault("pilot", pilot).mean())
    monkeypatch.setattr(judged, "_dealt", lambda human, judge, others, weight: seen.update(dealt=[*judge, *others]))
    judge = np.random.default_rng(0).random(400)
    judged.corrected(Rows(np.where(np.arange(400) < 50, 1.0, np.nan), judge), None, SEED)
    assert sorted([*seen["pilot"], *seen["dealt"]]) == sorted(judge)
    assert not set(seen["pilot"]) & set(judge[:50])


def test_the_deal_follows_the_results_and_the_seed_but_not_the_order_of_the_rows():
    judge, labels = sample(n_labels=140)
    order = np.lexsort(judge.T)
    choice = rc.select(losses=judge, human=labels, baseline=0)
    again = rc.select(losses=judge[order], human=labels[order], baseline=0)
    assert [each.steps for each in again.certificates] == [each.steps for each in choice.certificates]
    seeded = rc.select(losses=judge, human=labels, baseline=0, random_state=5).certificate
    assert seeded.bound != choice.certificate.bound
    assert "The seed was chosen before the results were seen." in seeded.claim.assumptions
    seeds = {judged._hashed(SEED, np.ones(40), np.ones(40), 1.0 * (np.arange(40) < count)) for count in range(40)}
    assert len(seeds) == 40


WORLDS = {
    "too kind": (0.4, 0.7, 0.0),
    "too harsh": (0.3, 0.0, 0.4),
    "useless": (0.3, 0.5, 0.5),
    "always wrong": (0.05, 1.0, 1.0),
}


@pytest.mark.parametrize("weight", [None, 1.0])
@pytest.mark.parametrize("world", WORLDS)
def test_the_limit_covers_on_sorted_rows_whatever_the_judge(world, weight):
    risk, missed, false_alarms = WORLDS[world]

    def trial(rng):
        rows = sorted_by_results(np.hstack(verdicts(rng, [risk], 200, missed, false_alarms)))
        blocks = judged.corrected(Rows(drawn(rng, rows[:, 1], 35), rows[:, 0]), weight, SEED)
        return [(bound_of(blocks, 0.25), risk)]

    assert_covers(trial, confidence_level=0.75, trials=120)


def test_the_pick_among_equals_covers_only_because_it_pays_for_the_choice():
    def trial(rng, pays):
        judge, human = verdicts(rng, [0.4] * 8, 200, missed=0.5, false_alarms=0.1)
        options = {"losses": judge, "human": drawn(rng, human, 60), "confidence_level": 0.7, "judge_weight": 0.5}
        (step,) = rc.select(**options).certificate.steps
        assert step.inputs["log_prior"] == pytest.approx(-np.log(8))
        free = all_rules()[step.rule].function(**{**step.inputs, "log_prior": 0.0}, delta=step.delta)
        return [(step.output if pays else free, 0.4)]

    assert_covers(lambda rng: trial(rng, pays=True), confidence_level=0.7, trials=30)
    with pytest.raises(AssertionError, match="trials failed"):
        assert_covers(lambda rng: trial(rng, pays=False), confidence_level=0.7, trials=30)


def test_a_gain_and_the_slices_cover_although_the_judge_favours_the_challenger():
    def trial(rng):
        judge, human = verdicts(rng, [0.4, 0.4], 240, missed=np.array([0.0, 0.7]), false_alarms=0.05)
        options = {"baseline": 0, "by": np.arange(240) % 2, "confidence_level": 0.7, "judge_weight": 0.5}
        choice = rc.select(losses=judge, human=drawn(rng, human, 80), **options)
        return [(each.bound, 0 if each.facts.against_baseline else 0.4) for each in choice.certificates]

    assert_covers(trial, confidence_level=0.7, trials=40)


def test_every_claim_keeps_the_contract_pays_and_is_redone_from_the_data():
    judge, labels = sample()
    tables = {"by": np.arange(600) % 2, "metrics": {"toxic": np.zeros((600, 3))}}
    options = {"baseline": 0, "require": "toxic<=0.05", "prior": [0.2, 0.3, 0.5]}
    choice = rc.select(losses=judge, human=labels, **options, **tables)
    check_contract(*choice.certificates)
    assert rc.verify(choice, data=judge, human=labels, **tables).recomputed
    assert not rc.verify(choice, data=judge, human=1 - labels, **tables)
    with pytest.raises(rc.InputError, match="human="):
        rc.verify(choice, data=judge, **tables)

    mass = options["prior"][choice.best]
    for certificate in (choice.certificate, *choice.slices.values()):
        assert certificate.steps[0].inputs["log_prior"] == pytest.approx(np.log(mass))
    assert choice.improvement.steps[0].inputs["log_prior"] == pytest.approx(np.log(mass / 0.8))
    assert "human" not in " ".join(choice.limits["toxic<=0.05"].claim.assumptions)
    flattering = with_evidence(choice.certificate, {"judge": {**choice.certificate.evidence["judge"], "bias": 0.5}})
    assert not rc.verify(flattering, data=judge, human=labels, **tables)


def test_a_step_that_pays_nothing_for_the_choice_does_not_verify():
    judge, labels = sample()
    for certificate in rc.select(losses=judge, human=labels, baseline=0).certificates:
        (step,) = certificate.steps
        inputs = {**step.inputs, "log_prior": 0.0}
        bound = all_rules()[step.rule].function(**inputs, delta=step.delta)
        steps = (replace(step, inputs=inputs, output=bound),)
        forged = replace(certificate, steps=steps, bound=bound, guarantee=certificate.claim.scale.value(bound))
        assert "pays 0 nats" in problems([with_evidence(forged, {})])[0]


def test_the_claim_is_about_the_human_and_shows_the_judges_bias():
    judge, labels = sample([0.4], missed=0.5, false_alarms=0)
    scores = {"judge_score": 1 - judge[:, 0]}
    assert JUDGED in rc.select(scores=scores).certificate.claim.assumptions
    choice = rc.select(scores=scores, human=1 - labels)
    figures, text = choice.certificate.evidence["judge"], " ".join(str(choice).split())
    assert figures["bias"] == pytest.approx(np.nanmean(labels - judge))
    assert figures["agreement"] == pytest.approx(1 - figures["bias"])
    assert JUDGED not in text
    assert all(words in text for words in ("success rate by human labels", "too kind", "chosen at random"))
    assert choice.certificate.guarantee < 0.6 < 1 - judge.mean()


def test_costs_a_target_and_a_tolerance_come_from_the_chooser():
    judge, labels = sample()
    costs = {"losses": judge, "human": labels, "candidate_costs": [1, 9, 5]}
    assert rc.select(**costs, target_guarantee=0.45).best == 2
    assert not rc.select(**costs, target_guarantee=0.1)
    assert rc.select(**costs, baseline=1, tolerance=0.02).best == 1
    assert rc.select(losses=judge, human=labels, pick=0).best == 0


def test_candidates_may_be_labelled_on_other_rows_but_a_gain_needs_rows_of_both(tmp_path):
    judge, human = verdicts(np.random.default_rng(0), [0.5, 0.25, 0.0])
    labels = np.full(human.shape, np.nan)
    labels[:100, 0], labels[100:200, 1] = human[:100, 0], human[100:200, 1]
    choice = rc.select(losses=judge, human=labels)
    assert (choice.best, choice.certificate.claim.n_candidates) == (1, 3)
    assert "without a guarantee: candidate 2" in str(choice)
    assert list(choice.to_frame()["labels"]) == [100, 100, 0]
    choice.report(tmp_path / "page.html")
    with pytest.raises(rc.InputError, match="candidate 2, has no human label"):
        rc.select(losses=judge, human=labels, pick=2)
    with pytest.raises(rc.InputError, match="both candidate 1 and the baseline"):
        rc.select(losses=judge, human=labels, baseline=0)
    labels[100:160, 0] = human[100:160, 0]
    assert rc.select(losses=judge, human=labels, baseline=0).improvement.n_examples == 60


def test_a_slice_without_labels_gets_no_claim():
    judge, labels = sample([0.3])
    by = np.where(np.arange(600) == np.argmax(np.isnan(labels[:, 0])), "tiny", "rest")
    choice = rc.select(losses=judge, human=labels, by=by)
    assert list(choice.slices) == ["rest"]
    assert "no guarantee: tiny" in str(choice)


def test_groups_are_the_units_and_must_be_labelled_whole():
    judge, human = verdicts(np.random.default_rng(0), [0.3])
    groups = np.arange(600) % 200
    labels = np.where(groups[:, None] < 50, human, np.nan)
    choice = rc.select(losses=judge, human=labels, groups=groups, judge_weight=0.5)
    means = {"losses": judge.reshape(3, 200).mean(axis=0), "human": labels.reshape(3, 200).mean(axis=0)}
    assert choice.certificate.n_examples == 50
    assert choice.certificate.bound == pytest.approx(rc.select(**means, judge_weight=0.5).certificate.bound)
    assert rc.verify(choice, data=judge, human=labels, groups=groups).recomputed
    labels[7] = np.nan
    with pytest.raises(rc.InputError, match="group '7' has human labels on only some"):
        rc.select(losses=judge, human=labels, groups=groups)


def test_gaps_in_the_judge_are_harmless_unless_their_labels_are_left_out():
    judge, labels = sample()
    row = np.argmax(~np.isnan(labels[:, 0]))
    judge[row, 1] = 1
    expected = rc.select(losses=judge, human=labels).certificate.bound
    judge[row, 1] = np.nan
    with pytest.raises(rc.InputError, match="has no value"):
        rc.select(losses=judge, human=labels)
    assert rc.select(losses=judge, human=labels, missing="worst").certificate.bound == expected
    labels[row, 1] = np.nan
    with pytest.raises(rc.InputError, match="would flatter"):
        rc.select(losses=judge, human=labels, missing="worst")


def test_the_test_of_randomness_is_fishers_on_verdicts():
    values, is_labelled = np.arange(300) < 90, np.isin(np.arange(300), range(65, 125))
    assert chance_if_random(values, is_labelled) == pytest.approx(2 * hypergeom.sf(24, 300, 90, 60))


def test_labels_that_were_chosen_by_the_judges_scores_are_refused():
    rng = np.random.default_rng(0)
    grades = rng.random(600)
    for is_chosen in (grades > 0.8, abs(grades - 0.5) < 0.1):
        with pytest.raises(rc.InputError, match="do not look like a random draw"):
            rc.select(scores=grades, human=np.where(is_chosen, grades, np.nan))
    judge, human = verdicts(rng, [0.5, 0.5])
    labels = np.where(judge[:, :1] != judge[:, 1:], human, np.nan)
    with pytest.raises(rc.InputError, match="differences between"):
        rc.select(losses=judge, human=labels, baseline=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"anytime": True}, "human cannot go with anytime"),
        ({"inequality": "kl"}, "human cannot go with inequality"),
        ({"could_be_best": True}, "human cannot go with could_be_best"),
        ({"macro": np.arange(600) % 2}, "human cannot go with macro"),
        ({"method": "gibbs"}, "human cannot go with method gibbs"),
        ({"scoring": "f1"}, "human cannot go with scoring"),
        ({"judge_weight": 1.5}, "judge_weight must be"),
        ({"judge_weight": 0.5, "human": None}, "Give those with human"),
        ({"human": np.zeros((150, 3))}, "human has 150 rows"),
        ({"human": np.zeros(600)}, "human has 1 columns"),
        ({"human": np.full((600, 3), 2)}, "outside the range"),
        ({"human": np.full((600, 3), np.nan)}, "No example has a human label"),
    ],
)
def test_what_cannot_be_certified_is_refused(options, message):
    judge, labels = sample()
    with pytest.raises(rc.InputError, match=message):
        rc.select(**{"losses": judge, "human": labels, **options})


def test_a_comparison_has_both_limits_around_one_estimate_and_pays_for_its_challengers():
    judge, labels = sample()
    by = np.where(np.arange(600) == np.argmax(np.isnan(labels[:, 0])), "tiny", "rest")
    result = rc.compare(losses=judge, human=labels, baseline=0, by=by, judge_weight=0.5)
    lower, upper = result.certificates[:2]
    assert (result.verdict, result.n_examples, list(result.slices)) == ("better", 150, ["rest"])
    assert lower.claim.observed == pytest.approx(-upper.claim.observed)
    assert all(each.steps[0].inputs["log_prior"] == pytest.approx(-np.log(2)) for each in result.certificates)
    assert problems(result.certificates) == []
    assert rc.verify(result.to_json(), data=judge, human=labels, by=by).recomputed
    for text in (str(result), result.to_markdown()):
        assert all(words in " ".join(text.split()) for words in ("agrees with", "at random", "lack human labels"))


def test_a_comparison_covers_although_the_judge_favours_the_challenger():
    def trial(rng):
        judge, human = verdicts(rng, [0.35, 0.4], 200, missed=np.array([0.0, 0.7]), false_alarms=0.05)
        order = np.lexsort(judge.T)
        options = {"baseline": 0, "confidence_level": 0.7, "judge_weight": 1}
        result = rc.compare(losses=judge[order], human=drawn(rng, human[order], 60), **options)
        return [(-result.lower, 0.05), (result.upper, -0.05)]

    assert_covers(trial, confidence_level=0.7, trials=30)


def test_a_comparison_takes_two_vectors_and_passes_over_an_unlabelled_challenger():
    judge, labels = sample()
    pair = rc.compare(judge[:, 0], judge[:, 1], higher_is_better=False, human=labels[:, :2])
    assert pair.lower == rc.compare(losses=judge[:, :2], human=labels[:, :2], baseline=0).lower
    assert rc.verify(pair, data=(judge[:, 0], judge[:, 1]), human=labels[:, :2]).recomputed
    labels[:, 1] = np.nan
    assert "without a guarantee: candidate 1" in str(rc.compare(losses=judge, human=labels, baseline=0))
    for option in ({"scoring": "wins"}, {"anytime": True}):
        with pytest.raises(rc.InputError, match=next(iter(option))):
            rc.compare(losses=judge, human=labels, baseline=0, **option)


@pytest.mark.parametrize("weight", [0.0, 0.5])
def test_a_comparison_shows_t_limits_on_the_corrected_differences(weight):
    judge, labels = sample([0.4, 0.3])
    options = {"losses": judge, "human": labels, "baseline": 0, "judge_weight": weight, "by": np.arange(600) % 2}
    result = rc.compare(**options)
    excess = judged.differences(*(Rows(labels[:, each], judge[:, each]) for each in (0, 1)))
    gains = 2 * judged.corrected(excess, weight, SEED).losses - 1
    errors = t.ppf([0.02, 0.995], len(gains) - 1) * gains.std(ddof=1) / len(gains) ** 0.5
    assert [result.approximate_lower, result.approximate_upper] == pytest.approx(gains.mean() + errors, abs=1e-4)
    assert "paired t, no guarantee" in str(result)
    usual = rc.compare(**options, approximate=True)
    assert rc.verify(usual, data=judge, human=labels, by=options["by"]).recomputed
    assert rc.compare(losses=judge[:, [0, 0]], human=labels[:, [0, 0]], baseline=0).approximate_lower is None
