import pytest

from models.inverse import InverseToneMapper


@pytest.fixture(scope="session")
def mapper():
    return InverseToneMapper.load()
