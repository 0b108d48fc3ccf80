"""What a race calls, what it certifies, and what it refuses."""

import pickle
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import beta

import riskcert as rc
from harness import assert_covers, check_contract, violations
from riskcert.certificate import with_evidence
from riskcert.progress import Progress
from riskcert.racing.journal import fingerprint
from riskcert.racing.rounds import Terms
from riskcert.racing.schedule import Schedule

pytestmark = pytest.mark.filterwarnings("ignore:The budget pays for only")
RATES = np.linspace(0.5, 0.2, 12)
WRONG = np.random.default_rng(0).random((400, 12)) < RATES
GRADED = np.random.default_rng(1).beta(8 * RATES, 8 * (1 - RATES), (400, 12))
UNEVEN = np.repeat(np.arange(160), [1, 2, 3, 4] * 40)


def raced(losses, calls=None, **options):
    def evaluate(j, i):
        if calls is not None:
            calls.append((j, i))
        return losses[i, j]

    options = {"budget": 1500, "random_state": 0, "higher_is_better": False} | options
    return rc.race(evaluate, range(losses.shape[1]), range(len(losses)), **options)


@pytest.mark.parametrize("losses", [WRONG, GRADED], ids=["0-1", "graded"])
@pytest.mark.parametrize(
    "options",
    [{}, {"groups": UNEVEN}, {"baseline": 0}, {"baseline": 11, "groups": UNEVEN}, {"prior": np.arange(12)}],
    ids=lambda options: " ".join(options),
)
def test_a_race_keeps_the_contract_and_replays_from_its_journal(losses, options, tmp_path):
    choice = raced(losses, journal=tmp_path / "journal", **options)
    assert choice.best >= 9
    check_contract(*choice.certificates)
    assert rc.verify(choice.to_json(), data=tmp_path / "journal").recomputed
    assert pickle.loads(pickle.dumps(choice)).certificates == choice.certificates


@pytest.mark.parametrize("seed", range(40))
def test_no_budget_is_exceeded_and_no_call_is_repeated(seed):
    rng, calls = np.random.default_rng(seed), []
    size, n = rng.integers(2, 13), rng.integers(2, 400)
    prices = rng.choice([0.001, 0.01, 0.3], size) if seed % 2 else np.ones(size)
    options = {"groups": rng.integers(n, size=n) if seed % 3 == 0 else None, "baseline": None if seed % 5 else 0}
    options |= {"candidate_costs": prices if seed % 2 else None, "random_state": seed}
    budget = float(n * prices.sum() * rng.uniform(0.02, 1.2) ** 2)
    try:
        choice = raced(WRONG[:n, :size], calls, budget=budget, **options)
    except rc.InputError as refusal:
        assert calls == []
        budget = float(re.search(r"would do is ([\d,.]+)\.$", str(refusal))[1].replace(",", ""))
        with pytest.raises(rc.InputError, match="too small"):
            raced(WRONG[:n, :size], calls, budget=budget * (1 - 1e-9), **options)
        choice = raced(WRONG[:n, :size], calls, budget=budget, **options)
    assert len(set(calls)) == len(calls) == choice.calls
    assert sum(prices[j] for j, _ in calls) == pytest.approx(choice.cost)
    assert choice.cost <= budget


@pytest.mark.parametrize("groups", [None, UNEVEN], ids=["examples", "groups"])
def test_the_least_budget_is_named_before_any_call(groups):
    calls = []
    with pytest.raises(rc.InputError, match=r"The least that would do is 22\."):
        raced(WRONG, calls, budget=21, groups=groups)
    assert calls == []
    assert raced(WRONG, budget=22, groups=groups).certificate.n_examples == 10


@pytest.mark.parametrize("budget", [60, 400, 1500])
def test_the_sizes_of_certifying_groups_decide_nothing(budget):
    def run(sizes):
        calls, groups = [], np.repeat(np.arange(160), sizes)
        # This seed cancels the examples' hash, so that both races have the same shuffle.
        seed = int(fingerprint(range(len(groups)))[:8], 16)
        choice = raced(WRONG[groups], calls, budget=budget, groups=groups, baseline=0, random_state=seed)
        assert len(calls) <= budget
        return choice.certificate, {groups[i] for j, i in calls if j == 0}

    small, certifying = run(2)
    large, again = run([50 if group in certifying else 2 for group in range(160)])
    assert (large.evidence["finalists"], again) == (small.evidence["finalists"], certifying)


def scheduled(losses, sizes, prices, baseline, budget):
    schedule = Schedule(Terms(sizes, True, prices, np.zeros(len(prices)), baseline, budget))
    schedule.run(lambda candidates, start, stop: losses[start:stop, candidates])
    assert schedule.spent <= budget * (1 + 1e-9)
    return schedule


@pytest.mark.parametrize("seed", range(60))
def test_nothing_after_the_ranking_moves_n_the_prior_or_a_groups_allowance(seed):
    rng = np.random.default_rng(seed)
    size, n = rng.integers(2, 13), rng.integers(20, 400)
    losses, sizes = WRONG[:n, -size:].astype(float), rng.integers(1, 9, n)
    prices = 20 ** rng.random(size) if seed % 2 else np.ones(size)
    terms = prices, None if seed % 3 else 0, prices.sum() * (12 + rng.uniform(0, 1) ** 2 * 3 * n)
    first = scheduled(losses, sizes, *terms)
    is_later = np.arange(n) >= first.cut
    other_losses = np.where(is_later[:, None], 1 - losses, losses)
    huge = scheduled(other_losses, np.where(is_later, 10**6, sizes), *terms)
    assert (huge.cut, huge.stop, huge.log_mass.tolist()) == (first.cut, first.stop, first.log_mass.tolist())
    certifying = slice(first.cut, first.stop)
    assert (first.taken[certifying] == np.minimum(sizes, huge.taken)[certifying]).all()


def test_an_allowance_need_not_be_the_same_whole_number_for_every_group():
    choice = raced(WRONG[:, :1], groups=np.arange(400) // 4, budget=190)
    assert (choice.calls, choice.certificate.n_examples) == (190, 100)


def test_what_was_set_aside_for_a_costly_loser_goes_to_the_winner():
    losses = np.random.default_rng(0).random((4000, 3)) < [0.9, 0.3, 0.2]
    choice = raced(losses, candidate_costs=[20, 1, 1], budget=3000)
    assert (choice.best, choice.cost > 2900, choice.certificate.n_examples > 1000) == (2, True, True)


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_among_few_the_runner_up_sees_as_many_examples_as_under_even_spending(size):
    calls = []
    raced(np.tile(WRONG[:, :1], (5, size)), calls, budget=200 * size)
    _, (_, runner_up) = Counter(j for j, _ in calls).most_common(2)
    assert runner_up >= 199


def test_a_rival_that_is_far_behind_is_owed_nothing():
    losses = np.random.default_rng(0).random((2000, 2)) < [0.7, 0.1]
    assert raced(losses, budget=1000).certificate.n_examples > 850


def test_a_group_that_is_cut_short_gives_a_random_few_and_not_its_first():
    groups, losses = np.arange(2000) // 5, np.tile([0, 0, 1, 1, 1], 400)[:, None]
    choice = raced(losses, groups=groups, budget=800)
    assert (choice.calls, choice.certificate.n_examples) == (800, 400)
    assert choice.certificate.claim.observed == pytest.approx(0.6, abs=0.05)
    assert "at most 2 of its examples" in " ".join(str(choice).split())


@pytest.mark.parametrize("options", [{}, {"groups": UNEVEN}, {"baseline": 3}], ids=lambda options: " ".join(options))
def test_no_certifying_example_is_scored_before_the_finalists_and_their_prior_are_fixed(options, monkeypatch):
    calls, fixed_at, fix = [], [], Schedule._finalists_prior
    monkeypatch.setattr(Schedule, "_finalists_prior", lambda self: fixed_at.append(len(calls)) or fix(self))
    certificate = raced(WRONG, calls, **options).certificate
    (moment,) = fixed_at
    unit = options.get("groups", np.arange(400))
    before, after = ({unit[i] for _, i in part} for part in (calls[:moment], calls[moment:]))
    assert not before & after
    assert len(after) == certificate.n_examples
    assert {str(j) for j, _ in calls[moment:]} <= set(certificate.evidence["finalists"])

    # Whatever the certifying examples show, the finalists, their prior and n stay as they were.
    upside_down = np.where(np.isin(unit, list(after))[:, None], ~WRONG, WRONG)
    other = raced(upside_down, **options).certificate
    assert (other.evidence["finalists"], other.n_examples) == (certificate.evidence["finalists"], len(after))


def test_the_bound_is_the_binomial_tail_on_the_certifying_examples_at_the_picks_mass():
    calls = []
    choice = raced(WRONG, calls)
    n, finalists = choice.certificate.n_examples, choice.certificate.evidence["finalists"]
    errors = sum(WRONG[i, j] for j, i in [call for call in calls if call[0] == choice.best][-n:])
    assert len(finalists) > 1
    assert sum(finalists.values()) == pytest.approx(1)
    assert choice.certificate.bound == pytest.approx(
        beta.isf(0.05 * finalists[str(choice.best)], errors + 1, n - errors)
    )


def coin_flippers(rng, graded=False, **options):
    losses = rng.random((60, 16)) < 0.5
    choice = raced(losses * (0.9 if graded else 1), budget=960, confidence_level=0.7, random_state=rng, **options)
    return zip((each.bound for each in choice.certificates), (0.45 if graded else 0.5, 0.0), strict=False)


def bad_early_leader(rng):
    """Fifteen are usually flawless and now and then fail badly. The best one never shines."""
    losses = np.column_stack([rng.random((100, 15)) < 0.15, np.full(100, 0.12)])
    choice = raced(losses, budget=300, confidence_level=0.7, random_state=rng)
    return [(choice.certificate.bound, 0.12 if choice.best == 15 else 0.15)]


def sizes_that_tell(rng):
    """Large groups are the failures, and they cost more of the budget."""
    large = rng.random(60) < 0.3
    groups = np.repeat(np.arange(60), np.where(large, 4, 1))
    losses = (rng.random((60, 4)) < np.where(large, 0.9, 0.1)[:, None])[groups]
    choice = raced(losses, budget=250, groups=groups, confidence_level=0.7, random_state=rng)
    return [(choice.certificate.bound, 0.3 * 0.9 + 0.7 * 0.1)]


def two_that_go_to_the_end(rng):
    """The budget is short, so n follows from the ranking's results, and the groups get unequal allowances."""
    groups = np.repeat(np.arange(50), rng.integers(1, 6, 50))
    losses = rng.random((len(groups), 2)) < 0.5
    choice = raced(losses, budget=200, groups=groups, candidate_costs=[1, 2], confidence_level=0.7, random_state=rng)
    return [(choice.certificate.bound, 0.5)]


@pytest.mark.parametrize(
    "trial",
    [
        coin_flippers,
        lambda rng: coin_flippers(rng, graded=True),
        lambda rng: coin_flippers(rng, baseline=0),
        bad_early_leader,
        sizes_that_tell,
        two_that_go_to_the_end,
    ],
    ids=["coin-flippers", "graded", "baseline", "bad early leader", "sizes that tell", "two to the end"],
)
def test_the_guarantee_covers(trial):
    assert_covers(trial, confidence_level=0.7, trials=80)


def test_it_fails_if_the_choice_among_the_finalists_is_not_paid_for(monkeypatch):
    fix = Schedule._finalists_prior
    monkeypatch.setattr(Schedule, "_finalists_prior", lambda self: np.where(fix(self) > -np.inf, 0.0, -np.inf))
    with pytest.raises(RuntimeError, match="more mass"):
        violations(coin_flippers, 80)
    monkeypatch.setattr("riskcert.certificate.support._unpaid", lambda _: ())
    assert violations(coin_flippers, 80) > 40


def test_a_prior_is_assumed_not_to_have_seen_the_examples():
    sentence = "The prior was fixed without looking at these examples."
    with_prior, without = raced(WRONG, prior=np.arange(1, 13), baseline=0), raced(WRONG, baseline=0)
    assert [sentence in each.claim.assumptions for each in with_prior.certificates] == [True, True]
    assert sentence not in without.certificate.claim.assumptions


def test_a_baseline_gets_the_paired_claim():
    better, itself = raced(WRONG, baseline=0), raced(WRONG[:, [0, 1, 11]], baseline=2)
    assert (better.improvement.steps[0].rule, better.improvement.guarantee > 0.1) == ("exact_excess", True)
    assert (itself.best, itself.improvement.guarantee < 0) == (2, True)
    assert "best challenger" in str(itself)


def test_candidates_may_be_any_objects_or_named_and_examples_a_frame():
    settings = [{"cut": 2}, {"cut": 9}, {"cut": 5}]
    rows = {"x": np.arange(300) % 10, "team": np.arange(300) // 2}

    def run(candidates, examples, **options):
        options |= {"budget": 500, "higher_is_better": True, "value_range": (0, 5), "random_state": 0}
        return rc.race(lambda setting, row: 5 * (row["x"] < setting["cut"]), candidates, examples, **options)

    listed = run(settings, pd.DataFrame(rows), baseline={"cut": 5}, groups="team")
    assert listed.best is settings[1]
    assert 3.5 < listed.certificate.guarantee < 4.5
    assert "groups" in listed.certificate.claim.population
    assert run(dict(zip("abc", settings, strict=True)), pl.DataFrame(rows), baseline="c").best == "b"
    assert run(settings, pl.LazyFrame(rows)).best is settings[1]


def test_options_find_long_prompts_and_candidates_that_hold_arrays():
    def run(candidates, **options):
        return rc.race(lambda *_: np.True_, candidates, range(60), budget=200, higher_is_better=True, **options)

    prompts, models = ["a" * 100, "b" * 100], [{"weights": np.full(2, k)} for k in range(3)]
    by_prompt = dict(zip(prompts, (1, 2), strict=True))
    choice = run(prompts, candidate_costs=by_prompt, prior=by_prompt)
    assert (choice.best, choice.certificate.claim.subject) == (prompts[1], "candidate 1")
    assert run(models, baseline=models[2]).best is models[2]
    assert run(dict(zip("abc", models, strict=True)), baseline=models[1]).best == "b"
    assert run(pd.DataFrame({"heat": [0.1, 0.9]}), baseline=1).best == {"heat": 0.9}


def test_a_graded_margin_starts_from_what_a_lone_model_would_pay():
    calls = []
    choice = raced(GRADED, calls, baseline=0)
    certificate = choice.certificate
    losses = [GRADED[i, j] for j, i in calls if j == choice.best][-certificate.n_examples :]
    alone = rc.select(losses=np.array(losses)[:, None]).certificate.bound
    parts = [part for _, part in choice._content(detailed=False).margin]
    assert len(parts) == 3
    assert (parts[0], sum(parts)) == pytest.approx(np.array([alone, certificate.bound]) - np.mean(losses))


@pytest.mark.parametrize("size", [None, 40], ids=["examples", "large groups"])
def test_far_more_examples_than_the_budget_reaches_do_not_cut_the_ranking_short(size):
    # The first example that is drawn tells these apart only now and then.
    losses = np.random.default_rng(0).random((20_000, 1)) < [0.3, 0.25, 0.1]
    options = {"budget": 1500, "groups": np.arange(20_000) // size if size else None}
    if size:
        losses = losses[options["groups"]]
    assert [raced(losses, random_state=seed, **options).best for seed in range(5)] == [2] * 5


def test_one_candidate_is_certified_on_all_that_the_budget_buys():
    choice = raced(WRONG[:, :1], budget=250)
    certificate = choice.certificate
    assert "ranked" not in str(choice)
    assert (certificate.n_examples, certificate.steps[0].inputs["log_prior"]) == (250, 0)


def test_a_thin_budget_is_warned_of():
    with pytest.warns(UserWarning, match="only 10 calls a candidate"):
        assert "bad luck" in " ".join(str(raced(WRONG, budget=120)).split())


@dataclass
class Question:
    text: str
    options: list


def on_examples(examples, evaluate=lambda *_: 1, **options):
    return rc.race(evaluate, ["a"], examples, budget=2000, higher_is_better=True, **options)


QUESTIONS = [f"What is {i} squared?" for i in range(40)]
COPIED = {
    "three times": QUESTIONS * 3,
    "one is not repeated": [*QUESTIONS[1:] * 3, QUESTIONS[0]],
    "a quarter is repeated": QUESTIONS + QUESTIONS[:10],
    "numbers": [*range(40)] * 3,
    "lists in dicts": [{"messages": [{"content": text}]} for text in QUESTIONS * 3],
    "objects": [Question(text, [1, 2]) for text in QUESTIONS * 3],
    "arrays": np.tile(np.arange(40.0)[:, None], (3, 2)),
    "frame": pl.DataFrame({"question": QUESTIONS * 3}),
    "under new ids": [{"id": f"q{i}", "question": text} for i, text in enumerate(QUESTIONS * 3)],
    "ids in objects": [SimpleNamespace(id=UUID(int=i), question=text) for i, text in enumerate(QUESTIONS * 3)],
    "ids in metadata": [{"question": text, "metadata": {"id": i}} for i, text in enumerate(QUESTIONS * 3)],
    "numbered tries": [(text, attempt) for text in QUESTIONS for attempt in range(32)],
}


@pytest.mark.parametrize("examples", COPIED.values(), ids=COPIED)
def test_many_equal_examples_raise_a_question_before_the_first_call(examples, tmp_path):
    with pytest.raises(rc.InputError, match=r"(?s)only 40 distinct.*real_repeats=False.*real_repeats=True"):
        on_examples(examples, lambda *_: pytest.fail("called"), journal=tmp_path / "journal")
    copies = on_examples(examples, real_repeats=False, journal=tmp_path / "journal").certificate
    real = on_examples(examples, real_repeats=True).certificate
    assert (copies.n_examples, real.n_examples) == (40, len(examples))
    assert "Equal examples are separate cases, and not copies." in real.claim.assumptions
    assert rc.verify(copies, data=tmp_path / "journal").recomputed
    assert on_examples(examples, groups=np.arange(len(examples)) % 20).certificate.n_examples == 20


@pytest.mark.parametrize(
    "examples",
    [
        QUESTIONS + QUESTIONS[:1],
        [*range(1000), *range(20)],
        [{"id": i, "system": "Be brief."} for i in range(100)],
        [{"image": f"{i}.png", "label": f"kind {i % 20}"} for i in range(100)],
        [(text, "yes") for text in QUESTIONS],
        [("".join(bases), f"family {i % 20}") for i, bases in enumerate(product("ACGT", repeat=4))],
        [{"sum": f"{i}+7", "topic": f"year {i % 12}"} for i in range(100)],
        [pd.Series({"size": i, "name": "a b"}, name=f"kind {i % 20}") for i in range(100)],
    ],
    ids=[
        "one pair",
        "a few by chance",
        "one instruction",
        "shared labels",
        "one answer",
        "words",
        "formulas",
        "series",
    ],
)
def test_examples_that_differ_raise_no_question(examples):
    assert on_examples(examples).certificate.n_examples == len(examples)


def test_the_bar_shows_each_call_the_field_and_the_leader(monkeypatch):
    shown, calls = [], []
    monkeypatch.setattr(Progress, "expect", lambda _, text, left: shown.append(text))
    choice = raced(WRONG, calls)
    assert shown[0] == "1 call, 12 in the race, leader none yet"
    assert (
        shown[-1] == f"{len(calls):,} calls, {choice.to_frame()['dropped_after'].null_count()} in the race, leader 11"
    )


def test_the_report_shows_when_each_dropped_out_and_the_calls_saved(tmp_path):
    calls = []
    choice = raced(np.tile(WRONG, 3), calls)
    counts, text = Counter(j for j, _ in calls), " ".join(str(choice).split())
    assert choice.to_frame()["dropped_after"].to_list() == [counts[j] if counts[j] < 400 else None for j in range(36)]
    last = max(count for count in counts.values() if count < 400)
    assert re.search(rf"Dropped out: [\d, ]+ after {last} examples; .* more after at most", text)
    choice.report(tmp_path / "race.html")
    page, saved = (tmp_path / "race.html").read_text(), f"saved {14400 - len(calls):,} of the 14,400"
    assert saved in page
    assert saved in text
    assert f">{last}</td>" in page
    # Only the pick has a figure on the certifying examples, which makes no histogram.
    assert "histogram" not in page
    assert set(choice.figures()) == {"guarantees", "margin", "candidates"}


def test_the_mean_while_in_the_race_is_exact_in_the_frame_and_in_the_users_units_on_the_page():
    calls = []
    choice = raced(~WRONG, calls, higher_is_better=True)
    means = [np.mean([~WRONG[i, j] for j, i in calls if j == each]) for each in range(12)]
    assert choice.to_frame()["mean_while_in"].to_list() == pytest.approx(means)
    assert f">{means[choice.best]:.1%}</td>" in choice._repr_html_()


def test_a_forged_prior_or_another_journal_fails_the_replay(tmp_path):
    true = raced(WRONG, journal=tmp_path / "true").certificate
    raced(WRONG[::-1], journal=tmp_path / "other")
    raced(WRONG[:, :5], journal=tmp_path / "fewer")
    assert not rc.verify(true, data=tmp_path / "other")
    assert "other candidates" in rc.verify(true, data=tmp_path / "fewer").problems[0]
    step = true.steps[0]
    bound = rc.bounds.dirichlet(values=step.inputs["values"], counts=step.inputs["counts"], delta=0.05)
    steps = (replace(step, inputs={**step.inputs, "log_prior": 0.0}, output=bound),)
    assert not rc.verify(
        with_evidence(replace(true, steps=steps, bound=bound, guarantee=bound), {}), data=tmp_path / "true"
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"evaluate": 3}, "evaluate must be a function"),
        ({"candidates": "abc"}, "must be a list"),
        ({"candidates": {1, 2}}, "fixed order"),
        ({"examples": []}, "no examples"),
        ({"examples": [1]}, "Give more"),
        ({"budget": "many"}, "budget must be"),
        ({"higher_is_better": None}, "True or False"),
        ({"baseline": "c"}, "not a candidate"),
        ({"candidates": ["a"], "baseline": "a"}, "besides the baseline"),
        ({"candidate_costs": [1, 0]}, "candidate_costs must be"),
        ({"groups": "team"}, "has no key 'team'"),
        ({"journal": True}, "path of a file"),
        ({"candidates": [[1], [2]], "baseline": [3]}, "one of the candidates"),
        ({"keep_calls": True}, "keep_calls must be"),
        ({"real_repeats": "yes"}, "True or False"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"missing": "drop"}, "missing must be"),
        ({"evaluate": lambda *_: "yes"}, r"for . on example \d+: it returned 'yes'"),
        ({"evaluate": lambda *_: [1], "missing": "worst"}, "one finite number"),
        ({"evaluate": lambda *_: 7}, r"on example \d+ is 7.0, outside the range"),
    ],
)
def test_bad_input_is_refused(changes, message):
    arguments = {"evaluate": lambda *_: 1, "candidates": ["a", "b"], "examples": range(50)}
    with pytest.raises(rc.InputError, match=message):
        rc.race(**arguments | {"budget": 100, "higher_is_better": True} | changes)
