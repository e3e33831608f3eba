"""The S3 store, against SeaweedFS on loopback."""

import shutil
from contextlib import suppress

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.service.deployment import free_port, png, until
from tests.service.test_jobs import WAIT_FOR_IMAGE, problem

AWS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def start_seaweed(service, port):
    if not (weed := shutil.which("weed")):
        pytest.skip("needs SeaweedFS's `weed` on PATH (conda-forge: seaweedfs)")
    folder = service.folder / "seaweed"
    folder.mkdir()
    command = [weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    for part in ("master", "volume", "filer", "s3"):
        command += [f"-{part}.port={port if part == 's3' else free_port()}"]
        command += [f"-{part}.port.grpc={free_port()}"]
    command += [f"-{part}.localSocket={part}.sock" for part in ("filer", "s3")]
    command += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-master.telemetry=false"]
    return service.start(command, cwd=folder)


def make_bucket(endpoint):
    s3 = boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id=AWS["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=AWS["AWS_SECRET_ACCESS_KEY"],
        region_name=AWS["AWS_DEFAULT_REGION"],
        config=Config(retries={"total_max_attempts": 1}, defaults_mode="legacy"),
    )

    def once_it_works(call, **arguments):
        def attempt():
            with suppress(BotoCoreError, ClientError):
                return call(Bucket="photos", **arguments)

        until(attempt)

    # It makes buckets a moment before it has a volume to store objects in.
    once_it_works(s3.create_bucket)
    once_it_works(s3.put_object, Key="hdr/notes.txt", Body=b"not the service's")
    return s3


def test_an_api_and_a_worker_with_no_folder_in_common_share_a_bucket(deploy, tmp_path):
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    service = deploy(s3_url="s3://photos/hdr", s3_endpoint=endpoint, upload_timeout=2)
    service.env |= AWS
    service.start_redis()
    seaweed = start_seaweed(service, port)
    service.start_api(result_ttl=4)
    service.start_worker(small=True, data_dir=tmp_path / "apart", redis_url=service.redis_url)
    s3 = make_bucket(endpoint)

    def stored():
        keys = [item["Key"] for item in s3.list_objects_v2(Bucket="photos")["Contents"]]
        return [key for key in keys if key != "hdr/deployment.json"]

    data = png() + bytes(range(256)) * 40_000  # large enough to go in parts
    answer = service.post(data, headers=WAIT_FOR_IMAGE, keep=True)
    source = answer.headers["location"].removeprefix("/jobs/")
    again = service.post(b"", headers=WAIT_FOR_IMAGE, source=source)
    assert answer.content == again.content == data
    service.client.delete(again.headers["location"])
    url = answer.headers["content-location"]
    part = service.client.get(url, headers={"Range": "bytes=1000-2999999"})
    assert (part.status_code, part.content) == (206, data[1000:3_000_000])
    until(lambda: len(stored()) == 3)
    assert service.files() == []

    assert service.client.delete(answer.headers["location"]).status_code == 204
    assert stored() == ["hdr/notes.txt"]
    until(lambda: "Contents" in s3.list_objects_v2(Bucket="photos", Prefix="hdr/deployment"))
    s3.put_object(Bucket="photos", Key=f"hdr/{'a' * 32}.file", Body=b"of no job")
    until(lambda: stored() == ["hdr/notes.txt"])

    seaweed.kill()
    assert "file store" in problem(service.post(), 503)
