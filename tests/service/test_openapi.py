import subprocess
import sys
from pathlib import Path

from jsonschema_rs import validator_for

from pipeline.kinds import KINDS
from tests.service.test_jobs import WAIT

# No schema can say that bytes are an image, or which hosts and models a deployment has.
CONFIG = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "3xx", "404", "409", "415", "416", "422"]
"""


def test_schemathesis_finds_no_fault(deploy, tmp_path):
    service = deploy(api_keys="key", max_wait=1)
    service.serve(small=True)
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    command += ["--header", "Authorization: Bearer key", "--seed", "1", "--max-examples", "10"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=400)
    assert run.returncode == 0, run.stdout


def test_real_jobs_match_the_document_which_lists_every_option(small):
    document = small.client.get("/openapi.json").json()
    schema = {"$ref": "#/components/schemas/Job", "components": document["components"]}
    for answer in (
        small.post(),
        small.post(headers=WAIT, layer="damaged"),
        small.post(path="/inverse-tonemap", headers=WAIT, stack=True),
    ):
        validator_for(schema).validate(answer.json())
    for kind, described in KINDS.items():
        parameters = document["paths"][f"/{kind}"]["post"]["parameters"]
        in_query = {parameter["name"] for parameter in parameters if parameter["in"] == "query"}
        assert in_query == {*described.options.model_fields, "webhook"}
