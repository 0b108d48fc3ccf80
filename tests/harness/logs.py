"""Logs as evaluation tools write them, with made-up content."""

import hashlib
import json
import zipfile

STAMP = "2025-01-02T03-04-05.678"


def save(path, content):
    """Text as it is, a list as JSON Lines, and anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = content if isinstance(content, list) else [content]
    path.write_bytes((content if isinstance(content, str) else "".join(json.dumps(x) + "\n" for x in lines)).encode())
    return path


def first(right, n):
    return [1] * right + [0] * (n - right)


def inspect_log(model, values, task="sums", questions=None, status="success", due=None, each=None, **spec):
    """None among the values is an error. `each` gives more fields of a sample, from its position."""
    samples = [
        {"id": i + 1, "epoch": 1, "input": f"What is {question}?", "target": f"It is {question}."}
        | ({"error": {"message": "busy"}} if value is None else {"scores": {"match": {"value": "IC"[value]}}})
        | (each(i) if each else {})
        for i, (value, question) in enumerate(zip(values, questions or range(len(values)), strict=True))
    ]
    dataset = {"sample_ids": list(range(1, due + 1)) if due else [sample["id"] for sample in samples]}
    spec = {"task": task, "model": model, "dataset": dataset, "config": {"epochs": 1}} | spec
    return {"version": 2, "status": status, "eval": spec, "samples": samples}


def save_eval(path, log, summary=lambda sample: sample):
    """The log as an archive, whose summaries hold only some fields."""
    kept = ("id", "epoch", "input", "target", "metadata", "scores", "error")
    summaries = [summary({key: each[key] for key in kept if key in each}) for each in log["samples"]]
    members = {f"samples/{each['id']}_epoch_{each['epoch']}.json": each for each in log["samples"]}
    members |= {"summaries.json": summaries, "header.json": {key: log[key] for key in log if key != "samples"}}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # the same bytes on every system
            archive.writestr(entry, json.dumps(content))
    return path


def harness_lines(values, ids=None, topic="sums", **more):
    docs = {i: {"question": f"{topic} {i}"} for i in ids or range(len(values))}
    return [
        {"doc_id": i, "doc": doc, "resps": [], "filter": "none", "acc": value}
        | {"doc_hash": hashlib.sha256(json.dumps(doc).encode()).hexdigest(), "prompt_hash": "p", "target_hash": "t"}
        | more
        for (i, doc), value in zip(docs.items(), values, strict=True)
    ]


def without(lines, *keys):
    return [{key: value for key, value in line.items() if key not in keys} for line in lines]


def save_harness(folder, model, tasks, stamp=STAMP, name="results", **more):
    """A summary and, for each task, its lines."""
    summary = {"results": {task: {} for task in tasks}, "versions": {}, "config": {}, "model_name": model}
    summary["n-samples"] = {task: {"effective": len({x["doc_id"] for x in lines})} for task, lines in tasks.items()}
    for task, lines in tasks.items():
        save(folder / f"samples_{task}_{stamp}.jsonl", lines)
    return save(folder / f"{name}_{stamp}.json", summary | more)


def save_unlabelled_filters(folder, model, strict, loose):
    lines = without(harness_lines(first(strict, 10)) + harness_lines(first(loose, 10)), "filter")
    return save_harness(
        folder, model, {"sums": lines}, results={"sums": {"acc,strict": strict / 10, "acc,loose": loose / 10}}
    )


def promptfoo_results(rights, n=10, repeat=1, assertion="equals"):
    """`rights` says how many tests each prompt passes."""
    return [
        {"id": f"row-{j}-{test}", "testIdx": test, "promptIdx": j, "promptId": f"hash{j}", "provider": {"id": "echo"}}
        | {"prompt": {"raw": f"{label} word{i}", "label": label}, "vars": {"word": f"word{i}"}}
        | {"testCase": {"vars": {"word": f"word{i}"}, "assert": [{"type": assertion}]}, "response": {"output": "x"}}
        | {"success": i < right, "score": int(i < right), "failureReason": int(i >= right)}
        for test, i in enumerate(list(range(n)) * repeat)
        for j, (label, right) in enumerate(rights.items())
    ]


def promptfoo_log(rights, template="{{word}}", **more):
    prompts = [{"label": label, "raw": template, "provider": "echo"} for label in rights]
    return {"results": {"version": 3, "stats": {}, "prompts": prompts, "results": promptfoo_results(rights, **more)}}


def save_two_settings(folder):
    """Each temperature is right on one task and wrong on the other, and the files alternate."""
    for number, (task, temperature, value) in enumerate([("x", 0, 1), ("x", 1, 0), ("y", 1, 1), ("y", 0, 0)]):
        config = {"temperature": temperature, "max_connections": number}
        questions = [f"{task}{i}" for i in range(20)]
        log = inspect_log("m", [value] * 20, task, questions, task_id=f"t{number}", model_generate_config=config)
        save(folder / f"{number}.json", log)


def save_prompts_as_tasks(folder):
    for task, right in {"plain": 16, "steps": 18, "twice": 17}.items():
        save(folder / f"{task}.json", inspect_log("ant", first(right, 20), task))


def save_retried(folder, names=("1", "2")):
    broken = inspect_log("ant", [1, 1, 1, 1, None], status="error", due=10, task_id="same", run_id="r1")
    save(folder / f"{names[0]}.json", broken)
    save(folder / f"{names[1]}.json", inspect_log("ant", first(8, 10), task_id="same", run_id="r2"))


def clustered_log(size=10, **spec):
    scorers = [{"name": "match", "metrics": [{"name": "inspect_ai/stderr", "options": {"cluster": "passage"}}]}]
    return inspect_log(
        "m",
        first(19, 20),
        each=lambda i: {"metadata": {"passage": "long " * 200 + str(i // size)}},
        **spec or {"scorers": scorers},
    )


def invalidated_log():
    log = inspect_log("m", [1] * 20, each=lambda i: {"invalidation": {"reason": "leaked"}} if i < 10 else {})
    return log | {"invalidated": True}


def stating(log, value, reducer=None, metrics=None, **results):
    """An Inspect log with the tool's own figure for "match"."""
    score = {"name": "match", "scorer": "match", "reducer": reducer}
    score["metrics"] = metrics or {"accuracy": {"value": value}, "stderr": {"value": 0.01}}
    return log | {"results": {"scores": [*log.get("results", {}).get("scores", []), score], **results}}


def epochs_log(model, rows, reducers=None, **spec):
    """`rows` has each sample's score in each epoch. None is an error, and a short row lacks its last epochs."""
    config = {"epochs": max(map(len, rows)), "epochs_reducer": reducers}
    log = inspect_log(model, [1] * len(rows), **{"config": config} | spec)
    log["samples"] = [
        sample
        | {"epoch": epoch, "scores": {} if value is None else {"match": {"value": value}}, "error": value is None}
        for sample, row in zip(log["samples"], rows, strict=True)
        for epoch, value in enumerate(row, start=1)
    ]
    return log


def save_all_three(folder):
    """The new model passes more tries, but all three of them on fewer samples."""
    for model, rows, figure in [
        ("main", [[1] * 3] * 2 + [[0] * 3] * 3, 0.4),
        ("new", [[1] * 3] + [[1, 0, 1]] * 4, 0.2),
    ]:
        log = epochs_log(model, rows * 12, ["at_least_3"])
        save_eval(folder / f"{model}.eval", stating(log, figure, "at_least_3"))


def stopped_log(rows, epochs=3, reducers=None):
    """A run that left out the epochs that its rows lack."""
    log = epochs_log("m", rows, config={"epochs": epochs, "epochs_reducer": reducers})
    stops = [{"id": i + 1, "epoch": e + 1} for i, row in enumerate(rows) for e in range(len(row), epochs)]
    return log | {"results": {"total_samples": len(rows) * epochs, "early_stopping": {"early_stops": stops}}}


def save_suite(folder, figure=0.6):
    """The tasks score 0.9 on 90 documents and 0.3 on 10, so 0.84 pooled."""
    tasks = {"big": harness_lines(first(81, 90), topic="big"), "small": harness_lines(first(3, 10), topic="small")}
    results = {"big": {"acc,none": 0.9}, "small": {"acc,none": 0.3}, "suite": {"acc,none": figure}}
    save_harness(folder, "m", tasks, results=results, group_subtasks={"suite": ["big", "small"]})


def changed_results(log, change):
    """A promptfoo log, after `change` was called with each result and the number of its test."""
    for result in log["results"]["results"]:
        change(result, result["testIdx"])
    return log


def failed_judge_log(**grade):
    """Both prompts deserve 18 of 20, but the judge fails on three answers of the old one."""
    failure = {"pass": False, "assertion": {"type": "llm-rubric", "metric": "tone"}}
    failure |= grade or {"reason": "busy", "metadata": {"graderError": True}}

    def grade_it(result, test):
        result["namedScores"] = {"tone": result["score"], "exact": 1}
        if result["promptIdx"] == 0 and test < 3:
            grading = {"componentResults": [{"assertion": {"type": "assert-set"}, "componentResults": [failure]}]}
            result.update(success=False, score=0, failureReason=1, gradingResult=grading)

    return changed_results(promptfoo_log({"old": 18, "new": 18}, n=20, assertion="llm-rubric"), grade_it)


def conversations_log(size=5):
    def converse(result, test):
        result["testCase"]["metadata"] = {"conversationId": f"c{test // size}"}

    return changed_results(promptfoo_log({"chat": 15}, n=20), converse)


def redacted_log(labels=2, n=20):
    def redact(result, test):
        result["testCase"]["vars"] = {"image": "[REDACTED]", "label": test * labels // n}

    return changed_results(promptfoo_log({"p": 11}, n=n), redact)


def system_prompts_log(questions=1, n=20):
    def asked(i):
        system = {"role": "system", "content": f"Keep rule {i // questions}."}
        return {"input": [system, {"role": "user", "content": f"Begin {i % questions}."}], "target": "yes"}

    return inspect_log("m", first(n - 2, n), each=asked)


def cached_log(cached=20):
    def timed(i):
        return {"total_time": 0.5, "events": [{"event": "model", "cache": "read" if i >= 20 - cached else "write"}]}

    return inspect_log("m", first(18, 20), each=timed)


def save_edited(path):
    """Three scores were changed, and another's explanation. As in Inspect, the summaries have no history."""
    log = inspect_log("m", [1] * 20)
    for sample, original in zip(log["samples"][5:], "IIIC", strict=False):
        sample["scores"]["match"]["history"] = [{"value": original}, {"value": "C", "provenance": {"author": "me"}}]
    return save_eval(path, log, lambda sample: sample | {"scores": {"match": {"value": "C", "history": []}}})


def save_respaced(path):
    """Four passages, whose line breaks the summaries turn into spaces."""
    log = inspect_log("m", first(15, 20), each=lambda i: {"metadata": {"passage": f"Title {i // 5}\nText"}})
    return save_eval(
        path, log, lambda each: each | {"metadata": {"passage": " ".join(each["metadata"]["passage"].split())}}
    )


def part_log(ids, size=200, shuffled=False, **spec):
    """A run on some samples of a larger data set. It passes all but those whose id is a multiple of 5."""
    dataset = {"samples": size, "sample_ids": list(ids), "shuffled": shuffled}
    values = [int(id % 5 > 0) for id in ids]
    return inspect_log("m", values, **{"questions": ids, "each": lambda i: {"id": ids[i]}, "dataset": dataset} | spec)


def save_shards(folder):
    for number, ids in enumerate([range(1, 21), range(21, 41)]):
        path = folder / "run.shards" / str(number) / f"part{number}.eval"
        path.parent.mkdir(parents=True)
        save_eval(path, part_log(ids, 40, config={"sample_id": list(ids)}, task_id=f"t{number}"))
    ledger = [{"shard": str(number), "log": f"part{number}.eval"} for number in range(2)]
    save_eval(folder / "run.eval", part_log(range(1, 41), 40, shards={"ledger": ledger}))


def adaptive_log():
    return inspect_log("m", first(18, 20), dataset={"samples": 4, "sample_ids": [1, 2, 3, 4]})
