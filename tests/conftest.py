import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
pytest.register_assert_rewrite("harness")
pytest_plugins = ["harness.reading"]


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("RISKCERT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RISKCERT_DATA does not name the folder of real data")
    return Path(folder)
