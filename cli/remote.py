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
from jobs.records import Job, Problem, new_id
from pipeline.kinds import Options
from pipeline.result import Result

KEY_VARIABLE = "DODGEBURN_API_KEY"
# A poll returns as soon as the job ends, so this only paces the progress bar.
POLL = {"Prefer": "wait=1"}
ABOUT_THE_FILE = {400, 408, 410, 413, 415, 422}
# What a service that is restarting, or the proxy in front of it, answers.
OUTAGES = {502, 503, 504}
OUTAGE_SECONDS = 600


class RemoteEngine:
    def __init__(self, url: str) -> None:
        self.url = url
        self._has_answered = False
        key = os.environ.get(KEY_VARIABLE, "").strip()
        headers = {b"Authorization": b"Bearer " + os.fsencode(key)} if key else {}
        try:
            self.http = httpx.Client(base_url=url, headers=headers, timeout=120)
        except httpx.InvalidURL as error:
            raise click.BadParameter(str(error), param_hint="--server") from error

    def close(self) -> None:
        self.http.close()

    def convert(self, sources: Sequence[Source], options: Options, on_progress: Progress) -> Result:
        job = self._submit(sources, options)
        path = f"jobs/{job.id}"
        try:
            while not job.ended:
                on_progress(job.progress)
                job = self._job(self._request("GET", path, headers=POLL))
            if job.result is None:
                raise FileError(job.error.detail if job.error else "The job was canceled.")
            for file in job.result.files.values():
                # Its own URL may start with the prefix that `url` ends in.
                tail = file.url.partition(job.id)[2]
                file.data = self._request("GET", path + tail).content
            return job.result
        finally:
            # Cancels the job after Ctrl-C, and otherwise frees its files. They expire anyway.
            with suppress(httpx.HTTPError):
                self.http.delete(path, timeout=5)

    def _submit(self, sources: Sequence[Source], options: Options) -> Job:
        with ExitStack() as opened:
            files = [
                (field, (click.format_filename(path.name), opened.enter_context(path.open("rb"))))
                for field, path in sources
            ]
            query = options.model_dump(exclude_defaults=True)
            # An upload that is sent again after an outage must not make a second job.
            once = {"Idempotency-Key": new_id()}
            answer = self._request("POST", options.kind, params=query, files=files, headers=once)
            return self._job(answer)

    def _patiently(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Waits out a full queue and, once the service has been seen to work, an outage."""
        waited = 0
        while True:
            waits = self._has_answered and waited < OUTAGE_SECONDS
            try:
                response = self.http.request(method, path, **arguments)
                if response.status_code == 429:
                    time.sleep(float(response.headers.get("Retry-After", 5)))
                    continue
                if not (waits and response.status_code in OUTAGES):
                    self._has_answered = True
                    return response
            except httpx.HTTPError as error:
                if not waits:
                    raise click.ClickException(f"Cannot reach {self.url}: {error}") from error
            if not waited:
                click.echo(f"Waiting for {self.url} to come back.", err=True)
            time.sleep(1)
            waited += 1

    def _request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        response = self._patiently(method, path, **arguments)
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
