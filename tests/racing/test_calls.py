"""Calls that are slow, fail, run at once, or are cut short."""

import asyncio
import http.client
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from contextvars import ContextVar, copy_context
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import joblib
import numpy as np
import pytest

import riskcert as rc
from riskcert.cli import main
from riskcert.racing.calls import Caller

RIGHT = np.random.default_rng(0).random((150, 4)) < [0.5, 0.8, 0.75, 0.6]
OPTIONS = {"budget": 300, "higher_is_better": True, "random_state": 0, "retry_wait": 0}


def score(j, i):
    return RIGHT[i, j]


def raced(evaluate=score, candidates=range(4), examples=range(150), **options):
    return rc.race(evaluate, candidates, examples, **OPTIONS | options)


def as_async(evaluate):
    async def awaited(j, i):
        return evaluate(j, i)

    return awaited


def on_its_own_loop(evaluate, **options):
    return raced(as_async(evaluate), **options)


def on_the_callers_loop(evaluate, **options):
    return asyncio.run(rc.race_async(as_async(evaluate), range(4), range(150), **OPTIONS | options))


PLAIN = raced()
WITH_FAILURES = raced(lambda j, i: score(j, i) and bool(j != 1 or i % 25))
WAYS = [
    pytest.param(raced, id="in turn"),
    pytest.param(partial(raced, timeout=60), id="timeout"),
    pytest.param(partial(raced, n_jobs=3), id="threads"),
    pytest.param(partial(raced, n_jobs=3, timeout=60), id="threads with a timeout"),
    pytest.param(on_its_own_loop, id="async"),
    pytest.param(on_the_callers_loop, id="awaited"),
]


def test_threads_finish_in_any_order_and_give_the_same_result():
    running, most = set(), []

    def slow(j, i):
        running.add((j, i))
        most.append(len(running))
        time.sleep(random.random() / 300)
        running.remove((j, i))
        return score(j, i)

    assert raced(slow, n_jobs=4).certificates == PLAIN.certificates
    assert 1 < max(most) <= 4


@pytest.mark.parametrize("in_a_loop", [False, True], ids=["script", "notebook"])
def test_an_async_function_keeps_to_its_limit(in_a_loop):
    running, most, tried = set(), [], set()

    async def slow(j, i):
        first = (j, i) not in tried
        tried.add((j, i))
        running.add((j, i))
        most.append(len(running))
        try:
            await asyncio.sleep(60 if first and i % 50 == 0 else random.random() / 500)
        finally:
            running.remove((j, i))
        return score(j, i)

    async def cell():
        return raced(slow, n_jobs=5, timeout=0.2)

    choice = asyncio.run(cell()) if in_a_loop else raced(slow, n_jobs=5, timeout=0.2)
    assert choice.certificate.steps == PLAIN.certificate.steps
    assert "takes over 0.2 s is made again" in choice.certificate.claim.assumptions[-1]
    assert max(most) == 5


def test_a_partial_of_an_async_callable_is_awaited_and_may_end_the_program():
    class Model:
        async def __call__(self, j, i, leave):
            return sys.exit(3) if leave else score(j, i)

    assert raced(partial(Model(), leave=False)).certificates == PLAIN.certificates
    with pytest.raises(SystemExit):
        raced(partial(Model(), leave=True))


def test_joblibs_own_number_of_jobs_is_the_default():
    threads = set()
    with joblib.parallel_config(backend="threading", n_jobs=2):
        choice = raced(lambda j, i: threads.add(threading.current_thread()) or score(j, i))
    assert choice.certificates == PLAIN.certificates
    assert threading.current_thread() not in threads


def test_dask_gives_the_same_result_and_fills_the_journal(tmp_path):
    distributed, right = pytest.importorskip("distributed"), RIGHT
    options = {"n_workers": 1, "threads_per_worker": 2, "processes": True, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**options, dashboard_address=None) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        choice = raced(lambda j, i: right[i, j], n_jobs=-1, journal=tmp_path / "journal")
    assert choice.certificates == PLAIN.certificates
    assert rc.verify(choice, data=tmp_path / "journal").recomputed


@pytest.mark.parametrize("failure", [OSError("no answer"), asyncio.CancelledError()], ids=repr)
@pytest.mark.parametrize("way", WAYS)
def test_a_call_that_keeps_failing_stops_the_race_or_counts_against_it(failure, way, tmp_path):
    attempts = Counter()

    def broken(j, i):
        attempts[j, i] += 1
        if j != 1 or i % 25:
            return score(j, i)
        raise failure

    cause = type(failure).__name__
    with pytest.raises(rc.InputError, match=rf"failed for 1 on example \d+: {cause}.*missing='worst'"):
        way(broken, retries=2, journal=tmp_path / "journal")
    assert set(attempts.values()) == {1, 3}
    counted = way(broken, retries=2, missing="worst", journal=tmp_path / "journal")
    assert set(attempts.values()) == {1, 3}
    assert counted.calls == attempts.total()
    assert counted.certificate.bound == WITH_FAILURES.certificate.bound
    assert rc.verify(counted, data=tmp_path / "journal").recomputed


@pytest.mark.parametrize("gap", [None, float("nan"), np.float32("nan")], ids=repr)
@pytest.mark.parametrize("way", WAYS)
def test_a_gap_is_the_answer_and_not_even_a_resumed_race_asks_again(gap, way, tmp_path):
    attempts = Counter()

    def parses_at_the_second_try(j, i):
        attempts[j, i] += 1
        return gap if j == 1 and i % 25 == 0 and attempts[j, i] == 1 else score(j, i)

    run = partial(way, parses_at_the_second_try, journal=tmp_path / "journal")
    for _ in range(2):
        with pytest.raises(rc.InputError, match=r"None or NaN for 1 on example \d+.*missing='worst'"):
            run()
    counted = run(missing="worst")
    with pytest.raises(rc.InputError, match="None or NaN"):
        run()
    assert set(attempts.values()) == {1}
    assert counted.certificate.bound == WITH_FAILURES.certificate.bound
    assert rc.verify(counted, data=tmp_path / "journal").recomputed


@pytest.mark.parametrize("way", WAYS)
def test_the_claim_and_the_count_of_calls_tell_of_retries(way, tmp_path):
    attempts = Counter()

    def busy(j, i):
        attempts[j, i] += 1
        if attempts[j, i] <= i % 3:
            raise OSError(429)
        return score(j, i)

    choice = way(busy, baseline=0, journal=tmp_path / "journal")
    assert (choice.calls, choice.cost) == (attempts.total(), len(attempts))
    assert choice.retries == attempts.total() - len(attempts)
    assert f"made {attempts.total()} calls, {len(attempts)} without the retries" in " ".join(str(choice).split())
    retried = sum(count > 1 for count in attempts.values())
    for certificate in choice.certificates:
        assert certificate.claim.population == "new examples like these, with up to 3 retries a call"
        assert f"needed for {retried} of the race's {len(attempts)} results" in " ".join(certificate.claim.assumptions)
    assert rc.verify(choice, data=tmp_path / "journal").recomputed
    assert way(busy, baseline=0, journal=tmp_path / "journal").certificates == choice.certificates
    assert not rc.verify(raced(baseline=0), data=tmp_path / "journal")


def test_a_run_that_needed_no_retry_claims_no_more_than_one_that_did():
    assert PLAIN.certificate.claim.population == "new examples like these, with up to 3 retries a call"
    assert f"needed for 0 of the race's {PLAIN.calls} results" in " ".join(PLAIN.certificate.claim.assumptions)
    assert raced(retries=0).certificate.claim.population == "new examples like these"


def test_the_attempts_of_earlier_runs_count_as_retries(tmp_path):
    attempts = Counter()

    def stubborn(j, i):
        attempts[j, i] += 1
        if (j, i) == next(iter(attempts)) and attempts[j, i] < 5:
            raise OSError(503)
        return score(j, i)

    run = partial(raced, stubborn, retries=1, journal=tmp_path / "journal")
    for _ in range(2):
        with pytest.raises(rc.InputError, match="503"):
            run()
    assert run().certificate.claim.population.endswith("with up to 4 retries a call")


MODEL = ContextVar("model", default="the default")


@pytest.mark.parametrize("way", WAYS)
def test_every_call_gets_the_callers_context_and_keeps_its_changes_to_itself(way):
    seen = set()

    def evaluate(j, i):
        seen.add(MODEL.get())
        MODEL.set("left behind by a call")
        return score(j, i)

    for model in ("first", "second"):
        context = copy_context()
        context.run(MODEL.set, model)
        context.run(way, evaluate)
        assert (seen, context[MODEL]) == ({model}, model)
        seen.clear()


@pytest.mark.parametrize("in_a_library", [False, True])
def test_other_processes_are_refused_a_context_that_they_cannot_get(in_a_library, monkeypatch):
    hidden = ContextVar("settings")
    monkeypatch.setattr(joblib.memory, "settings", hidden, raising=False)
    context, variable = copy_context(), hidden if in_a_library else MODEL
    context.run(variable.set, "chosen")
    evaluate = (lambda j, i: joblib.hash(j)) if in_a_library else (lambda j, i: MODEL.get() == "chosen")
    with joblib.parallel_config(backend="loky"), pytest.raises(rc.InputError, match=f"variable '{variable.name}'"):
        context.run(raced, evaluate, n_jobs=2)


@pytest.mark.parametrize("way", WAYS[1:-1])
def test_a_setting_that_only_the_callers_thread_has_is_refused_but_a_session_for_each_thread_is_not(way):
    local = threading.local()

    def with_a_session(j, i):
        local.session = getattr(local, "session", "opened")
        return score(j, i)

    with_a_session(0, 0)
    assert way(with_a_session).certificate.steps == PLAIN.certificate.steps
    local.model = "chosen"
    with pytest.raises(rc.InputError, match=r"local\.model is set only in this thread"):
        way(lambda j, i: getattr(local, "model", "") == "chosen" and with_a_session(j, i))


class Client(threading.local):
    def __init__(self):
        self.model = "the default"

    def use(self, model):
        self.model = model

    def ask(self, j, i):
        self.session = "opened"
        return score(j, i) and self.model == "the default"


class Wrapper:
    def __init__(self):
        self.local = threading.local()

    def use(self, model):
        self.local.model = model

    def ask(self, j, i):
        self.local.session = "opened"
        return score(j, i) and not hasattr(self.local, "model")


@pytest.mark.parametrize("kind", [Client, Wrapper])
def test_a_thread_local_setting_is_refused_though_a_method_of_the_client_assigns_it(kind):
    client = kind()
    client.ask(0, 0)
    ways = (client.ask, lambda j, i: client.ask(j, i))
    assert all(raced(evaluate, n_jobs=2).certificates == PLAIN.certificates for evaluate in ways)
    client.use("chosen")
    for evaluate in ways:
        with pytest.raises(rc.InputError, match="model is set only in this thread"):
            raced(evaluate, n_jobs=2)


def test_what_joblibs_backend_cannot_do_is_named():
    with joblib.parallel_config(backend="multiprocessing"), pytest.raises(rc.InputError, match="Use 'loky'"):
        raced(n_jobs=2)
    lock = threading.Lock()
    with joblib.parallel_config(backend="loky"), pytest.raises(rc.InputError, match="workers failed: PicklingError"):
        raced(lambda j, i: lock.locked(), n_jobs=2)


def limited_by(semaphore):
    async def evaluate(j, i):
        async with semaphore:
            await asyncio.sleep(0)
            return score(j, i)

    return evaluate


def test_a_second_async_race_can_use_the_same_semaphore():
    evaluate = limited_by(asyncio.Semaphore(2))
    assert [raced(evaluate).certificates for _ in range(2)] == [PLAIN.certificates] * 2


def test_an_awaited_race_can_use_what_is_bound_to_the_callers_loop():
    evaluate = limited_by(asyncio.Semaphore(2))

    async def program():
        await asyncio.gather(*(evaluate(0, i) for i in range(9)))
        with pytest.raises(rc.InputError, match=r"different event loop.*race_async"):
            raced(evaluate)
        return await asyncio.gather(*(rc.race_async(evaluate, range(4), range(150), **OPTIONS) for _ in range(2)))

    assert [choice.certificates for choice in asyncio.run(program())] == [PLAIN.certificates] * 2
    with pytest.raises(rc.InputError, match="async def"):
        asyncio.run(rc.race_async(score, range(4), range(150), **OPTIONS))


def test_a_cancelled_race_makes_no_more_calls_and_frees_its_journal(tmp_path):
    calls, racing = [], []

    async def evaluate(j, i):
        if len(calls) == 100 and racing:
            racing.pop().cancel()
            await asyncio.sleep(60)
        await asyncio.sleep(0)
        calls.append((j, i))
        return score(j, i)

    async def program():
        run = partial(rc.race_async, evaluate, range(4), range(150), journal=tmp_path / "journal", n_jobs=1, **OPTIONS)
        first = asyncio.create_task(run())
        racing.append(first)
        with pytest.raises(asyncio.CancelledError):
            await first
        assert (len(calls), len(asyncio.all_tasks())) == (100, 1)
        return await run()

    choice = asyncio.run(program())
    assert (choice.certificates, choice.reused, len(calls)) == (PLAIN.certificates, 100, PLAIN.calls)


def test_tasks_that_other_code_cancels_give_a_message():
    async def cancels_everything(j, i):
        for task in asyncio.all_tasks():
            task.cancel()

    with pytest.raises(rc.InputError, match="cancelled .* by other code"):
        raced(cancels_everything)


def test_a_race_within_an_async_call_is_refused_and_does_not_hang():
    async def nested(j, i):
        return raced(limited_by(asyncio.Semaphore(1))).best

    with pytest.raises(rc.InputError, match="would wait for itself"):
        raced(nested, retries=0)


def test_a_baselines_failures_are_no_gain_for_its_challenger():
    choice = raced(lambda j, i: 1 if j or i % 2 else None, range(2), baseline=0, missing="worst", retries=0)
    assert (choice.improvement.claim.observed, choice.improvement.guarantee < 0) == (0, True)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_after_ctrl_c_nothing_is_paid_for_twice(n_jobs, tmp_path):
    calls, interrupted = [], []

    def evaluate(j, i):
        if len(calls) >= 100 and not interrupted:
            interrupted.append(True)
            raise KeyboardInterrupt
        calls.append((j, i))
        time.sleep(0.3 * (len(calls) == 100))  # in a thread, it is still under way at the interruption
        return score(j, i)

    options = {"journal": tmp_path / "journal", "random_state": None, "n_jobs": n_jobs}
    with pytest.raises(KeyboardInterrupt):
        raced(evaluate, **options)
    with options["journal"].open("a") as file:
        file.write("[2,14")
    choice = raced(evaluate, **options)
    assert len(calls) == len(set(calls)) == choice.calls
    assert raced(evaluate, **options).certificates == choice.certificates
    assert len(calls) == choice.calls
    choice.to_json(tmp_path / "certificate.json")
    assert main(["verify", str(tmp_path / "certificate.json"), "--data", str(options["journal"])]) == 0


class Prompt:
    def __init__(self, text):
        self.text, self.lock = text, threading.Lock()


@pytest.mark.parametrize(
    ("changes", "what"),
    [
        ({"candidates": [Prompt("a"), Prompt("c")]}, "candidates"),
        ({"candidates": [Prompt("b"), Prompt("a")]}, "candidates"),
        ({"examples": [{"x": np.full(2000, i + (i == 70))} for i in range(150)]}, "examples"),
        ({"groups": np.arange(150) // 2}, "groups"),
        ({"random_state": 1}, "random_state"),
    ],
)
def test_a_journal_of_another_race_is_refused_and_left_alone(changes, what, tmp_path):
    def run(**changes):
        options = {"candidates": [Prompt("a"), Prompt("b")], "examples": [{"x": np.full(2000, i)} for i in range(150)]}
        return raced(lambda *_: 1, journal=tmp_path / "journal", **options | changes)

    assert run().certificates == run().certificates
    before = (tmp_path / "journal").read_bytes()
    with pytest.raises(rc.InputError, match=f"other {what}"):
        run(**changes)
    assert (tmp_path / "journal").read_bytes() == before


FINGERPRINTS = """
import dataclasses, functools, importlib.util, threading
from sklearn.tree import DecisionTreeClassifier
from riskcert.racing.journal import fingerprint

@dataclasses.dataclass(slots=True)
class Setting:
    part: object
    client: object = None

    def method(self): ...

def closure(demonstrations, lock):
    return lambda x: (demonstrations, lock)

for k in range(2):
    items = [
        Setting(frozenset("abcdef" + str(k))),
        Setting([lambda x: x + 1, lambda x: x - 1][k]),
        Setting([k], threading.Lock()),
        Setting([k], threading.Lock()).method,
        closure([k], threading.Lock()),
        functools.partial(lambda x, cut: x, cut=k),
        {1: k, "mixed keys": None},
        DecisionTreeClassifier().fit([[0], [1]], [k, 1]),
    ]
    if importlib.util.find_spec("torch"):
        import torch

        items.append(Setting(torch.full((2,), k)))
    print(*(fingerprint([item]) for item in items))
"""


def test_a_fingerprint_tells_objects_apart_and_is_the_same_in_another_process():
    first, second = (
        subprocess.check_output([sys.executable, "-c", FINGERPRINTS], env=os.environ | {"PYTHONHASHSEED": seed}).split()
        for seed in "12"
    )
    assert first == second
    assert len(set(first)) == len(first) >= 16


def test_a_file_that_is_no_journal_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(rc.InputError, match="not a journal"):
        raced(journal=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes"


CLIENT = """
import http.client, sys
import riskcert as rc

def evaluate(j, i):
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    connection.request("GET", f"/{j}/{i}")
    response = connection.getresponse()
    if response.status != 200:
        raise OSError(response.status)
    return int(response.read())

options = dict(budget=300, higher_is_better=True, random_state=0, retry_wait=0.01, retries=8, timeout=1, n_jobs=4)
print(rc.race(evaluate, range(4), range(150), journal=sys.argv[2], **options).to_json(), end="")
"""


def test_against_a_slow_and_flaky_server_a_killed_race_resumes_to_the_same_bound(tmp_path):
    asked, answered, over = Counter(), [], threading.Event()

    class Model(BaseHTTPRequestHandler):
        def do_GET(self):
            j, i = call = tuple(map(int, self.path.split("/")[1:]))
            asked[call] += 1
            if asked[call] == 1 and (j + i) % 60 == 0:
                over.wait(30)
                return
            time.sleep(0.02)
            busy = asked[call] == 1 and (j + i) % 9 == 0
            self.send_response(http.client.TOO_MANY_REQUESTS if busy else 200)
            self.end_headers()
            self.wfile.write(b"%d" % score(j, i))
            answered.extend([] if busy else [call])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            command = [sys.executable, "-c", CLIENT, str(server.server_port), tmp_path / "journal"]
            with subprocess.Popen(command) as first:
                while len(answered) < 100 and first.poll() is None:
                    time.sleep(0.01)
                first.kill()
            kept = len((tmp_path / "journal").read_text().splitlines()) - 1
            time.sleep(0.1)
            before = len(answered)
            second = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        finally:
            over.set()
            server.shutdown()
    assert 90 <= kept < PLAIN.calls
    assert rc.verify(second.stdout, data=tmp_path / "journal").certificates[0].steps == PLAIN.certificate.steps
    assert len(set(answered[before:])) == PLAIN.calls - kept


@pytest.mark.parametrize("is_async", [False, True], ids=["plain", "async"])
@pytest.mark.parametrize(("retries", "failures"), [(0, 1), (1, 1), (1, 2), (3, 0), (3, 2), (3, 3), (3, 4)])
def test_waits_double_and_attempts_are_counted(retries, failures, is_async, monkeypatch):
    waits = []

    def flaky(candidate, example):
        if len(waits) < failures:
            raise OSError("no answer")
        return 1

    async def flaky_async(candidate, example):
        return flaky(candidate, example)

    async def note_wait(seconds):
        waits.append(seconds)

    if is_async:
        monkeypatch.setattr(asyncio, "sleep", note_wait)
        outcome = asyncio.run(Caller(flaky_async, retries, 0.5, None).call_async("a", 0))
    else:
        monkeypatch.setattr(time, "sleep", waits.append)
        outcome = Caller(flaky, retries, 0.5, None).call("a", 0)
    made = min(retries, failures)
    assert waits == [0.5, 1, 2][:made]
    assert outcome.attempts == 1 + made
    assert outcome.result == ("failed" if failures > retries else 1)
