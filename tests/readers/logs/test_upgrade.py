"""Certificates that release 0.2.0 made from logs: those from a right reading verify, and the others say why not.

To store a new case, run this file with that release's source first on PYTHONPATH, and the tests' folder second.
"""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

import riskcert as rc
from harness import logs
from harness.logs import epochs_log, first, inspect_log, save, stating
from riskcert.data.metric import Metric
from riskcert.readers.reading import read_as_recorded

STORED = Path(__file__).parents[2] / "stored" / "release-0.2.0-logs"


def one(log):
    return lambda folder: save(folder / "log.json", log)


ROWS = [[1, 1], [1, 0], [0, 0], [1, 1]] * 5
WORST = {"missing": "worst"}
# For each: what writes its logs, the options of reading and selecting, and words of the failure if it was misread.
CASES = {
    "two-settings": (logs.save_two_settings, {"pool_tasks": True}, {}, None),
    "retried": (logs.save_retried, {}, {}, None),
    "clustered": (one(logs.clustered_log()), {}, {}, None),
    "unequal-repeats": (
        one(inspect_log("m", first(20, 80), questions=[*range(20), *[*range(20, 40)] * 3])),
        {},
        {},
        None,
    ),
    "mean-among-reducers": (one(epochs_log("m", ROWS, ["max", "mean"])), {}, {}, None),
    "reducer-without-effect": (one(epochs_log("m", [[1, 1], [0, 0]] * 9, ["max"])), {}, {}, None),
    "first-rows": (one(logs.part_log(range(1, 61), config={"limit": 60})), {}, {}, None),
    "macro-group": (logs.save_suite, {"task": "suite", "by": "task"}, {"macro": "task"}, None),
    "pooled-group": (logs.save_suite, {"pool_tasks": True}, {}, None),
    "conversations-as-groups": (one(logs.conversations_log()), {"groups": "conversationId"}, {}, None),
    "beside-a-failed-judge": (one(logs.failed_judge_log()), {"metric": "exact"}, {}, None),
    "beside-a-cache": (one(logs.cached_log()), {}, {}, None),
    "two-system-prompts": (one(logs.system_prompts_log(questions=10)), {}, {}, None),
    "redacted-repeats": (one(logs.redacted_log(labels=10)), {}, {}, None),
    "all-three": (logs.save_all_three, {}, {"baseline": "main"}, "at_least_3"),
    "other-figure": (one(stating(inspect_log("m", first(18, 20)), 0.5)), {}, {}, "states 0.5"),
    "unweighted-group": (logs.save_suite, {"task": "suite"}, {}, "weights its tasks equally"),
    "stopped-early": (one(logs.stopped_log([[1]] * 8 + [[0, 1]] * 2)), WORST, {}, "early stopping"),
    "judge-failed": (one(logs.failed_judge_log()), {"metric": "pass"}, {"baseline": "echo: old"}, "grader"),
    "cached": (one(logs.cached_log()), {}, {"require": "p50(total_time)<=1"}, "Cached"),
    "conversations": (one(logs.conversations_log()), {}, {}, "conversation"),
    "adaptive": (one(logs.adaptive_log()), {}, {}, "added while it ran"),
    "edited": (lambda folder: logs.save_edited(folder / "log.eval"), {}, {}, "edited"),
    "system-prompts": (one(logs.system_prompts_log()), {}, {}, "system prompts"),
    "redacted": (one(logs.redacted_log()), {}, {}, "hidden"),
    "respaced": (lambda folder: logs.save_respaced(folder / "log.eval"), {"groups": "passage"}, {}, "summaries"),
    "shards": (logs.save_shards, WORST, {}, "shards"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_stored_certificate(tmp_path, name):
    writing, _, _, misread = CASES[name]
    writing(tmp_path)
    outcome = rc.verify(STORED / f"{name}.json", data=tmp_path)
    if misread is None:
        assert outcome.problems == ()
    else:
        assert "rests on a misreading" in outcome.problems[0]
        assert misread in outcome.problems[0]


def test_a_refusal_that_another_file_causes_is_no_misreading(tmp_path):
    logs.save_retried(tmp_path)
    save(tmp_path / "3.json", inspect_log("bee", [None] * 10))
    with pytest.raises(rc.InputError, match="10 are errored"):
        rc.verify(STORED / "retried.json", data=tmp_path)


def test_a_right_reading_is_given_no_reasons_for_a_misreading(tmp_path):
    path = save(tmp_path / "log.json", logs.clustered_log())
    evidence = json.loads((STORED / "clustered.json").read_text())["certificates"][0]["evidence"]
    certificates = [SimpleNamespace(evidence=evidence)]
    assert not read_as_recorded([path], certificates, Metric(higher_is_better=True)).evidence["misread"]


if __name__ == "__main__":
    for name, (writing, reading, selecting, _) in CASES.items():
        if not (path := STORED / f"{name}.json").exists():
            with tempfile.TemporaryDirectory() as folder:
                writing(Path(folder))
                save(path, rc.select(rc.read(folder, higher_is_better=True, **reading), **selecting).to_json())
