from functools import partial

import pytest
from source_support import load_perf_data


@pytest.fixture
def load(tmp_path):
    """Opens bytes as a perf.data file."""
    return partial(load_perf_data, tmp_path)
