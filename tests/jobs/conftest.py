import pytest

from runtime.settings import Settings
from tests.service.deployment import Deployment


@pytest.fixture
def settings(tmp_path):
    """Settings that name a running Redis."""
    with Deployment(tmp_path) as deployment:
        deployment.start_redis()
        yield Settings(data_dir=deployment.settings["data_dir"], redis_url=None)
