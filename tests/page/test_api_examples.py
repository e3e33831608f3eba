"""The examples of docs/api.md, run as they are printed."""

import re
import subprocess
import sys

from playwright.sync_api import expect

from imaging.reading import read
from tests.page import images
from tests.service.deployment import ROOT


def example(language, service):
    (code,) = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    assert "http://localhost:8000" in code
    return code.replace("http://localhost:8000", service.url)


def run_backend(service, folder, photo, **env):
    (folder / "example.py").write_text(example("python", service))
    (folder / "photo.jpg").write_bytes(photo)
    command = [sys.executable, "example.py", "photo.jpg", "out.jpg"]
    return subprocess.run(
        command, cwd=folder, env=service.env | env, capture_output=True, text=True
    )


def test_the_browser_example_shows_a_picture_on_another_origin(tab, service, site):
    page = f'<input type="file"><img><script type="module">{example("js", service)}</script>'
    (site.folder / "index.html").write_text(page)
    tab.goto(site.url)
    tab.set_input_files(
        "input", {"name": "a.exr", "mimeType": "image/x-exr", "buffer": images.exr()}
    )
    expect(tab.locator("img")).to_have_js_property("naturalWidth", 96)


def test_the_backend_example_makes_ultra_hdr(service, tmp_path):
    assert run_backend(service, tmp_path, images.jpeg()).stderr == ""
    assert read((tmp_path / "out.jpg").read_bytes()).has_gain_map


def test_the_backend_example_sends_its_key_and_reports_a_refusal(guarded, tmp_path):
    ended = run_backend(guarded, tmp_path, images.exr(), DODGEBURN_API_KEY="sesame")
    assert ended.returncode == 1 and "already HDR" in ended.stderr
