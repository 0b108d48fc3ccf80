"""Fixtures for the tests of `tables` and `readers`."""

import pytest

from riskcert.errors import InputError
from riskcert.readers.api import read
from riskcert.tables import buckets, table, text


@pytest.fixture
def write(tmp_path):
    def write(content, name="results.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def losses(write):
    """n, and each candidate's mean loss, from paths, a frame or a file's content. Values are scores unless stated."""

    def losses(data, higher_is_better=True, **options):
        data = write(data) if isinstance(data, str | bytes) else data
        results = read(data, higher_is_better=higher_is_better, **options)
        means = dict(zip(results.names, results.means.tolist(), strict=True))
        return results.n, pytest.approx(means, abs=1e-13)

    return losses


@pytest.fixture
def refusal(losses):
    def refusal(data, **options):
        with pytest.raises(InputError) as caught:
            losses(data, **options)
        return str(caught.value)

    return refusal


@pytest.fixture
def tiny_pieces(monkeypatch):
    """Makes small files take the paths of huge ones: many blocks, stripes of columns, and buckets on disk."""
    monkeypatch.setattr(text, "FIRST_BLOCK", 256)
    monkeypatch.setattr(text, "BLOCK", 300)
    monkeypatch.setattr(table, "CHUNK_CELLS", 200)
    monkeypatch.setattr("riskcert.readers.rows._TALL", 10)
    monkeypatch.setattr("riskcert.readers.long.CHUNK_CELLS", 200)
    monkeypatch.setattr(buckets, "MEMORY", 4000)
    monkeypatch.setattr("riskcert.readers.units.MEMORY", 4000)
    monkeypatch.setattr(buckets, "_FAN_OUT", 3)
