import tempfile

import polars as pl

from riskcert.tables.buckets import buckets


def test_rows_on_disk_have_no_name_that_a_signal_could_leave_behind(tiny_pieces, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    found = buckets((pl.DataFrame({"id": range(top, top + 100)}) for top in range(0, 1000, 100)), "id")
    first = next(found)
    assert (first.height < 1000, list(tmp_path.iterdir())) == (True, [])
    assert first.height + sum(frame.height for frame in found) == 1000
