import json

import numpy as np
import pytest

from riskcert.errors import InputError

SCORES = np.random.default_rng(0).random(400).round(4)


def csv(rows, header="id,a"):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def examples(n):
    return [(f"q{i}", score) for i, score in enumerate(SCORES[:n])]


@pytest.mark.parametrize("label", ["all", "kaikki", "全体", "", "Over the lot"])
@pytest.mark.parametrize("figure", [np.mean, np.sum])
@pytest.mark.parametrize("places", [2, 4])
def test_a_mean_or_sum_is_left_out_whatever_it_is_called(opened, label, figure, places):
    table, rows = opened(csv([*examples(20), (label, figure(SCORES[:20]).round(places))]))
    assert (rows.height, table.how["summary_rows"]) == (20, 1)
    assert "line 22" in table.notes[-1]


def test_the_whole_file_is_summed_wherever_its_blocks_end(opened, tiny_pieces):
    for n in range(360, 400):
        closing = [("ka", SCORES[:n].mean().round(4)), ("hajonta", SCORES[:n].std().round(4))]
        assert opened(csv(examples(n) + closing))[1].height == n


def test_json_is_summed_across_its_pieces(opened, monkeypatch):
    monkeypatch.setattr("riskcert.tables.table.HEAD_CELLS", 50)
    monkeypatch.setattr("riskcert.tables.json_table.CHUNK_CELLS", 50)
    rows = [*examples(400), ("ka", SCORES.mean().round(4))]
    assert opened("".join(json.dumps({"id": name, "a": score}) + "\n" for name, score in rows))[1].height == 400


@pytest.mark.parametrize("label", ["all", "tutti"])
@pytest.mark.parametrize("n_measures", [1, 25])
def test_a_closing_row_for_each_measure(opened, answers, label, n_measures):
    scores = {f"P_{k}": SCORES[k : k + 20] for k in range(n_measures)} | {"num_ret": np.full(20, 50)}
    rows = [(measure, 100 + query, values[query]) for query in range(20) for measure, values in scores.items()]
    closing = [("runid", label, "mine"), ("num_q", label, 20), ("num_ret", label, 1000), ("gm_map", label, 0.1)]
    closing += [(f"P_{k}", label, scores[f"P_{k}"].mean().round(4)) for k in range(n_measures)]
    content = "".join(f"{measure:<10}\t{query}\t{value}\n" for measure, query, value in rows + closing)
    table, found = opened(content, **answers(content)[0])
    assert (found.height, table.how["summary_rows"]) == (len(rows), len(closing))


@pytest.mark.parametrize("known", [None, 2])
def test_a_total_that_was_added_below_hides_no_closing_row(opened, known):
    rows = [("map", 100 + i, score) for i, score in enumerate(SCORES[:20])]
    rows += [("map", "tutti", SCORES[:20].mean().round(4)), ("Total", "", 11.5)]
    assert opened(csv(rows, "measure,id,score"), summary_rows=known)[1].height == 20


def test_summaries_among_the_examples_are_refused(opened):
    rows = []
    for model, scores in (("a", SCORES[:20]), ("b", SCORES[20:40])):
        rows += [(model, i, score) for i, score in enumerate(scores)] + [(model, "tutti", scores.mean().round(3))]
    with pytest.raises(InputError, match="stand among the examples"):
        opened(csv(rows, "model,id,score"))


MEAN = SCORES[:20].mean().round(4)
REAL = {
    "an odd id with another value": csv([*examples(20), ("bonus", 0.9)]),
    "an ordinary id at the mean": csv([*examples(20), ("q20", MEAN)]),
    "an odd id where all pass": csv([*((i, 1) for i in range(20)), ("bonus", 1)]),
    "an odd id with the only other pass": csv([*((i, int(i == 3)) for i in range(20)), ("bonus", 1)]),
    "an odd id with the usual rating": csv([*((i, 1 + i % 5) for i in range(20)), ("bonus", 3)]),
    "an odd remark": csv(
        [*((*row, f"try {i}") for i, row in enumerate(examples(20))), ("q20", MEAN, "fine")], "id,a,x"
    ),
    "a gap beside the mean": csv([*((i % 5, s) for i, s in enumerate(SCORES[:20])), ("", MEAN)], "a,b"),
    "one of two at the mean": csv([*((*row, row[1]) for row in examples(20)), ("bonus", MEAN, 0.9)], "id,a,b"),
    "a candidate without a digit": csv(
        [(f"q{i}", m, s) for i in range(9) for m, s in (("m1", 0.2), ("m2", 0.3), ("m3", 0.7), ("base", 0.05 * i))],
        "id,model,score",
    ),
}


@pytest.mark.parametrize("case", REAL)
def test_an_example_is_never_left_out(opened, case):
    assert opened(REAL[case])[1].height == REAL[case].count("\n") - 1


def test_a_record_of_closing_rows_is_checked(opened):
    content = csv([*examples(20), ("ka", MEAN)])
    assert opened(content, summary_rows=1)[1].height == 20
    with pytest.raises(InputError, match="line 21 is recorded as a summary"):
        opened(content, summary_rows=2)
