"""The package as users get it: from a wheel or a git URL, outside the checkout."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from imaging.reading import read
from tests.service.deployment import ROOT, Deployment, until

pytestmark = pytest.mark.slow

PIP = [sys.executable, "-m", "pip", "--quiet"]


def install(source, folder):
    """A new environment with only what a plain install brings."""
    if source == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        (source,) = folder.glob("*.whl")
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv" / "bin" / "python"
    locked = ["--no-compile", "--constraint", ROOT / "requirements.lock"]
    subprocess.run([*PIP, "--python", python, "install", *locked, source], check=True)
    return python.with_name("dodgeburn")


@pytest.mark.parametrize("source", ["wheel", f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_it_serves_the_page_and_runs_both_jobs(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # Where Redis lies beside this interpreter, the new one would not find it.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    command = install(source, tmp_path)
    home = tmp_path / "home"
    (home / "models").mkdir(parents=True)
    (home / "models" / "__init__.py").write_text("raise ImportError('a namesake, not ours')")
    where = "import app, cli, models, sys; print(*sys.path, app.__file__)"
    paths = subprocess.check_output([command.with_name("python"), "-Pc", where], text=True).split()
    assert str(ROOT) not in paths and paths[-1].startswith(str(tmp_path))

    with Deployment(home) as service:
        process = service.start([command, "serve"], cwd=home)
        until(lambda: process.poll() is not None or service.warm_workers(), seconds=180)
        assert process.poll() is None, service.log.read_text()

        def get(path):
            return service.client.get(path).raise_for_status().content

        samples = re.findall(r'data-sample="(.+?)"', get("/").decode())
        static = ROOT / "app" / "page" / "static"
        files = {str(path.relative_to(static)) for path in static.rglob("[!.]*.*")}
        assert samples and all(get(f"/page/{name}") for name in files)
        scene, photo = get("/page/samples/courtyard.exr"), get("/page/samples/sunset.jpg")
        assert service.post(scene, "/preview").json()["hdr"]
        for data, path, hdr in ((scene, "/tonemap", False), (photo, "/inverse-tonemap", True)):
            result = read(get(service.ended(service.submit(data, path))["result"]["url"]))
            assert (result.hdr, result.light.size) == (hdr, read(data).light.size)

    (home / "scene.exr").write_bytes(scene)
    subprocess.run([command, "tonemap", "scene.exr", "-o", "scene.png"], cwd=home, check=True)
    assert read((home / "scene.png").read_bytes()).light.size == (1024, 512)
