"""From a request to a queued job: everything is checked before anything is kept."""

import hashlib
import os
from contextlib import ExitStack

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from app.idempotency import fingerprint, require_same
from app.parameters import Handling, parse_options
from app.preferences import preferred_format
from app.service import Service
from app.uploads import Form, Receiver, declared_size
from app.webhooks import require_allowed
from imaging.reading import probe
from jobs.presence import warm_workers
from jobs.records import Job, ProblemError, Record, StoredInput, new_id, now
from jobs.space import most_result_bytes
from pipeline.admission import OpenFile, admit
from pipeline.catalogue import MODELS
from pipeline.kinds import Kind, Options

NO_SOURCE = "There is no job with the id in `source`. It may have expired or been deleted."


def kept_record(service: Service, owner: str, job_id: str) -> Record:
    """The job that `source` names."""
    source = service.ledger.find(job_id)
    if source is None or source.owner != owner:
        raise ProblemError(404, NO_SOURCE)
    if not source.job.kept:
        raise ProblemError(409, "The job in `source` was not given keep=true.")
    return source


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
            return await run_in_threadpool(self._queue, form, [*query, *form.values()], receiver)

    def _admit(self, query: list[tuple[str, str]], size: int) -> None:
        """Refuse what can be refused before the body is read."""
        ledger = self._service.ledger
        self._is_replay = ledger.replay(self._owner, self._key) is not None
        self._options(query)
        if not self._is_replay:
            ledger.require_room(self._owner)
        self._service.store.require_space(size)

    def _options(self, pairs: list[tuple[str, str]], **defaults: str) -> tuple[Options, Handling]:
        options, handling = parse_options(self._kind, pairs, **defaults)
        if handling.webhook is not None:
            require_allowed(handling.webhook, self._service.settings)
        model = options.worker_model
        if (advice := MODELS[model].how_to_serve) and not self._is_replay:
            workers = warm_workers(self._service.ledger.redis)
            if all(worker.model != model for worker in workers):
                raise ProblemError(422, f"No worker holds the model {model}. {advice}")
        return options, handling

    def _queue(self, form: Form, pairs: list[tuple[str, str]], drafts: ExitStack) -> Record:
        format = dict(pairs).get("format") or preferred_format(self._request.headers, self._kind)
        options, handling = self._options(pairs, format=format)
        if handling.source is not None:
            if any(map(_size, form.files)):
                raise ProblemError(422, "`source` stands in for the upload. Send no file with it.")
            form.files.clear()  # an empty body reads as an empty file
        record = self._record(options, handling, form)
        if earlier := self._service.ledger.replay(self._owner, self._key):
            return require_same(earlier, record)  # even if its source is gone by now
        if handling.source is not None:
            record.inputs = self._borrow(handling.source, form, drafts)
        image = form.image()
        admit(form.files, options, self._service.settings.max_pixels)
        header = probe(image.file)
        record.job.filename = image.filename
        record.promised_bytes = most_result_bytes(header.width, header.height, options)
        record.kept_bytes = sum(map(_size, form.files)) if handling.keep else 0
        return require_same(self._keep(record, form), record)

    def _record(self, options: Options, handling: Handling, form: Form) -> Record:
        keep = handling.keep
        record = Record(
            job=Job(id=new_id(), kind=options.kind, options=options, kept=keep, created_at=now()),
            owner=self._owner,
            request_id=self._request.state.id,
            inputs=[
                StoredInput(field=x.field, filename=x.filename, identity=new_id() if keep else None)
                for x in form.files
            ],
            webhook=handling.webhook,
            idempotency_key=self._key,
        )
        if self._key:
            record.fingerprint = fingerprint(record, handling, form.files)
        return record

    def _borrow(self, job_id: str, form: Form, drafts: ExitStack) -> list[StoredInput]:
        """Fill the form with a kept job's files, as the new job's own."""
        source = kept_record(self._service, self._owner, job_id)
        stored = zip(source.input_files, source.inputs, strict=True)
        taken = {name: x for name, x in stored if x.field in self._kind.file_fields}
        try:
            for name, upload in taken.items():
                draft = drafts.enter_context(self._service.store.draft_from(name))
                form.files.append(OpenFile(draft, upload.field, upload.filename))
        except FileNotFoundError:
            raise ProblemError(404, NO_SOURCE) from None
        return list(taken.values())

    def _keep(self, record: Record, form: Form) -> Record:
        store, ledger = self._service.store, self._service.ledger

        def require_space() -> None:
            store.require_space(0, record.promised_bytes, ledger.promised_to(self._owner))

        # If Redis fails here the job may be queued all the same, so the sweep gets its files.
        try:
            for upload, name in zip(form.files, record.input_files, strict=True):
                store.keep(upload.file, name)
            accepted = ledger.submit(record, require_space)
        except ProblemError, OSError:
            store.delete(record.input_files)
            raise
        if accepted.job.id != record.job.id:
            store.delete(record.input_files)
        return accepted


def _size(upload: OpenFile) -> int:
    return upload.file.seek(0, os.SEEK_END)
