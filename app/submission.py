"""From a request to a queued job: everything is checked before anything is kept."""

import hashlib
import json
from collections.abc import Iterable

from fastapi import Request
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from app.service import Service
from app.uploads import Form, Receiver, declared_size
from app.webhooks import require_allowed
from imaging.errors import AlreadyHdrError, ImageError, TooManyPixelsError
from imaging.reading import probe
from jobs.options import OPTIONS, Kind, Options, TonemapOptions
from jobs.presence import warm_workers
from jobs.records import Job, ProblemError, Record, new_id, now
from jobs.settings import variable

FILE_FIELDS: dict[Kind, tuple[str, ...]] = {
    "tonemap": ("file", "nir"),
    "inverse-tonemap": ("file",),
}


def parse_options(kind: Kind, pairs: Iterable[tuple[str, str]]) -> tuple[Options, str | None]:
    """The options and the webhook that query parameters and form fields give."""
    values: dict[str, str] = {}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            raise ProblemError(422, f"The option {name!r} is given twice, with different values.")
    webhook = values.pop("webhook", None)
    try:
        return OPTIONS[kind].model_validate(values), webhook
    except ValidationError as error:
        known = ", ".join([*OPTIONS[kind].model_fields, "webhook"])
        faults = [
            f"There is no option {fault['loc'][0]!r}; /{kind} takes {known}."
            if fault["type"] == "extra_forbidden"
            else f"{fault['loc'][0]}={fault['input']!r}: {fault['msg']}."
            for fault in error.errors()
        ]
        raise ProblemError(422, " ".join(faults)) from None


class Submission:
    def __init__(self, service: Service, request: Request, kind: Kind, owner: str) -> None:
        self._service = service
        self._request = request
        self._kind = kind
        self._owner = owner
        key = request.headers.get("idempotency-key")
        self._key = hashlib.sha256(key.encode()).hexdigest() if key else None
        self._is_replay = False

    async def accept(self) -> Record:
        service, request = self._service, self._request
        query = request.query_params.multi_items()
        size = declared_size(request, service.settings)
        await run_in_threadpool(self._admit, query, size)
        with Receiver(service.store, service.settings, FILE_FIELDS[self._kind]) as receiver:
            form = await receiver.receive(request)
            return await run_in_threadpool(self._queue, form, [*query, *form.values()])

    def _admit(self, query: list[tuple[str, str]], size: int) -> None:
        """Refuse what can be refused before the body is read."""
        ledger = self._service.ledger
        self._is_replay = ledger.replay(self._owner, self._key) is not None
        self._options(query)
        if not self._is_replay:
            ledger.require_room(self._owner)
        self._service.store.require_space(size)

    def _options(self, pairs: list[tuple[str, str]]) -> tuple[Options, str | None]:
        options, webhook = parse_options(self._kind, pairs)
        if webhook is not None:
            require_allowed(webhook, self._service.settings)
        # Jobs for the bundled models wait for their worker; one for sd15 may never come.
        if isinstance(options, TonemapOptions) and options.model == "sd15" and not self._is_replay:
            workers = warm_workers(self._service.ledger.redis)
            if all(worker.model != "sd15" for worker in workers):
                raise ProblemError(
                    422,
                    "No worker holds the model sd15. Convert the checkpoint with `dodgeburn "
                    f"import-checkpoint FILE`, set {variable('sd15_source')} to its folder or hub "
                    "id, and start `dodgeburn worker --model sd15`.",
                )
        return options, webhook

    def _check_images(self, form: Form) -> None:
        if "file" not in form.files:
            raise ProblemError(422, "The form has no field 'file' with the image.")
        limit = self._service.settings.max_pixels
        for field, upload in form.files.items():
            upload.draft.seek(0)
            try:
                header = probe(upload.draft)
                if header.pixels > limit:
                    raise TooManyPixelsError(header.pixels, limit)
            except ImageError as error:
                if field != "file":
                    error.args = (f"{field}: {error}",)
                raise
            if header.hdr and self._kind == "inverse-tonemap":
                raise AlreadyHdrError

    def _queue(self, form: Form, pairs: list[tuple[str, str]]) -> Record:
        options, webhook = self._options(pairs)
        self._check_images(form)
        filename = form.files["file"].filename
        record = Record(
            job=Job(
                id=new_id(), kind=self._kind, options=options, filename=filename, created_at=now()
            ),
            owner=self._owner,
            request_id=self._request.state.id,
            inputs=list(form.files),
            webhook=webhook,
            idempotency_key=self._key,
        )
        if self._key:
            digests = {field: upload.digest() for field, upload in form.files.items()}
            payload = json.dumps([options.model_dump(), webhook, digests], sort_keys=True)
            record.fingerprint = hashlib.sha256(payload.encode()).hexdigest()
        accepted = self._keep(record, form)
        if accepted.fingerprint != record.fingerprint:
            raise ProblemError(
                422, "This Idempotency-Key has been used with another image or other options."
            )
        return accepted

    def _keep(self, record: Record, form: Form) -> Record:
        store = self._service.store
        for field, upload in form.files.items():
            store.keep(upload.draft, record.input_file(field))
        # If Redis fails here the job may be queued all the same, so the sweep gets its files.
        try:
            accepted = self._service.ledger.submit(record)
        except ProblemError:
            store.delete(record.input_files)
            raise
        if accepted.job.id != record.job.id:
            store.delete(record.input_files)
        return accepted
