"""Results of EvalPlus, SAMPLES_eval_results.json."""

import re
from typing import Any

from riskcert.readers.logs.run import Figure, Run, Sample, is_figure, text
from riskcert.tables.sources import Source

TOOL = "EvalPlus"
_VERDICTS = dict.fromkeys(("pass", "success"), "pass") | dict.fromkeys(
    ("fail", "failed", "timeout", "timed out"), "fail"
)


def is_results(value: Any) -> bool:
    if not (isinstance(value, dict) and isinstance(value.get("eval"), dict) and value["eval"]):
        return False
    first = next(iter(value["eval"].values()))
    first = first[0] if isinstance(first, list) and first else first
    return isinstance(first, dict) and ("base_status" in first or {"base", "plus"} <= first.keys())


def is_solution(value: Any) -> bool:
    return (
        isinstance(value, dict) and "task_id" in value and value.keys() - {"task_id"} in ({"solution"}, {"completion"})
    )


def _statuses(attempts: Any) -> list[tuple[str, str | None]]:
    """Of each solution, on the original tests and on the added ones. Older releases kept a list for either."""
    if isinstance(attempts, list):
        return [(attempt["base_status"], attempt.get("plus_status")) for attempt in attempts]
    plus = attempts["plus"] or [[None]] * len(attempts["base"])
    return [(first[0], second[0]) for first, second in zip(attempts["base"], plus, strict=True)]


def read(source: Source, results: dict[str, Any]) -> Run:
    samples, absent = [], []
    for id, attempts in results["eval"].items():
        # The file does not hold the problems, but a hash of them all.
        question = f"{results['hash']} {id}" if results.get("hash") else None
        statuses = _statuses(attempts)
        for base, plus in statuses:
            scores: dict[str, str | None] = {"base": _VERDICTS[base]}
            if plus is not None:
                scores["plus"] = _VERDICTS[plus] if scores["base"] == "pass" else "fail"
            samples.append(Sample(text(id), scores, question=question))
        if not statuses:
            absent.append(text(id))
    model = re.sub(r"[._]?eval_results$", "", source.stem) or source.path.parent.name
    run = Run(TOOL, [source], model, samples[0].id.partition("/")[0], samples, id_name="task_id", absent=absent)
    for metric, figures in (results.get("pass_at_k") or {}).items():
        if is_figure(figures.get("pass@1")):
            run.reported[metric] = [Figure(figures["pass@1"])]
    return run
