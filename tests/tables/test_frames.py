import pandas as pd
import pytest

import riskcert as rc

RUN = pd.DataFrame({"a": [1] * 9 + [0]}, pd.Index([f"q{i}" for i in range(10)], name="id"))


@pytest.mark.parametrize("keys", [[0, 1], ["first", "second"]])
@pytest.mark.parametrize("names", [None, ["epoch"]])
def test_ids_beside_another_level_of_the_index_count_once(losses, keys, names):
    frame = pd.concat([RUN, RUN], keys=keys, names=names)
    assert losses(frame) == (10, {"a": 0.1})
    assert rc.select(scores=frame).certificate.n_examples == rc.select(scores=frame["a"]).certificate.n_examples == 10
    with pytest.raises(rc.InputError, match="repeats"):
        rc.select(scores={"a": frame["a"]})


def test_different_ids_under_several_keys_all_count():
    frame = pd.concat([RUN, RUN.rename(index="other {}".format)], keys=["x", "y"])
    assert [rc.select(scores=each).certificate.n_examples for each in (frame, {"a": frame["a"]})] == [20, 20]
