import pandas as pd
import pytest

import riskcert as rc
from riskcert.tables.frames import named_columns, table_of_frame

RUN = pd.DataFrame({"a": [1] * 9 + [0]}, pd.Index([f"q{i}" for i in range(10)], name="id"))
PLAIN = RUN.reset_index(drop=True)


@pytest.mark.parametrize("keys", [[0, 1], ["epoch 1", "epoch 2"]])
def test_ids_beside_another_level_of_the_index_count_once(losses, keys):
    frame = pd.concat([RUN, RUN], keys=keys, names=["epoch"])
    assert losses(frame) == (10, {"a": 0.1})
    for scores in (frame, frame["a"], {"a": frame["a"]}):
        assert rc.select(scores=scores).certificate.n_examples == 10


def test_different_ids_under_several_keys_all_count():
    frame = pd.concat([RUN, RUN.rename(index="other {}".format)], keys=["x", "y"])
    assert [rc.select(scores=each).certificate.n_examples for each in (frame, {"a": frame["a"]})] == [20, 20]


@pytest.mark.parametrize("given", [lambda frame: frame, lambda frame: dict(frame.items())], ids=["frame", "mapping"])
@pytest.mark.parametrize(
    ("frame", "levels"),
    [
        (PLAIN, []),
        (RUN, ["id"]),
        (pd.concat([PLAIN, PLAIN]), ["index"]),
        (pd.concat([PLAIN, PLAIN], keys=[0, 1]), ["level_0", "level_1"]),
        (pd.concat([RUN, RUN], keys=[0, 1]), ["level_0", "id"]),
        (pd.concat([RUN, RUN], keys=[0, 1]).assign(level_0=1), ["level_0_", "id"]),
    ],
)
def test_every_level_of_an_index_is_a_column(given, frame, levels):
    table = table_of_frame(given(frame), {"(groups)": frame["a"]})
    assert table.columns == [*frame.columns, *levels, "(groups)"]
    assert table.index_columns == levels
    for position, name in enumerate(levels):
        assert table.head[name].to_list() == frame.index.get_level_values(position).to_list()


def test_a_caller_that_ignores_the_index_is_given_no_repeats():
    with pytest.raises(rc.InputError, match="repeats"):
        named_columns({"a": pd.concat([RUN, RUN])["a"]})
