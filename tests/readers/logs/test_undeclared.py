"""Clusters and topics that only the fields of a log's samples show."""

import pytest

import riskcert as rc
from harness import logs
from harness.logs import inspect_log, save
from riskcert.certificate.wording import MIX
from riskcert.data.metric import Metric
from riskcert.errors import InputError, MisreadError
from riskcert.readers.logs.combine import read_logs
from riskcert.tables.options import ReadOptions
from riskcert.tables.sources import find_sources

# The results agree within each five samples.
VALUES = [int(i // 5 % 3 > 0) for i in range(200)]


def passage(i):
    return f"p{i // 5}"


def inspect(folder, label=passage, **more):
    def each(i):
        return {"metadata": {"own": label(i)}} | {key: value(i) for key, value in more.items()}

    return save(folder / "log.json", inspect_log("m", VALUES, each=each))


def archive(folder):
    """Its summaries leave out the lists."""
    log = inspect_log("m", VALUES, each=lambda i: {"metadata": {"own": [passage(i)]}})
    logs.save_eval(folder / "log.eval", log, lambda s: s | {"metadata": {"own": "Key removed from summary (> 1k)"}})


def harness(folder, name="own", is_target=False):
    lines = logs.harness_lines(VALUES)
    for i, line in enumerate(lines):
        line["doc"][name] = passage(i)
        line["target"] = f" {passage(i)}" if is_target else "yes"
    logs.save_harness(folder, "m", {"sums": lines})


def promptfoo(folder, expected="yes"):
    def change(result, i):
        result.update(success=bool(VALUES[i]), score=VALUES[i], failureReason=1 - VALUES[i])
        result["testCase"]["vars"]["own"] = passage(i)
        result["testCase"]["assert"][0]["value"] = expected

    log = logs.changed_results(logs.promptfoo_log({"p": 0}, n=200), change)
    save(folder / "log.jsonl", log["results"]["results"])


@pytest.mark.parametrize("write_log", [inspect, archive, harness, promptfoo])
def test_clusters_in_a_field_raise_a_question(tmp_path, answered, write_log):
    write_log(tmp_path)
    assert [n for n, _ in answered("'own' cuts the 200 examples into 40 sets")] == [40, 40, 200]
    ignoring = rc.read(tmp_path, higher_is_better=True, ignore="own")
    assert "from logs" in ignoring.notes[0]
    assert rc.verify(rc.select(ignoring).to_json(), data=tmp_path).recomputed


@pytest.mark.parametrize(
    "write_log",
    [
        lambda folder: inspect(folder, lambda i: f"p{i % 41}"),
        lambda folder: inspect(folder, target=passage),
        lambda folder: harness(folder, is_target=True),
        lambda folder: harness(folder, "answerKey"),
        lambda folder: promptfoo(folder, "{{ own }}"),
    ],
)
def test_targets_and_sets_without_agreement_are_harmless(tmp_path, scores, write_log):
    write_log(tmp_path)
    assert scores()[0] == 200


def test_the_question_s_words_are_settled_by_the_id(tmp_path, scores):
    inspect(tmp_path, input=passage)
    assert scores(id_column="id")[0] == 200


def test_only_a_field_can_be_ignored(tmp_path, scores):
    inspect(tmp_path)
    with pytest.raises(InputError, match="--ignore names 'other'"):
        scores(ignore="other")


def test_topics_are_named(tmp_path):
    results = rc.read(inspect(tmp_path, lambda i: "ab"[i // 100]), higher_is_better=True)
    assert any(text.startswith(f"{MIX} 'own' ('a', 'b')") for text in results.assumptions)
    assert rc.verify(rc.select(results).to_json(), data=tmp_path).recomputed


def test_an_earlier_certificate_on_clusters_is_a_misreading(tmp_path):
    sources = find_sources([inspect(tmp_path)])
    record = {"sha256": sources[0].sha256(), "name": "log.json", "metric": "match", "candidates": ["m"]}
    with pytest.raises(MisreadError, match="40 sets"):
        read_logs(sources, ReadOptions(), Metric(True), [record])
