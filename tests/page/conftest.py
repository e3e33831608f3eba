import pytest

from tests.page.browser import PATIENCE_MS, chromium
from tests.service.deployment import Deployment


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """`dodgeburn serve` with the real models."""
    with Deployment(tmp_path_factory.mktemp("page")) as deployment:
        deployment.serve()
        yield deployment


@pytest.fixture(scope="package")
def guarded(tmp_path_factory):
    """A service with a key and low limits, whose worker only echoes."""
    settings = {"api_keys": "sesame", "max_upload_mb": 1, "max_pixels": 100_000}
    with Deployment(tmp_path_factory.mktemp("guarded"), **settings) as deployment:
        deployment.serve(small=True)
        yield deployment


# Playwright holds an event loop while it runs, which other modules' tests must not find.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    """A fresh tab. An uncaught error in it fails the test."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        tab, errors = context.new_page(), []
        tab.set_default_timeout(PATIENCE_MS)
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
    assert not errors
