"""What a log says of itself is honoured: failures of the tooling, dependence, edits, and the part that was run."""

from functools import partial

import pytest

import riskcert as rc
from harness import logs
from harness.logs import changed_results, first, harness_lines, inspect_log, part_log, save, save_eval, save_harness
from riskcert.readers.api import read


@pytest.mark.parametrize("grade", [{}, {"reason": "API error: 429"}, {"reason": "Could not extract JSON from it"}])
def test_a_judge_that_failed_in_promptfoo(tmp_path, scores, refusal, grade):
    path = save(tmp_path / "a.json", logs.failed_judge_log(**grade))
    for metric in ("pass", "score", "tone"):
        assert "3 are without a grade" in refusal(path, metric=metric)
    assert scores(metric="exact") == (20, {"echo: old": 1, "echo: new": 1})
    table = read(path, higher_is_better=True, metric="pass", missing="worst")
    assert table.gaps == 3


def test_a_low_grade_is_a_result(tmp_path, scores):
    save(tmp_path / "a.json", logs.failed_judge_log(reason="It is rude about an API error."))
    assert scores(metric="pass") == (20, {"echo: old": 0.75, "echo: new": 0.9})


def test_a_judge_that_failed_in_a_csv_export(refusal):
    rows = [f"w{i},x,FAIL,0.00,,{reason}\n" for i, reason in enumerate(["Rude", "API error: 429", "Rude"])]
    assert "1 is errored" in refusal("word,[echo] p,Status,Score,Named Scores,Grader Reason\n" + "".join(rows))


@pytest.mark.parametrize("sign", [{"reason": "grader_failed"}, {"explanation": "Grade not found in model output: x"}])
def test_a_judge_that_failed_in_inspect(tmp_path, refusal, sign):
    log = inspect_log("m", first(8, 10))
    log["samples"][9]["scores"]["match"] |= sign
    assert "1 is without a grade" in refusal(save_eval(tmp_path / "a.eval", logs.stating(log, 0.8)))


@pytest.mark.parametrize("saving", [save, partial(save_eval, summary=lambda sample: sample | {"total_time": 0.5})])
def test_cached_answers_have_no_time(tmp_path, scores, refusal, saving):
    path = saving(tmp_path / "a.eval", logs.cached_log(5))
    assert scores() == (20, {"m": 0.9})
    assert "5 are without 'total_time', since the answer came from a cache" in refusal(path, metric="total_time")
    assert read(path, higher_is_better=False, metric="total_time", missing="worst").means.tolist() == [0.625]


def test_the_worst_value_is_advised_only_for_a_few_gaps(tmp_path, refusal):
    assert "--missing worst" in refusal(save(tmp_path / "a.json", logs.cached_log(6)), metric="total_time")
    assert "--missing worst" not in refusal(save(tmp_path / "a.json", logs.cached_log(7)), metric="total_time")


def test_a_conversation_is_the_unit(tmp_path, scores):
    path = save(tmp_path / "a.json", logs.conversations_log())
    assert scores() == (4, {"echo: chat": 0.75})
    assert scores(save(tmp_path / "a.jsonl", logs.conversations_log()["results"]["results"]))[0] == 4
    assert not read(save(path, logs.conversations_log(size=1)), higher_is_better=True).grouped


def test_tests_outside_a_conversation_stand_alone_unless_the_prompt_shows_the_history(tmp_path, scores):
    log = changed_results(
        logs.conversations_log(), lambda result, test: test < 10 or result["testCase"].pop("metadata")
    )
    assert scores(save(tmp_path / "a.json", log))[0] == 12
    log["results"]["prompts"][0]["raw"] = "{% for turn in _conversation %}{{turn.output}}{% endfor %} {{word}}"
    assert scores(save(tmp_path / "a.json", log))[0] == 3


def test_conversations_are_one_only_if_all_their_turns_are(tmp_path, scores):
    def go_on(result, test):
        result["testCase"]["vars"] = {"word": "Go on" if test % 5 else f"topic {min(test, 10)}"}

    save(tmp_path / "a.json", changed_results(logs.conversations_log(), go_on))
    assert scores()[0] == 3


@pytest.mark.parametrize("dataset", [{"samples": 4, "sample_ids": [1, 2, 3, 4]}, {"samples": 4}])
def test_samples_that_were_added_during_the_run(tmp_path, refusal, dataset):
    path = save(tmp_path / "a.json", inspect_log("m", first(18, 20), dataset=dataset))
    assert "16 of its 20 samples are not in its data set" in refusal(path, missing="worst")


@pytest.mark.parametrize(
    ("runs", "like"),
    [
        ([part_log(range(1, 61), config={"limit": 60})], "the first 60 of 200"),
        ([part_log(range(1, 61), config={"limit": 60}, shuffled=True)], "these"),
        ([part_log(range(1, 61), 60, config={"limit": 100})], "these"),
        ([part_log(range(21, 41), config={"limit": [20, 40]})], "numbers 21 to 40 of 200"),
        ([part_log([3, 9], config={"sample_id": [3, 9]}, shuffled=True)], "the chosen 2 of 200"),
        ([part_log(range(a + 1, a + 21), config={"limit": [a, a + 20]}) for a in (0, 20)], "the first 40 of 200"),
        ([part_log(range(a + 1, a + 21), config={"limit": [a, a + 20]}) for a in (0, 30)], "the chosen 40 of 200"),
        ([part_log(range(a + 1, a + 21), 40, config={"limit": [a, a + 20]}) for a in (0, 20)], "these"),
        (
            [part_log(range(1, 6), config={"limit": 5}), part_log(range(6, 9), 3, task="other")],
            "the first of each task (8 of 203)",
        ),
        ([logs.promptfoo_log({"p": 5}) | {"runtimeOptions": {"filterRange": ":10"}}], "the first 10 of the data set"),
    ],
)
def test_a_claim_from_a_part_is_about_such_examples(tmp_path, runs, like):
    paths = [save(tmp_path / f"{number}.json", log) for number, log in enumerate(runs)]
    choice = rc.select(rc.read(paths, higher_is_better=True, pool_tasks=True))
    assert choice.certificates[0].claim.population == f"new examples like {like}"
    assert rc.verify(choice, data=paths)


@pytest.mark.parametrize(
    ("ids", "summary", "like"),
    [
        ([0, 1, 2], {"n-samples": {"sums": {"original": 9, "effective": 3}}}, "the first 3 of 9"),
        ([0, 4, 5], {"n-samples": {"sums": {"original": 9, "effective": 3}}}, "the chosen 3 of 9"),
        ([0, 1, 2], {"n-samples": {"sums": {"original": 3, "effective": 3}}, "config": {"limit": 3}}, "these"),
        ([0, 1, 2], {"config": {"limit": 3}}, "the first 3 of the data set"),
    ],
)
def test_a_part_in_the_harness(tmp_path, ids, summary, like):
    save_harness(tmp_path, "m", {"sums": harness_lines([1, 0, 1], ids)}, **summary)
    assert read(tmp_path, higher_is_better=True).like == like


def test_edited_scores_are_stated_in_the_claim(tmp_path):
    def rate(result, test):
        result["gradingResult"] = {"componentResults": [{"assertion": {"type": "human" if test < 3 else "equals"}}]}

    rated = save(tmp_path / "a.json", changed_results(logs.promptfoo_log({"p": 8}), rate))
    for path in (logs.save_edited(tmp_path / "a.eval"), rated):
        claim = rc.select(rc.read(path, higher_is_better=True)).certificates[0].claim
        assert any(text.startswith("Scores (3) were edited") for text in claim.assumptions)


def test_questions_that_differ_only_in_their_system_prompt(tmp_path, answered):
    save_eval(tmp_path / "a.eval", logs.system_prompts_log())
    assert answered("20 samples of the task 'sums' count as 1") == [(20, {"m": 0.9})]


@pytest.mark.parametrize("lines", [False, True])
def test_tests_whose_variables_are_redacted(tmp_path, answered, lines):
    log = logs.redacted_log()
    save(tmp_path / "a.json", log["results"]["results"] if lines else log)
    assert answered("20 samples count as 2") == [(20, {"echo: p": 0.55}), (2, {"echo: p": 0.55})]


def test_tests_whose_variables_are_blank(tmp_path, answered):
    def strip(result, test):
        result["testCase"]["vars"] = {"word": ""}
        result["testIdx"] = float(test)

    save(tmp_path / "a.json", changed_results(logs.promptfoo_log({"p": 7}), strip))
    assert [n for n, _ in answered("10 samples count as 1")] == [10]


def test_declared_repeats_of_redacted_tests_count_once(tmp_path, scores, answered):
    save(tmp_path / "a.json", logs.redacted_log(labels=10) | {"runtimeOptions": {"repeat": 2}})
    assert scores()[0] == 10
    save(tmp_path / "a.json", logs.redacted_log(labels=2) | {"runtimeOptions": {"repeat": 2}})
    assert [n for n, _ in answered("count as 2")] == [10, 2]


def test_groups_come_from_whole_samples(tmp_path, scores):
    logs.save_respaced(tmp_path / "a.eval")
    assert scores(groups="passage") == (4, {"m": 0.75})


def test_shards_are_one_run_with_or_without_their_merged_log(tmp_path, scores):
    logs.save_shards(tmp_path)
    assert scores() == scores(tmp_path / "run.shards") == (40, {"m": 0.8})
    assert rc.verify(rc.select(rc.read(tmp_path, higher_is_better=True)), data=tmp_path)


def test_candidates_are_chosen_by_name(tmp_path, scores, answered):
    for model, values in {"ant": [1, 1], "bee": [1, 0], "cat": [None, 0]}.items():
        save(tmp_path / f"{model}.json", inspect_log(model, values))
    assert scores(candidates=["bee", "ant"]) == (2, {"ant": 1, "bee": 0.5})
    assert rc.verify(rc.select(rc.read(tmp_path, higher_is_better=True, candidates="bee")), data=tmp_path)
    (tmp_path / "cat.json").unlink()
    assert answered("but the logs have 'ant', 'bee'", candidates="dog") == [scores()]


@pytest.mark.parametrize("option", [{"where": "a=b"}, {"match_by_order": True}, {"records": "samples"}])
def test_options_for_tables_are_not_passed_over(tmp_path, refusal, option):
    assert "is for tables" in refusal(save(tmp_path / "a.json", inspect_log("m", [1])), **option)
