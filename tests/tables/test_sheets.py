import pytest


@pytest.mark.parametrize("missing", [None, "worst"])
def test_a_short_or_long_row_is_refused(refusal, missing):
    assert "line 3 has 2 fields where the header has 3" in refusal("id,a,b\nx,1,0\ny,1\nz,0,0\n", missing=missing)
    assert "line 3 has 4 fields" in refusal("id,a,b\nx,1,0\ny,0,5,1\nz,0,0\n", missing=missing)


def test_a_duplicate_header_is_refused(refusal):
    assert "columns 2 and 3 are both named 'a'" in refusal("id,a,a \nx,1,0\ny,1,1\n")


def test_a_file_without_a_header_loses_no_row(losses, refusal):
    for content in ["0.5,1\n0.25,0\n0,1\n", "x,0.5,1\ny,0.25,0\nz,0,1\n"]:
        assert "--header-row 0" in refusal(content)
    assert losses("x,0.5,1\ny,0.25,0\nz,0,1\n", header_row=0) == (3, {"column 2": 0.75, "column 3": 1 / 3})


def test_candidates_may_be_named_by_numbers(losses):
    assert losses("id,0.1,0.01\nx,1,0\ny,1,0\n") == (2, {"0.1": 0, "0.01": 1})
    assert losses(",0,1\n0,1,0\n1,1,0\n") == (2, {"0": 0, "1": 1})


def test_an_example_may_be_called_like_a_total(losses, refusal):
    assert losses("id,a\nmean,1\nadd,0\nmax,1\n") == (3, {"a": 1 / 3})
    assert "like a summary" in refusal("id,a\nx,1\ny,0\nMean,0.5\nz,1\n")
