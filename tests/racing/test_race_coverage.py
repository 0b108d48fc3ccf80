"""With default settings, a race's guarantee covers what will be deployed. A refusal is answered as it advises."""

from contextvars import ContextVar, copy_context
from functools import partial
from itertools import count

import pytest

import riskcert as rc
from harness import assert_covers

MODEL = ContextVar("model", default=0.85)


def certified(evaluate, examples, rng, **options):
    options = {"budget": 300, "higher_is_better": True, "retry_wait": 0} | options
    return rc.race(evaluate, ["a", "b"], examples, random_state=rng, **options).certificate


def answered(run, question, **answer):
    try:
        return run()
    except rc.InputError as refusal:
        if question not in str(refusal):
            raise
        return run(**answer)


def answers_that_do_not_parse(rng):
    run = partial(certified, lambda *_: None if rng.random() < 0.08 else rng.random() < 0.97, range(300), rng)
    return [(answered(run, "missing='worst'", missing="worst").bound, 1 - 0.92 * 0.97)]


def calls_that_raise(rng):
    def evaluate(*_):
        if rng.random() < 0.3:
            raise OSError(429)
        return rng.random() < 0.9

    certificate = answered(partial(certified, evaluate, range(300), rng), "missing='worst'", missing="worst")
    attempts = 4 if "with up to 3 retries" in certificate.claim.population else 1
    return [(certificate.bound, 1 - 0.9 * (1 - 0.3**attempts))]


def a_model_that_the_context_chooses(rng, **options):
    luck, context = rng.random(60), copy_context()
    context.run(MODEL.set, 0.4)
    return [(context.run(certified, lambda _, i: luck[i] < MODEL.get(), range(60), rng, **options).bound, 0.6)]


def copied_questions(rng, listed):
    knows = rng.random(60) < 0.6
    run = partial(certified, lambda _, example: knows[example["turns"][0]], [{"turns": [i]} for i in listed], rng)
    return [(answered(run, "real_repeats=False", real_repeats=False).bound, 0.4)]


@pytest.mark.parametrize(
    ("trial", "trials"),
    [
        pytest.param(answers_that_do_not_parse, 30, id="None"),
        pytest.param(calls_that_raise, 30, id="exceptions"),
        pytest.param(partial(a_model_that_the_context_chooses, timeout=60), 10, id="context, timeout"),
        pytest.param(partial(a_model_that_the_context_chooses, n_jobs=2), 10, id="context, threads"),
        pytest.param(partial(copied_questions, listed=[*range(60)] * 4), 150, id="copies"),
        pytest.param(partial(copied_questions, listed=[*range(1, 60)] * 4 + [0]), 150, id="copies but one"),
    ],
)
def test_the_guarantee_covers_what_will_be_deployed(trial, trials):
    assert_covers(trial, confidence_level=0.95, trials=trials)


def test_the_guarantee_covers_after_an_edit_under_the_same_journal(tmp_path):
    numbers = count()

    def trial(rng):
        luck, journal, seed = rng.random(100), tmp_path / str(next(numbers)), int(rng.integers(1000))
        certified(lambda _, i: luck[i] < 0.9, range(100), seed, journal=journal)
        run = partial(certified, lambda _, i: luck[i] < 0.4, range(100), seed, journal=journal)
        return [(answered(run, "name a new journal", journal=None).bound, 0.6)]

    assert_covers(trial, confidence_level=0.95, trials=20)


def test_the_guarantee_covers_sorted_examples_under_a_constant_seed():
    def trial(rng):
        difficulties = sorted(rng.random(1000).tolist())
        # Unmixed, this seed takes mostly easy ranks from every sorted list.
        choice = rc.race(lambda _, x: x < 0.5, ["a"], difficulties, budget=40, higher_is_better=True, random_state=6)
        return [(choice.certificate.bound, 0.5)]

    assert_covers(trial, confidence_level=0.95, trials=40)
