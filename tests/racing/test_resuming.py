"""A journal serves one race, one writer and one `evaluate`, and loses no paid call."""

import os
import re
import shutil
import subprocess
import sys
import types
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import riskcert as rc
from riskcert.certificate import wording

RIGHT = np.random.default_rng(0).random((150, 4)) < [0.5, 0.8, 0.75, 0.6]
OPTIONS = {"budget": 300, "higher_is_better": True, "random_state": 0, "retry_wait": 0}


def score(j, i):
    return RIGHT[i, j]


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "race.jsonl"


@pytest.fixture
def raced(journal):
    def run(evaluate=score, candidates=range(4), **options):
        return rc.race(evaluate, candidates, range(150), **OPTIONS | {"journal": journal} | options)

    return run


PLAIN = rc.race(score, range(4), range(150), **OPTIONS)


def key_in(message):
    return re.search(r"keep_calls='(\w+)'", str(message))[1]


def refusal_of(run, *arguments, **options):
    with pytest.raises(rc.InputError) as refusal:
        run(*arguments, **options)
    return str(refusal.value)


# Programs in which the number 7 stands for what the user edits.
EDITS = {
    "constant": "def evaluate(j, i): return i % 10 < 7",
    "global": "CUT = 7\ndef evaluate(j, i): return i % 10 < CUT",
    "default": "def evaluate(j, i, cut=7): return i % 10 < cut",
    "closure": "evaluate = (lambda cut: lambda j, i: i % 10 < cut)(7)",
    "helper": "def ask(i): return i % 10 < 7\ndef evaluate(j, i): return all([ask(i) for _ in 'ab'])",
    "partial": "import functools\nevaluate = functools.partial(lambda j, i, cut: i % 10 < cut, cut=7)",
    "cached helper": "import functools\n@functools.cache\ndef cut(): return 7\nevaluate = lambda j, i: i % 10 < cut()",
    "decorated": "import contextlib\n@contextlib.contextmanager\ndef quiet(): yield\n"
    "@quiet()\ndef evaluate(j, i): return i % 10 < 7",
    "beside a counter": "S = {'cut': 7, 'calls': 0}\ndef evaluate(j, i):\n S['calls'] += 1\n return i % 10 < S['cut']",
    "namespace": "import argparse\nargs = argparse.Namespace(cut=7)\nevaluate = lambda j, i: i % 10 < args.cut",
    "attribute": "class Judge:\n def __call__(self, j, i): return i % 10 < self.cut\n"
    "evaluate = Judge()\nevaluate.cut = 7",
    "method": "class Judge:\n def cut(self): return 7\n def score(self, j, i): return i % 10 < self.cut()\n"
    "evaluate = Judge().score",
    "new attribute": "import types\nS = types.SimpleNamespace(v7=1)\nevaluate = lambda j, i: len(vars(S))",
    "array": "import numpy\nT = numpy.arange(150) % 10 < 7\nevaluate = lambda j, i: T[i]",
    "long list": "T = [i % 10 < 7 for i in range(150)]\nevaluate = lambda j, i: T[i]",
    "many objects": "import types\nT = {i: types.SimpleNamespace(cut=7) for i in range(150)}\n"
    "evaluate = lambda j, i: i % 10 < T[i].cut",
    "module": "import types\nmine = types.ModuleType('mine')\nmine.CUT = 7\nevaluate = lambda j, i: i % 10 < mine.CUT",
    "context": "import contextvars\nV = contextvars.ContextVar('v', default=7)\n"
    "evaluate = lambda j, i: i % 10 < V.get()",
    "environment": "import os\nos.environ['CUT'] = '7'\nevaluate = lambda j, i: i % 10 < int(os.getenv('CUT'))",
    "a date": "import datetime\nD = datetime.datetime(2020, 1, 7)\nevaluate = lambda j, i: i % 10 < D.day",
    "an answer key": "ANSWER_KEY = '7'\nevaluate = lambda j, i: i % 10 < int(ANSWER_KEY)",
    "a candidate's global": "CUT = 7\ncandidates = [lambda i: i % 10 < CUT, lambda i: 0]\nevaluate = lambda f, i: f(i)",
}


def program(text):
    module = types.ModuleType("script")
    exec(text, vars(module))
    return module.evaluate, getattr(module, "candidates", range(4))


@pytest.mark.parametrize("text", EDITS.values(), ids=EDITS)
def test_an_edit_is_refused_and_a_comment_is_not(text, raced, journal, monkeypatch):
    monkeypatch.setenv("CUT", "")
    first = raced(*program(text))
    before = journal.read_bytes()
    again = raced(*program("# A comment.\n\n" + text))
    assert (again.certificates, again.reused, first.reused) == (first.certificates, first.calls, 0)
    assert f"{first.calls} came from the journal" in " ".join(str(again).split())
    assert "from before a change to " in refusal_of(raced, *program(text.replace("7", "4")))
    assert journal.read_bytes() == before


def test_evaluate_is_known_again_in_another_process(tmp_path):
    script = (
        "import asyncio, logging, re, threading, pandas, riskcert\n"
        "log, limit, lock, words = logging.getLogger('mine'), asyncio.Semaphore(2), threading.Lock(), set('abcdef')\n"
        "frame, pattern = pandas.DataFrame({'text': list('abcxyz') * 25}), re.compile('[a-z]')\n"
        "async def evaluate(j, i):\n"
        "    async with limit:\n"
        "        log.debug(lock)\n"
        "        return pattern.match(frame.text[i])[0] in words or j in {'p', 'q', 'r'}\n"
        "print(riskcert.race(evaluate, [0], range(150), budget=90, higher_is_better=True, journal='journal').reused)"
    )
    run = partial(subprocess.check_output, [sys.executable, "-c", script], cwd=tmp_path)
    assert [int(run(env=os.environ | {"PYTHONHASHSEED": seed})) for seed in "12"] == [0, 90]


ANEW = {
    "start": "import time\nSTART = time.time()\nevaluate = lambda j, i: time.time() >= START",
    "now": "import datetime\nNOW = datetime.datetime.now()\nevaluate = lambda j, i: bool(NOW)",
    "a bar": "import time, types\nbar = types.SimpleNamespace(start_t=time.time())\nevaluate = lambda j, i: bool(bar)",
    "credential": "import secrets\nAPI_KEY = secrets.token_hex()\nevaluate = lambda j, i: bool(API_KEY)",
}


@pytest.mark.parametrize("text", ANEW.values(), ids=ANEW)
def test_the_clock_and_a_new_credential_are_no_edits(text, raced):
    first = raced(*program(text))
    assert raced(*program(text)).reused == first.calls


def test_counters_logs_and_caches_are_no_edits(raced):
    total, log, cache, counts = 0, [], {}, np.zeros(4)

    def evaluate(j, i):
        nonlocal total
        total += 1
        counts[j] += 1
        log.append(i)
        return cache.setdefault(f"{j} {i}", score(j, i))

    raced(evaluate)
    log.clear()
    assert raced(evaluate).reused == total == PLAIN.calls


def test_a_killed_race_resumes_with_the_cache_that_it_filled(raced, journal, tmp_path):
    def with_cache(cache):
        def evaluate(j, i):
            if len(cache) == 100:
                shutil.copy(journal, tmp_path / "as a kill leaves it")
            return cache.setdefault((j, i), score(j, i))

        return evaluate

    saved = {}
    raced(with_cache(saved))
    assert raced(with_cache(saved), journal=tmp_path / "as a kill leaves it").reused == 100


def test_a_harmless_edit_keeps_the_calls_and_its_key_serves_once(raced, journal):
    first = raced()

    def tidied(j, i):
        return bool(RIGHT[i, j])

    key = key_in(refusal_of(raced, tidied))
    kept = raced(tidied, keep_calls=key)
    assert (kept.reused, kept.certificate.steps) == (first.calls, first.certificate.steps)
    assert "before a change to evaluate" in " ".join(kept.certificate.claim.assumptions)
    assert raced(tidied).certificates == raced(tidied, keep_calls=key).certificates == kept.certificates
    assert all(rc.verify(each, data=journal).recomputed for each in (first, kept))
    assert key_in(refusal_of(raced, lambda j, i: 1, keep_calls=key)) != key


@pytest.mark.parametrize(
    "change", [{"higher_is_better": False}, {"prior": [1, 90, 1, 1]}, {"baseline": 0}, {"value_range": (0, 1)}], ids=str
)
def test_options_that_could_be_fitted_to_the_results_are_refused(change, raced, journal):
    run = partial(raced, value_range=(0, 2))
    run()
    refusal = refusal_of(run, **change)
    assert f"a change to {next(iter(change))}." in refusal
    kept = run(**change, keep_calls=key_in(refusal))
    assert kept.reused
    assert "a race with other options" in " ".join(kept.certificate.claim.assumptions)
    assert rc.verify(kept, data=journal).recomputed


def test_another_budget_reuses_the_calls_and_the_claim_says_so(raced, journal):
    first, second = raced(), raced(budget=400)
    assert 0 < second.reused < second.calls
    assert "a race with other options" in " ".join(second.certificate.claim.assumptions)
    assert all(rc.verify(each, data=journal).recomputed for each in (first, second))


def test_a_second_race_on_a_journal_in_use_is_refused(raced, journal):
    refusals = []

    def starts_another(j, i):
        if not refusals:
            refusals.append(refusal_of(raced, lambda *_: pytest.fail("called")))
        return score(j, i)

    assert rc.verify(raced(starts_another), data=journal).recomputed
    assert "Another race is using the journal" in refusals[0]


def wrong_once(answer, calls):
    def evaluate(j, i):
        calls.append((j, i))
        return answer if len(calls) == 51 else score(j, i)

    return evaluate


@pytest.mark.parametrize("answer", [7, "yes"])
def test_a_mended_evaluate_runs_and_the_earlier_calls_are_kept_aside(answer, raced, journal):
    key = key_in(refusal_of(raced, wrong_once(answer, [])))
    with pytest.warns(UserWarning, match="the 50 results from before are not used"):
        mended = raced()
    assert (mended.certificates, mended.reused) == (PLAIN.certificates, 0)
    assert rc.verify(mended, data=journal).recomputed
    kept = raced(journal=f"{journal}.{key}", keep_calls=key)
    assert (kept.certificate.steps, kept.reused) == (PLAIN.certificate.steps, 50)


@pytest.mark.parametrize(("options", "retries"), [({}, 1), ({"value_range": (0, 7)}, 0)], ids=["again", "wider range"])
def test_a_result_out_of_range_is_asked_for_again_unless_the_range_now_holds_it(options, retries, raced):
    calls = []
    evaluate = wrong_once(7, calls)
    assert "is 7.0, outside the range 0 to 1" in refusal_of(raced, evaluate)
    choice = raced(evaluate, **options)
    assert (choice.retries, choice.calls, max(Counter(calls).values())) == (retries, len(calls), 1 + retries)


@pytest.mark.parametrize("broken", [lambda j, i: None, lambda j, i: 1 / 0, lambda j, i: 7], ids=["None", "error", "7"])
def test_a_journal_without_a_result_takes_any_evaluate(broken, raced):
    refusal_of(raced, broken)
    assert raced().certificates == PLAIN.certificates


@pytest.mark.parametrize("room", [10, 2000])
def test_a_full_disk_is_named_and_the_race_resumes(room, tmp_path):
    pytest.importorskip("resource")
    script = f"""
import resource, riskcert as rc
from functools import partial

run = partial(rc.race, lambda j, i: i % 3 > 0, [0], range(400), budget=400, higher_is_better=True, journal="journal")
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, limits[1]))
try:
    run()
except rc.InputError as error:
    print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
choice = run()
print(rc.verify(choice, data="journal").recomputed, choice.reused > 50)
"""
    message, outcome = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).splitlines()
    assert message.startswith("Cannot write the journal journal: File too large. Make room")
    assert outcome == f"True {room > 10}"


EARLIER = Path(__file__).parents[1] / "stored" / "release-0.2.0-races"
FINISHED = rc.verify(EARLIER / "finished.json").certificates[0]


def thirds(j, i):
    return (i + j) % 3 > 0


def test_an_unfinished_journal_of_version_1_resumes_and_then_knows_its_evaluate(raced, journal):
    shutil.copy(EARLIER / "interrupted.jsonl", journal)
    choice = raced(thirds)
    assert (choice.reused, choice.certificate.bound) == (100, FINISHED.bound)
    assert wording.UNCOUNTED_RETRIES in choice.certificate.claim.assumptions
    assert "were needed for" not in " ".join(choice.certificate.claim.assumptions)
    assert journal.read_bytes().startswith((EARLIER / "interrupted.jsonl").read_bytes())
    assert rc.verify(choice, data=journal).recomputed
    assert rc.verify(EARLIER / "finished.json", data=journal).recomputed
    assert "a change to evaluate" in refusal_of(raced)


def test_a_result_out_of_range_in_a_journal_of_version_1_is_asked_for_again(raced, journal):
    shutil.copy(EARLIER / "out-of-range.jsonl", journal)
    choice = raced(thirds)
    assert (choice.reused, choice.certificate.bound) == (50, FINISHED.bound)


def test_a_journal_of_an_unknown_schedule_is_refused(raced, journal):
    assert raced().certificate.evidence["race"]["schedule"] == 2
    journal.write_text(journal.read_text().replace('"schedule": 2', '"schedule": 3'))
    assert "schedule 3, which this riskcert does not know" in refusal_of(raced)


def test_a_stored_journal_of_version_2_replays_with_its_gaps_retries_and_amendments():
    stored = EARLIER.with_name("journal-2")
    outcome = rc.verify(stored / "retried.json", data=stored / "retried.jsonl")
    assert outcome.recomputed, outcome
