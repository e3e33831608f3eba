"""Conversion by a running service."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import click
import httpx
from pydantic import ValidationError

from cli.engine import FileError, Progress, Source
from jobs.records import Job, Problem
from pipeline.kinds import Options
from pipeline.result import Result

KEY_VARIABLE = "DODGEBURN_API_KEY"
# A poll returns as soon as the job ends, so this only paces the progress bar.
POLL = {"Prefer": "wait=1"}
ABOUT_THE_FILE = {400, 408, 410, 413, 415, 422}


class RemoteEngine:
    def __init__(self, url: str, options: Options) -> None:
        self.url = url
        self.options = options
        key = os.environ.get(KEY_VARIABLE, "").strip()
        headers = {b"Authorization": b"Bearer " + os.fsencode(key)} if key else {}
        try:
            self.http = httpx.Client(base_url=url, headers=headers, timeout=120)
        except httpx.InvalidURL as error:
            raise click.BadParameter(str(error), param_hint="--server") from error

    def close(self) -> None:
        self.http.close()

    def convert(self, sources: Sequence[Source], on_progress: Progress) -> Result:
        job = self._submit(sources)
        try:
            while not job.ended:
                on_progress(job.progress)
                job = self._job(self._request("GET", job.url, headers=POLL))
            if job.result is None:
                raise FileError(job.error.detail if job.error else "The job was canceled.")
            for file in job.result.files.values():
                file.data = self._request("GET", file.url).content
            return job.result
        finally:
            # Cancels the job after Ctrl-C, and otherwise frees its files. They expire anyway.
            with suppress(httpx.HTTPError):
                self.http.delete(job.url, timeout=5)

    def _submit(self, sources: Sequence[Source]) -> Job:
        with ExitStack() as opened:
            files = [
                (field, (click.format_filename(path.name), opened.enter_context(path.open("rb"))))
                for field, path in sources
            ]
            query = self.options.model_dump(exclude_unset=True)
            return self._job(self._request("POST", self.options.kind, params=query, files=files))

    def _request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        try:
            while (response := self.http.request(method, path, **arguments)).status_code == 429:
                time.sleep(float(response.headers.get("Retry-After", 5)))
        except httpx.HTTPError as error:
            raise click.ClickException(f"Cannot reach {self.url}: {error}") from error
        if response.is_success:
            return response
        try:
            detail = Problem.model_validate_json(response.content).detail
        except ValidationError:
            detail = response.reason_phrase
        if response.status_code in ABOUT_THE_FILE:
            raise FileError(detail)
        hint = f" Put a valid key in {KEY_VARIABLE}." if response.status_code == 401 else ""
        raise click.ClickException(f"{self.url} answered {response.status_code}: {detail}{hint}")

    def _job(self, response: httpx.Response) -> Job:
        try:
            return Job.model_validate_json(response.content)
        except ValidationError:
            raise click.ClickException(f"{self.url} does not answer as Dodgeburn does.") from None
