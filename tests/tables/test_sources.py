import pytest

from riskcert.errors import InputError
from riskcert.tables.sources import find_sources


def names(*paths):
    return [source.path.name for source in find_sources(paths)]


def test_a_pattern_is_expanded_unless_a_file_has_that_name(write, tmp_path):
    for name in ("logs/b.eval", "logs/a.eval", "logs/c.csv", "logs/old/d.eval", "logs/[ab].eval"):
        write("", name)
    assert names(tmp_path / "logs/?.eval") == ["a.eval", "b.eval"]
    assert names(tmp_path / "**/d.eval") == ["d.eval"]
    assert names(tmp_path / "logs/[ab].eval") == ["[ab].eval"]
    with pytest.raises(InputError, match=r"\*.json.*No such file"):
        names(tmp_path / "logs/*.json")


def test_text_files_count_only_in_a_folder_that_has_no_other_results(write, tmp_path):
    write("", "run.txt")
    assert names(tmp_path) == ["run.txt"]
    write("", "run.csv")
    assert names(tmp_path) == ["run.csv"]
