"""Results of promptfoo, as `promptfoo eval -o FILE` writes them in JSON, JSON Lines or CSV."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

from riskcert.errors import InputError
from riskcert.readers.logs.run import Figure, Part, Run, Sample, digest, fields_of, is_figure, targets_of, text
from riskcert.tables import limits
from riskcert.tables.cells import shown, tidy
from riskcert.tables.json_table import cell_text
from riskcert.tables.sources import Source
from riskcert.tables.text import Text

TOOL = "promptfoo"
_ADDED = re.compile(r"_|sessionId$")  # variables that promptfoo itself sets
_PROVIDER_ERROR = 2  # failureReason; 1 is a failed assertion
_BY_MODEL = re.compile(
    r"(not-)?(.*-rubric|model-graded-.*|(answer|conversation)-relevance|context-.*|factuality|g-eval|pi|select-best"
    r"|classifier|moderation|trajectory:goal-success|promptfoo:redteam:.*)"
)
# How releases that did not yet set `graderError` begin the reason for a grade that the judge never gave.
_GRADER_FAILED = re.compile(r"API (call )?error|Could not extract JSON from|llm-rubric produced malformed response")
_REDACTED = "[REDACTED]"  # stands for a value that looked like a secret, as an encoded image can
_HISTORY = re.compile(r"\b_conversation\b")  # in a prompt that shows the model the tests before this one
_HEADING = re.compile(r"\[(.*?)\] (.*)", re.DOTALL)  # [provider] prompt
_CELL = re.compile(r"\[(PASS|FAIL|ERROR)\](?: \((-?\d+\.\d\d)((?:, .*?: -?\d+\.\d\d)*)\))?")
_STATUS_COLUMNS = ["status", "score", "named scores"]


def summary_of(value: Any) -> dict[str, Any] | None:
    for summary in (value, value.get("results")) if isinstance(value, dict) else ():
        if isinstance(summary, dict) and {"version", "results", "stats"} <= summary.keys() and "eval" not in summary:
            return summary
    return None


def is_result(value: Any) -> bool:
    return isinstance(value, dict) and {"promptIdx", "testIdx", "success"} <= value.keys()


def _variables(test: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in (test.get("vars") or {}).items() if not _ADDED.match(name)}


def _example(test: dict[str, Any], position: int) -> str:
    """A test is known by its variables, since --repeat gives every repeat a number of its own."""
    content = _variables(test) or {key: test[key] for key in ("description", "assert") if test.get(key)}
    return tidy(text(json.dumps(content, sort_keys=True, ensure_ascii=False))) if content else f"test {position}"


def _score_name(name: str) -> str:
    return text(f"named.{name}" if name in ("pass", "score") else name)


def _judged(assertions: Any) -> Iterator[str]:
    """The metrics that rest on an assertion which a model grades."""
    for assertion in assertions if isinstance(assertions, list) else ():
        if isinstance(assertion, dict):
            inner = list(_judged(assertion.get("assert")))
            if inner or _BY_MODEL.fullmatch(text(assertion.get("type"))):
                yield from ("pass", "score", *inner, _score_name(text(assertion.get("metric"))))


def _assertions(result: dict[str, Any]) -> Iterator[Any]:
    yield from (result.get("testCase") or {}).get("assert") or []
    grading = result.get("gradingResult") or {}
    yield from (each.get("assertion") for each in [grading, *(grading.get("componentResults") or [])] if each)


def _ungraded(grading: Any) -> Iterator[str]:
    """The metrics that rest on a grade which the judge failed to give. promptfoo scores that as a failed assertion."""
    if not isinstance(grading, dict):
        return
    assertion = grading.get("assertion") or {}
    inner = [metric for component in grading.get("componentResults") or [] for metric in _ungraded(component)]
    is_marked = (grading.get("metadata") or {}).get("graderError")
    may_be_judge = not assertion or _BY_MODEL.fullmatch(text(assertion.get("type")))
    if inner or is_marked or (may_be_judge and _GRADER_FAILED.match(text(grading.get("reason")))):
        yield from ("pass", "score", *inner)
        if assertion.get("metric"):
            yield _score_name(text(assertion["metric"]))


def _was_rated_by_hand(result: dict[str, Any]) -> bool:
    """A rating given in promptfoo's viewer overrides the assertions, and is kept as one of the type "human"."""
    return any(isinstance(each, dict) and each.get("type") == "human" for each in _assertions(result))


def _is_cached(result: dict[str, Any]) -> bool:
    response = result.get("response") or {}
    tokens = response.get("tokenUsage") or result.get("tokenUsage") or {}
    return bool(response.get("cached") or (tokens.get("cached") and tokens["cached"] == tokens.get("total")))


def _targets(test: dict[str, Any]) -> tuple[str, ...]:
    """What the assertions compare the output with. A value such as "{{city}}" stands for that variable's."""
    values = [each.get("value") for each in test.get("assert") or [] if isinstance(each, dict)]
    variables = {f"{{{{{name}}}}}": value for name, value in fields_of(test.get("vars")).items()}
    return tuple(label for each in values for label in targets_of(variables.get(text(each).replace(" ", ""), each)))


def _sample(result: dict[str, Any], test: dict[str, Any], position: int) -> Sample:
    passed: Any = result.get("success", result.get("pass"))
    scores = {"pass": {True: "pass", False: "fail"}.get(passed)}
    if "score" in result:
        scores["score"] = cell_text(result["score"])
    scores |= {_score_name(name): cell_text(value) for name, value in (result.get("namedScores") or {}).items()}
    # A failed assertion fills `error` too, but only after there was an output to grade.
    has_no_output = not result.get("gradingResult") and (result.get("response") or {}).get("output") is None
    errored = result.get("failureReason") == _PROVIDER_ERROR or (bool(result.get("error")) and has_no_output)
    ungraded = frozenset(_ungraded(result.get("gradingResult")))
    if any("{{" in metric for metric in ungraded):  # a template, which could stand for any named score
        ungraded = frozenset(scores)
    edited = frozenset(("pass", "score") if _was_rated_by_hand(result) else ())
    id = _example(test, position)
    is_hidden = _REDACTED in id or not any(map(text, _variables(test).values()))
    metadata = (result.get("metadata") or {}) | (test.get("metadata") or {})
    return Sample(
        id,
        scores,
        {"vars": id} | fields_of(test.get("vars")) | fields_of(test.get("metadata")),
        errored,
        question=id if is_hidden else None,
        targets=_targets(test),
        cluster=text(metadata.get("conversationId")) or None,
        usage={name: cell_text(result[name]) for name in ("latencyMs", "cost") if name in result},
        trial=int(position),
        cached=_is_cached(result),
        ungraded=ungraded - edited,
        edited=edited,
    )


def _number_hidden_tests(samples: list[Sample], repeat: int) -> None:
    """Tests that look alike, since their variables are hidden, get ids of their own. The user says if they differ."""
    hidden = [sample for sample in samples if sample.question is not None]
    positions: dict[str, set[int]] = {}
    for sample in hidden:
        positions.setdefault(sample.id, set()).add(sample.trial)
    # The repeats of a test follow one another.
    numbers = {(id, at): rank // repeat + 1 for id, each in positions.items() for rank, at in enumerate(sorted(each))}
    for sample in hidden:
        if len(positions[sample.id]) > repeat:
            sample.id = sample.context = f"{sample.id} #{numbers[sample.id, sample.trial]}"


def _mark_conversations(runs: list[Run], shows_history: bool) -> None:
    """A turn depends on those before it, so a conversation is a cluster. Those with the same turns are repeats."""
    samples = [sample for run in runs for sample in run.samples]
    if shows_history:
        for sample in samples:
            sample.cluster = sample.cluster or "(no conversationId)"
    turns: dict[str, set[str]] = {}
    for sample in samples:
        if sample.cluster:
            turns.setdefault(sample.cluster, set()).add(sample.id)
    if not turns:
        return
    conversations = {name: digest(sorted(ids)) for name, ids in turns.items()}
    distinct = {conversations[name]: ids for name, ids in turns.items()}
    times = Counter(id for ids in distinct.values() for id in ids)
    for sample in samples:
        conversation = conversations.get(sample.cluster or "")
        # A turn such as "Go on" asks something else in each conversation.
        if conversation and times[sample.id] > 1:
            sample.id = f"{sample.id} in conversation {conversation[:8]}"
        sample.cluster = conversation or sample.id
    for run in runs:
        run.clustered_by = "conversationId"


def _reported(totals: dict[str, Any], tests: int) -> dict[str, list[Figure]]:
    sums: dict[str, Any] = {"pass": totals.get("testPassCount"), "score": totals.get("score")}
    return {metric: [Figure(total / tests)] for metric, total in sums.items() if tests and is_figure(total)}


def _name(prompt: dict[str, Any], provider: Any) -> str:
    label = " ".join(text(prompt.get("label") or prompt.get("display") or prompt.get("raw")).split())
    provider = provider.get("label") or provider.get("id") if isinstance(provider, dict) else provider
    return f"{text(provider)}: {label}" if provider else label or "(empty prompt)"


def _from_table(summary: dict[str, Any]) -> Iterator[tuple[int, Sample]]:
    table = summary["table"]
    graded = any("gradingResult" in output for row in table["body"] for output in row["outputs"] if output)
    for position, row in enumerate(table["body"]):
        test = row.get("test") or {"vars": dict(zip(table["head"]["vars"], row["vars"], strict=False))}
        for column, output in enumerate(row["outputs"]):
            if output:
                sample = _sample(output, test, position)
                sample.errored |= graded and not output.get("pass") and not output.get("gradingResult")
                yield column, sample


def _from_results(results: list[dict[str, Any]]) -> Iterator[Sample]:
    # A prompt can change a test's variables as it runs, so one record of each test stands for all. That cannot be done
    # where a second evaluation was appended to the file, since it numbers its tests afresh.
    cases = {r["testIdx"]: r.get("testCase") or r for r in sorted(results, key=lambda r: -r["promptIdx"])}
    appended = len({(r["promptIdx"], r["testIdx"]) for r in results}) < len(results)
    return (_sample(r, r.get("testCase") or r if appended else cases[r["testIdx"]], r["testIdx"]) for r in results)


def _runs(
    source: Source,
    prompts: list[dict[str, Any]],
    found: Iterable[tuple[int, Sample]],
    results: list[Any],
    repeat: int = 1,
) -> list[Run]:
    """A run for each prompt. `found` has each sample with the position of its prompt."""
    runs = _runs_with_samples(source, _candidate_names(prompts), found)
    _number_hidden_tests([sample for run in runs for sample in run.samples], repeat)
    _mark_conversations(runs, _shows_history(prompts))
    _mark_judged(runs, results)
    n_due = _mark_absent(runs)
    for run, prompt in zip(runs, prompts, strict=True):
        run.settings = {"prompt": prompt.get("raw") or prompt.get("id")}
        totals = prompt.get("metrics") or {}
        tests = sum(totals.get(key) or 0 for key in ("testPassCount", "testFailCount", "testErrorCount"))
        if tests > n_due:
            raise InputError(f"{source.name} counts {tests:,} tests but holds {n_due:,}. Export all of them.")
        run.reported = _reported(totals, tests)
    return runs


def _candidate_names(prompts: list[dict[str, Any]]) -> list[str]:
    """Long names are cut short, and those that are then equal get their prompt's number."""
    names = [_name(prompt, prompt.get("provider")) for prompt in prompts]
    short = [name if len(name) <= 80 else name[:77] + "..." for name in names]
    return [name if short.count(name) == 1 else f"{name} #{number}" for number, name in enumerate(short, start=1)]


def _runs_with_samples(source: Source, names: list[str], found: Iterable[tuple[int, Sample]]) -> list[Run]:
    # A list would take a damaged, negative position for one of its last runs.
    runs = {column: Run(TOOL, [source], name, "", [], question_name="vars") for column, name in enumerate(names)}
    for column, sample in found:
        runs[column].samples.append(sample)
    return list(runs.values())


def _shows_history(prompts: list[dict[str, Any]]) -> bool:
    templates = [text(prompt.get(key)) for prompt in prompts for key in ("raw", "label", "display")]
    return any(map(_HISTORY.search, templates))


def _mark_judged(runs: list[Run], results: list[Any]) -> None:
    judged = {metric for result in results for metric in _judged(list(_assertions(result)))}
    # A metric's name may be a template, and then any named score could be the judge's.
    has_template = any("{{" in metric for metric in judged)
    for run in runs:
        run.judged = set(run.metrics) if has_template else judged


def _mark_absent(runs: list[Run]) -> int:
    """Each test is due as often as any run holds it. Returns how many samples that makes for one run."""
    held = [Counter(sample.id for sample in run.samples) for run in runs]
    due: Counter[str] = Counter()
    for counts in held:
        due |= counts
    for run, counts in zip(runs, held, strict=True):
        run.absent = list((due - counts).elements())
    return due.total()


def _of_summary(source: Source, summary: dict[str, Any], repeat: int) -> list[Run]:
    version, results = summary["version"], summary["results"]
    if version == 3:
        found = zip((r["promptIdx"] for r in results), _from_results(results), strict=True)
        return _runs(source, summary["prompts"], found, results, repeat)
    if version == 2:
        outputs = [output for row in summary["table"]["body"] for output in row["outputs"] if output]
        tests = [{"testCase": row.get("test")} for row in summary["table"]["body"]]
        prompts = summary["table"]["head"]["prompts"]
        return _runs(source, prompts, _from_table(summary), [*results, *outputs, *tests], repeat)
    if version == 1:
        labels = list(dict.fromkeys(r["prompt"]["display"] for r in results))
        samples = [(labels.index(r["prompt"]["display"]), _sample(r, r, 0)) for r in results]
        return _runs(source, [{"display": label} for label in labels], samples, results)
    raise InputError(f"{source.name} is in promptfoo's format {version!r}; 1 to 3 are known. Export it as a table.")


def read(source: Source, document: dict[str, Any], summary: dict[str, Any]) -> list[Run]:
    options = ((document.get("config") or {}).get("evaluateOptions") or {}) | (document.get("runtimeOptions") or {})
    runs = _of_summary(source, summary, int(options.get("repeat") or 1))
    if options.get("filterRange"):
        start = int(text(options["filterRange"]).partition(":")[0] or 0)
        for run in runs:
            run.part = Part(start, None)
    return runs


def read_lines(source: Source, records: Iterable[tuple[int, Any]]) -> list[Run]:
    results, keys, prompts = [], [], {}
    for line, result in records:
        if not is_result(result):
            raise InputError(f"{source.name}, line {line} is not a result of {TOOL}. Give the file as it was written.")
        # Here `raw` is the prompt with the test's variables filled in, which cannot name a candidate.
        label = (result.get("prompt") or {}).get("label") or f"prompt {result['promptIdx'] + 1}"
        prompt = {"label": label, "provider": result.get("provider"), "id": result.get("promptId")}
        keys.append((int(result["promptIdx"]), _name(prompt, prompt["provider"]), text(prompt["id"])))
        prompts[keys[-1]] = prompt
        results.append(result)
    columns = {key: column for column, key in enumerate(sorted(prompts))}
    found = zip(map(columns.__getitem__, keys), _from_results(results), strict=True)
    return _runs(source, [prompts[key] for key in columns], found, results)


@dataclass(frozen=True)
class _Header:
    """The header of a CSV export.

    Attributes
    ----------
    position : its place, from 0, among the rows that are not blank.
    outputs : the column of each prompt's output.
    """

    names: list[str]
    position: int
    delimiter: str
    outputs: list[int]


def _rows(content: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    reader = csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [tidy(cell) for cell in row]) for row in reader)
    return ((line, row) for line, row in rows if any(row) and not (len(row) == 1 and row[0].startswith("```")))


def _output_columns(header: list[str], row: list[str]) -> list[int]:
    """Newer exports follow each prompt's column with its status and scores; older ones put them in its cells."""
    names = [name.lower() for name in header]
    newer = [j for j in range(len(header)) if names[j + 1 : j + 4] == _STATUS_COLUMNS]
    cells = enumerate(zip(header, map(_CELL.match, row), strict=False))
    older = [j for j, (name, cell) in cells if cell and (cell[2] or _HEADING.match(name))]
    if newer or not older or any(map(_CELL.match, header)):
        return newer
    return [j for j, name in enumerate(header) if j in older or _HEADING.match(name)]


def _exported(header: list[str], row: list[str], column: int, place: str) -> dict[str, Any] | None:
    """A prompt's cells in one row, as the JSON formats would have them; None if it was not run."""
    older = _CELL.match(row[column])
    if [name.lower() for name in header[column + 1 : column + 4]] == _STATUS_COLUMNS:
        status, score, named = row[column + 1].upper(), row[column + 2], json.loads(row[column + 3] or "{}")
        after = zip(header[column:], row[column:], strict=True)
        reason = next((cell for name, cell in after if name.lower() == "grader reason"), "")
    elif older:
        status, score, named = older[1], older[2], dict(re.findall(r", (.*?): (-?\d+\.\d\d)", older[3] or ""))
        reason = row[column].partition("Fail Reason: ")[2] or row[column][older.end() :].strip()
    else:
        status, score, named, reason = row[column], None, {}, ""
    if status not in ("PASS", "FAIL", "ERROR", ""):
        raise InputError(
            f"{place} has {shown(status)} in place of PASS, FAIL or ERROR. Give the file as it was written."
        )
    # An export does not say which scores the judge was to give, so its failure voids them all.
    errored = status == "ERROR" or (status == "FAIL" and _GRADER_FAILED.match(reason) is not None)
    result = {"pass": status == "PASS", "error": errored, "namedScores": named}
    return result | ({"score": score} if score else {}) if status else None


def _find_header(start: str, delimiter: str | None) -> _Header | None:
    """The header may follow a title. It is the first row, under any delimiter, that shows the most prompts."""
    possible = []
    for mark in delimiter or ",;\t|":
        top = [row for _, row in islice(_rows(start, mark), 20)]
        for position, (row, below) in enumerate(pairwise(top)):
            outputs = _output_columns(row, below) if len(row) == len(below) else []
            if outputs:
                possible.append(_Header(row, position, mark, outputs))
    return min(possible, key=lambda header: (-len(header.outputs), header.position), default=None)


def _exported_samples(name: str, content: str, header: _Header) -> Iterator[tuple[int, Sample]]:
    """Each sample of an export, with the position of its prompt."""
    body = islice(_rows(content, header.delimiter), header.position + 1, None)
    for position, (line, row) in enumerate(body):
        place = f"{name}, line {line}"
        if len(row) != len(header.names):
            raise InputError(
                f"{place} has {len(row):,} fields where the header has {len(header.names):,}. Give the file as {TOOL} "
                "wrote it."
            )
        variables = dict(zip(header.names[: header.outputs[0]], row, strict=False))
        description = variables.pop("Description", None)
        test = {"vars": variables, "description": description, "metadata": {"description": description}}
        for prompt, column in enumerate(header.outputs):
            result = _exported(header.names, row, column, place)
            if result:
                yield prompt, _sample(result, test, position)


def _exported_prompt(heading: str) -> dict[str, Any]:
    parts = _HEADING.match(heading)
    return {"provider": parts[1], "label": parts[2]} if parts else {"label": heading}


def read_csv(source: Source, content: Text, delimiter: str | None) -> list[Run] | None:
    """None if the file is no export of promptfoo."""
    first_block, _ = next(content.blocks())
    header = _find_header(first_block.decode(), delimiter)
    if header is None:
        return None
    whole = "".join(block.decode() for block, _ in content.blocks())
    prompts = [_exported_prompt(header.names[column]) for column in header.outputs]
    runs = _runs(source, prompts, _exported_samples(source.name, whole, header), [])
    runs[0].notes.append(
        "A CSV export rounds scores to two decimals, and does not say how they were graded. If a model graded them, "
        "the guarantee is about that judge's score."
    )
    return runs
