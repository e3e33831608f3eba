"""The store in an S3-compatible bucket. Credentials and region are boto3's own AWS_* settings."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import BinaryIO, cast

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from jobs.store import MARK, Store
from runtime.settings import Settings

# Parts are read into memory to be sent, so few at a time keeps the API's memory flat.
TRANSFER = TransferConfig(use_threads=False)


@contextmanager
def _os_errors() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        missing = error.response.get("Error", {}).get("Code") == "NoSuchKey"
        raise (FileNotFoundError if missing else OSError)(str(error)) from error
    except (BotoCoreError, Boto3Error) as error:
        raise OSError(str(error)) from error


class S3Store(Store):
    holds_results = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._bucket, _, folder = str(settings.s3_url).removeprefix("s3://").partition("/")
        self._prefix = f"{folder.strip('/')}/".lstrip("/")
        self.mark_location = f"s3://{self._bucket}/{self._prefix}{MARK}"
        config = Config(
            connect_timeout=5,
            read_timeout=30,
            retries={"mode": "standard"},
            max_pool_connections=40,
        )
        self._client = boto3.client("s3", endpoint_url=settings.s3_endpoint, config=config)

    def draft(self) -> AbstractContextManager[BinaryIO]:
        return tempfile.TemporaryFile(dir=self._folder)

    @contextmanager
    def draft_from(self, name: str) -> Iterator[BinaryIO]:
        with self.draft() as draft:
            with _os_errors(), closing(self.open(name)) as stored:
                shutil.copyfileobj(stored, draft)
            yield draft

    def keep(self, draft: BinaryIO, name: str) -> None:
        draft.seek(0)
        with _os_errors():
            self._client.upload_fileobj(draft, self._bucket, self._prefix + name, Config=TRANSFER)

    def open(self, name: str, start: int = 0) -> BinaryIO:
        with _os_errors():
            answer = self._client.get_object(
                Bucket=self._bucket, Key=self._prefix + name, Range=f"bytes={start}-"
            )
        return cast(BinaryIO, answer["Body"])

    def read(self, name: str) -> bytes:
        with _os_errors():
            return super().read(name)

    def delete(self, names: Iterable[str]) -> None:
        with _os_errors():
            for name in names:
                self._client.delete_object(Bucket=self._bucket, Key=self._prefix + name)

    def listing(self) -> Iterator[tuple[str, float]]:
        pages = self._client.get_paginator("list_objects_v2")
        with _os_errors():
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix, Delimiter="/"):
                for item in page.get("Contents", []):
                    yield item["Key"].removeprefix(self._prefix), item["LastModified"].timestamp()
