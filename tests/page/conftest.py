from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

from tests.page.browser import PATIENCE_MS, chromium
from tests.service.deployment import Deployment


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """Somebody's own web site: a folder, served at another origin."""
    folder = tmp_path_factory.mktemp("site")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        yield SimpleNamespace(folder=folder, url=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


@pytest.fixture(scope="package")
def service(tmp_path_factory, site):
    """`dodgeburn serve` with the real models."""
    settings = {"cors_origins": site.url, "workers": 1}
    with Deployment(tmp_path_factory.mktemp("page"), **settings) as deployment:
        deployment.serve()
        yield deployment


@pytest.fixture(scope="package")
def guarded(tmp_path_factory):
    """A service with keys and low limits, whose worker only echoes."""
    settings = {"api_keys": "sesame,other", "max_upload_mb": 1, "max_pixels": 100_000, "workers": 1}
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
