"""A job as clients see it, and as it is stored."""

import re
import secrets
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from imaging.errors import ImageError, TooLargeError, UnknownFormatError
from pipeline.catalogue import ModelName
from pipeline.kinds import KindName, Options
from pipeline.result import Result

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
ID_LENGTH = 32
STOP_NOTE = "stopped"  # a file that tells that an attempt's worker was asked to stop


def new_id() -> str:
    return secrets.token_hex(ID_LENGTH // 2)


def now() -> datetime:
    return datetime.now(UTC)


class Problem(BaseModel):
    """An error, after RFC 9457."""

    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(description="The cause, in plain words.", examples=["The file is empty."])

    @classmethod
    def of(cls, status: int, detail: str) -> Self:
        return cls(title=HTTPStatus(status).phrase, status=status, detail=detail)


class ProblemError(Exception):
    """Ends a request or a job with a problem that its client may read."""

    def __init__(self, status: int, detail: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(detail)
        self.problem = Problem.of(status, detail)
        self.headers = headers or {}


class UnreadableRecordError(ProblemError):
    def __init__(self, stored: bytes) -> None:
        super().__init__(
            410, "The job's record is damaged, or is a later release's. Submit the job again."
        )
        owner = re.search(rb'"owner": ?"([0-9a-f]*)"', stored)
        self.owner = owner[1].decode() if owner else ""


def image_problem(error: ImageError) -> ProblemError:
    statuses = {UnknownFormatError: 415, TooLargeError: 413, ImageError: 422}
    status = next(status for kind, status in statuses.items() if isinstance(error, kind))
    return ProblemError(status, str(error))


class Job(BaseModel):
    id: str = Field(examples=["6f1c0d9be2a44c58a7b3e5d20c9f8a41"])
    kind: KindName
    status: Status = "queued"
    progress: float = Field(default=0, ge=0, le=1)
    queue_position: int | None = Field(
        default=None, description="While queued, the number of jobs ahead: 0 is next."
    )
    options: Options = Field(description="The options in force, defaults included.")
    filename: str | None = Field(default=None, description="The name the upload came with.")
    kept: bool = Field(default=False, description="Whether `source` can name this job.")
    attempts: int = Field(default=0, description="How many times a worker has started it.")
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    expires_at: datetime | None = Field(
        default=None, description="When the job and its files are removed; set once it has ended."
    )
    result: Result | None = None
    error: Problem | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def url(self) -> str:
        return f"/jobs/{self.id}"

    @property
    def model(self) -> ModelName:
        return self.options.worker_model

    def under(self, root_path: str) -> Self:
        """With its files' URLs as clients must ask for them. They are stored without the prefix."""
        if not (root_path and self.result):
            return self
        result = self.result.model_copy(deep=True)
        for file in result.files.values():
            file.url = root_path + file.url
        return self.model_copy(update={"result": result})


class StoredInput(BaseModel):
    field: str
    filename: str | None = None
    identity: str | None = Field(default=None, description="Shared by all uses of a kept file.")

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_field(cls, stored: object) -> object:
        return {"field": stored} if isinstance(stored, str) else stored


class Record(BaseModel):
    """What Redis holds of a job. Later releases must go on reading every earlier version."""

    version: Literal[1] = 1
    job: Job
    owner: str = Field(description="A digest of the API key; empty where there are no keys.")
    request_id: str
    inputs: list[StoredInput]
    ticket: str = Field(default="", description="Its entry in RQ; a new one for each attempt.")
    lost_tickets: list[str] = Field(default=[], description="Of attempts that lost their worker.")
    stops: int = Field(default=0, description="Attempts that an operator's stop cut short.")
    kept_bytes: int = 0
    promised_bytes: int = Field(default=0, description="The most that its results should take.")
    webhook: str | None = None
    idempotency_key: str | None = None
    fingerprint: str | None = None

    def output_file(self, name: str) -> str:
        """Named by attempt, so that two workers on one job never write the same file."""
        return f"{self.ticket}.{name}"

    @property
    def input_files(self) -> list[str]:
        """One for each of `inputs`: ID.file, and for a repeated field ID.file1 and so on."""
        fields = [upload.field for upload in self.inputs]
        return [f"{self.job.id}.{x}{fields[:n].count(x) or ''}" for n, x in enumerate(fields)]

    @property
    def output_files(self) -> list[str]:
        return [self.output_file(name) for name in self.job.result.files] if self.job.result else []

    def attempt_files(self, ticket: str) -> list[str]:
        """All that an attempt may have written."""
        return [f"{ticket}.{x}" for x in ("result", *self.job.options.extra_files, STOP_NOTE)]

    @property
    def spent_files(self) -> list[str]:
        """What an ended job no longer needs."""
        tickets = {self.ticket, *self.lost_tickets}
        written = {name for ticket in tickets for name in self.attempt_files(ticket)}
        return [*(written - set(self.output_files)), *([] if self.job.kept else self.input_files)]

    @property
    def files(self) -> set[str]:
        return {*self.input_files, *self.output_files, *self.spent_files}
