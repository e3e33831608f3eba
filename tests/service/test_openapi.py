import os
import subprocess
import sys
from io import BytesIO
from pathlib import Path

from jsonschema_rs import validator_for

from app.parameters import Handling
from pipeline.kinds import KINDS
from tests.service.deployment import png, until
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
        assert in_query == {*described.options.model_fields, *Handling.model_fields}


def test_a_generated_client_uploads_polls_and_downloads(deploy, tmp_path, monkeypatch):
    service = deploy(api_keys="key")
    service.serve(small=True)
    # The generator looks for ruff on PATH, and warns if it is not there.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    command = ["openapi-python-client", "generate", "--url", f"{service.url}/openapi.json"]
    command += ["--meta", "none", "--output-path", "generated", "--fail-on-warning"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    monkeypatch.syspath_prepend(tmp_path)
    from generated import AuthenticatedClient, models, types
    from generated.api.jobs import get_job, get_result, inverse_tonemap, list_jobs, tonemap

    with AuthenticatedClient(service.url, "key", httpx_args={"trust_env": False}) as client:

        def result(job):
            until(lambda: get_job.sync(job.id, client=client).status == models.JobStatus.SUCCEEDED)
            return get_result.sync(job.id, client=client).payload.read()

        frames = [types.File(BytesIO(png(shade)), f"{shade}.png") for shade in (60, 200)]
        form = models.TonemapFilesBody(file=frames)
        bracket = tonemap.sync(client=client, body=form, exposure=1.5, keep=True)
        assert (bracket.options.exposure, result(bracket)) == (1.5, png(60) + png(200))
        ultrahdr = models.InverseTonemapFormat.ULTRAHDR
        again = inverse_tonemap.sync(client=client, source=bracket.id, format_=ultrahdr)
        assert isinstance(again.options, models.InverseOptions)
        assert result(again) == png(60) + png(200)
        plain = tonemap.sync(client=client, body=types.File(BytesIO(png())))
        assert result(plain) == png()
        assert [x.id for x in list_jobs.sync(client=client).jobs] == [
            plain.id,
            again.id,
            bracket.id,
        ]
        assert tonemap.sync(client=client, source=plain.id).status == 409
