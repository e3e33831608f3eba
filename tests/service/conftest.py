from contextlib import ExitStack

import pytest

from tests.service.deployment import Deployment


@pytest.fixture
def deploy(tmp_path):
    """Makes a Deployment from settings. Its log is shown if the test fails."""
    with ExitStack() as stack:

        def make(**settings):
            deployment = stack.enter_context(Deployment(tmp_path, **settings))
            stack.callback(lambda: print(deployment.log.read_text()[-3000:]))
            return deployment

        yield make


@pytest.fixture(scope="package")
def small(tmp_path_factory):
    """A service with default settings and the small pipeline, for tests that leave it idle."""
    with Deployment(tmp_path_factory.mktemp("small")) as deployment:
        deployment.serve(small=True)
        yield deployment
