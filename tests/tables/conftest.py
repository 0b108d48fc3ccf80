import polars as pl
import pytest

from riskcert.questions import Question
from riskcert.tables.formats import open_table
from riskcert.tables.options import ReadOptions
from riskcert.tables.sources import find_sources


@pytest.fixture
def opened(write):
    """The table in a path or in a file's content, and all its rows."""

    def opened(data, **options):
        path = write(data) if isinstance(data, str | bytes) else data
        table = open_table(find_sources([path])[0], ReadOptions(**options))
        return table, pl.concat(chunk.frame for chunk in table.chunks(table.columns))

    return opened


@pytest.fixture
def answers(opened):
    """The options of each answer to the question that a file raises."""

    def answers(data, **options):
        with pytest.raises(Question) as caught:
            opened(data, **options)
        return [answer.options for answer in caught.value.answers]

    return answers
