import pytest

from riskcert.questions import Question
from riskcert.readers.api import read


@pytest.fixture
def scores(tmp_path):
    """n, and each candidate's mean score, from some paths or else the temporary folder."""

    def scores(data=tmp_path, **options):
        table = read(data, higher_is_better=True, **options)
        return table.n, dict(zip(table.names, (1 - table.means).round(12).tolist(), strict=True))

    return scores


@pytest.fixture
def answered(scores):
    """The scores under each answer to the question, with these words, that the temporary folder raises."""

    def answered(words, **options):
        with pytest.raises(Question) as caught:
            scores(**options)
        assert words in caught.value.seen
        readings = [options | dict(answer.options) for answer in caught.value.answers]
        return [scores(**{name: value for name, value in each.items() if value is not None}) for each in readings]

    return answered
