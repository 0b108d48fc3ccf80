import pytest

from riskcert.readers.api import read


def rows(header, *lines):
    return "\n".join([header, *lines]) + "\n"


def test_a_late_fraction_is_not_lost(losses):
    content = rows("id,a", *(f"{i},0" for i in range(30_000)), "last,0.4")
    assert losses(content, higher_is_better=False) == (30_001, {"a": 0.4 / 30_001})


def test_a_late_fraction_in_a_later_block_is_not_lost(write):
    results = read(write(rows("id,a", *(f"{i},0" for i in range(90_000)), "last,0.4")), higher_is_better=False)
    assert (results.summary.sums[0], results.summary.binary) == (0.4, False)


def test_007_is_not_7(losses):
    assert losses("id,a\n007,1\n7,0\n7.0,0\n") == (3, {"a": 2 / 3})
    assert losses("id,model,score\n007,a,1\n7,a,0\n7,b,1\n007,b,1\n") == (2, {"a": 0.5, "b": 0})


@pytest.mark.parametrize(
    ("cell", "rule"),
    [("7", "outside the range"), ("inf", "outside the range"), ("-0.1", "outside"), ("timeout", "--missing worst"),
     ("", "--missing worst"), ("nan", "--missing worst"), ("#DIV/0!", "--missing worst"), ("about 1", "not a number"),
     ("1_0", "not a number"), ('"1,000"', "--decimal")],
)  # fmt: skip
def test_a_bad_cell_is_named(refusal, cell, rule):
    message = refusal(f"id,a,b\nx,1,0\ny,1,{cell}\nz,0,1\n")
    assert "line 3 ('y'), column 'b'" in message
    assert rule in message


@pytest.mark.parametrize("cell", ["7", "inf", "about 1"])
def test_missing_worst_excuses_only_gaps(refusal, cell):
    assert cell in refusal(f"id,a\nx,1\ny,{cell}\n", missing="worst")


def test_words_and_percentages(losses):
    content = "id,a,b,c,d\nx,TRUE,Pass,yes,85%\ny,false,PASS, No ,5 %\n"
    assert losses(content) == (2, {"a": 0.5, "b": 0, "c": 0.5, "d": 0.55})


def test_a_percentage_is_in_the_units_of_the_range(losses, refusal):
    assert losses("id,a\nx,85%\ny,5\n", higher_is_better=False, value_range=(0, 100)) == (2, {"a": 0.45})
    assert "percentage" in refusal("id,a\nx,85%\ny,5\n", value_range=(0, 10))


def test_words_that_contradict_the_options_are_refused(refusal):
    assert "--scores" in refusal("id,a\nx,pass\ny,fail\n", higher_is_better=False)
    assert "--value-range" in refusal("id,a\nx,true\ny,false\n", value_range=(0, 100), higher_is_better=False)


def test_ambiguous_separators_are_settled_by_an_option(losses, refusal):
    wide = {"value_range": (0, 2000), "higher_is_better": False}
    for content, mark in [("id;a\nx;1.500\ny;500\n", ","), ('id,a\nx,"1,500"\ny,500\n', ".")]:
        assert "--decimal" in refusal(content, **wide)
        assert losses(content, decimal=mark, **wide) == (2, {"a": 0.5})
    assert losses('{"a": "1,500"}\n{"a": 1998.5}', decimal=",", **wide) == (2, {"a": 0.5})
    assert losses("id;a\nx;1.499,5\ny;500,5\n", **wide) == (2, {"a": 0.5})
