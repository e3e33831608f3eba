import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from cli.main import main


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("DODGEBURN_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def run():
    return lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)


@pytest.fixture
def save():
    def save(data, *names):
        for path in map(Path, names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)

    return save
