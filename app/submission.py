"""From a request to a queued job: everything is checked before anything is kept."""

import hashlib
import json
from collections.abc import Iterable

from fastapi import Request
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from app.service import Service
from app.uploads import Form, Receiver, declared_size, digest
from app.webhooks import require_allowed
from jobs.presence import warm_workers
from jobs.records import Job, ProblemError, Record, StoredInput, new_id, now
from pipeline.admission import admit
from pipeline.catalogue import MODELS
from pipeline.kinds import Kind, Options


def parse_options(kind: Kind, pairs: Iterable[tuple[str, str]]) -> tuple[Options, str | None]:
    """The options and the webhook that query parameters and form fields give."""
    values: dict[str, str] = {}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            raise ProblemError(422, f"The option {name!r} is given twice, with different values.")
    webhook = values.pop("webhook", None)
    try:
        return kind.parse(values), webhook
    except ValidationError as error:
        known = ", ".join([*kind.options.model_fields, "webhook"])
        faults = [
            f"There is no option {fault['loc'][0]!r}; /{kind.name} takes {known}."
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
        with Receiver(service.store, service.settings, self._kind.file_fields) as receiver:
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
        model = options.worker_model
        if (advice := MODELS[model].how_to_serve) and not self._is_replay:
            workers = warm_workers(self._service.ledger.redis)
            if all(worker.model != model for worker in workers):
                raise ProblemError(422, f"No worker holds the model {model}. {advice}")
        return options, webhook

    def _queue(self, form: Form, pairs: list[tuple[str, str]]) -> Record:
        options, webhook = self._options(pairs)
        filename = form.image().filename
        admit(form.files, options, self._service.settings.max_pixels)
        record = Record(
            job=Job(
                id=new_id(), kind=options.kind, options=options, filename=filename, created_at=now()
            ),
            owner=self._owner,
            request_id=self._request.state.id,
            inputs=[StoredInput(field=x.field, filename=x.filename) for x in form.files],
            webhook=webhook,
            idempotency_key=self._key,
        )
        if self._key:
            digests = {upload.field: digest(upload) for upload in form.files}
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
        for upload, name in zip(form.files, record.input_files, strict=True):
            store.keep(upload.file, name)
        # If Redis fails here the job may be queued all the same, so the sweep gets its files.
        try:
            accepted = self._service.ledger.submit(record)
        except ProblemError:
            store.delete(record.input_files)
            raise
        if accepted.job.id != record.job.id:
            store.delete(record.input_files)
        return accepted
