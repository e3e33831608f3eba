import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("DODGEBURN_SHARED", "../shared")).resolve()
    if not folder.is_dir():
        pytest.skip(f"needs the reference data, and DODGEBURN_SHARED ({folder}) is not a folder")
    return folder


@pytest.fixture(scope="session")
def pipeline():
    from pipeline.core import Pipeline  # torch is slow to import, and many tests need none

    return Pipeline.load()
