"""Prints what the API's image installs: every dependency but the models', and the S3 extra."""

import re
import tomllib
from pathlib import Path

FOR_MODELS = re.compile(r"(torch|diffusers|einops|huggingface-hub|safetensors)\b")

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["s3"]:
    if not FOR_MODELS.match(requirement):
        print(requirement)
