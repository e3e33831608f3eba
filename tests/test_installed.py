"""The product as users get it: by `make run`, or from a wheel or a git URL outside the checkout."""

import io
import os
import subprocess
import sys
import venv
from pathlib import Path

import pillow_heif
import pytest

from imaging.reading import read
from tests.imaging.test_hdr_formats import dng
from tests.service.deployment import ROOT, Deployment, until

pytestmark = pytest.mark.slow

PIP = [sys.executable, "-m", "pip", "--quiet"]
STATIC = ROOT / "app" / "page" / "static"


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


def heic():
    file = io.BytesIO()
    pillow_heif.from_bytes("RGB", (64, 48), bytes(range(192)) * 48).save(file)
    return file.getvalue()


def assert_serves(command, home, cwd):
    with Deployment(home) as service:
        process = service.start(command, cwd=cwd)
        until(lambda: process.poll() is not None or service.warm_workers(), seconds=180)
        assert process.poll() is None, service.log.read_text()

        def get(path):
            return service.client.get(path).raise_for_status().content

        files = {str(path.relative_to(STATIC)) for path in STATIC.rglob("[!.]*.*")}
        assert get("/") and get("/docs") and all(get(f"/page/{name}") for name in files)
        scene, photo = get("/page/samples/courtyard.exr"), get("/page/samples/sunset.jpg")
        assert service.post(scene, "/preview").json()["hdr"]
        for data, path, hdr in (
            (scene, "/tonemap", False),
            (dng(), "/tonemap", False),
            (photo, "/inverse-tonemap", True),
            (heic(), "/inverse-tonemap", True),
        ):
            result = read(get(service.ended(service.submit(data, path))["result"]["url"]))
            assert (result.hdr, result.light.size) == (hdr, read(data).light.size)


def test_make_run_serves_the_page_and_runs_both_jobs(tmp_path):
    # `make test` would pass its own ARGS down.
    assert_serves(["make", "run", "ARGS="], tmp_path, ROOT)


@pytest.mark.parametrize("source", ["wheel", f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_a_plain_install_serves_the_page_and_runs_both_jobs(source, tmp_path, monkeypatch):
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

    assert_serves([command, "serve"], home, home)
    for kind, sample, result in (
        ("tonemap", "courtyard.exr", "scene.png"),
        ("inverse-tonemap", "sunset.jpg", "photo.exr"),
    ):
        source = STATIC / "samples" / sample
        subprocess.run([command, kind, source, "-o", result], cwd=home, check=True)
        assert read((home / result).read_bytes()).light.size == read(source.read_bytes()).light.size
