import os
import subprocess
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


@pytest.fixture
def tiny_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if os.geteuid() or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture(scope="package")
def small(tmp_path_factory):
    """A service with default settings and the small pipeline, for tests that leave it idle."""
    with Deployment(tmp_path_factory.mktemp("small")) as deployment:
        deployment.serve(small=True)
        yield deployment
