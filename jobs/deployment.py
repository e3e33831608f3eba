"""Ties a file store to one Redis. Any other would take the store's files for orphans."""

import logging
from contextlib import suppress
from typing import cast

from pydantic import BaseModel, Field, ValidationError
from redis import RedisError

from jobs.ledger import Ledger
from jobs.queues import JOB_FILE, job_id_of
from jobs.records import new_id
from jobs.store import Store
from runtime.logs import fields
from runtime.settings import SetupError, variable

log = logging.getLogger("dodgeburn.upkeep")

DEPLOYMENT = "dodgeburn:deployment"


class Mark(BaseModel):
    deployment: str
    private: bool = Field(description="Whether its Redis and its files are in one data folder.")
    spared_until: float = Field(default=0, description="Files up to this time are never swept.")


class StoreClaim:
    def __init__(self, ledger: Ledger, store: Store) -> None:
        self._ledger = ledger
        self._store = store
        self._private = not (ledger.settings.redis_url or ledger.settings.s3_url)
        self._verified: str | None = None

    def verify(self) -> Mark:
        """Mark the store as this deployment's if it is nobody's. Raises SetupError if another's."""
        mark = self._read()
        redis = self._ledger.redis
        if not (stored := redis.get(DEPLOYMENT)) and (name := self._name_for_redis(mark)):
            redis.set(DEPLOYMENT, name, nx=True)
            stored = redis.get(DEPLOYMENT)
        deployment = cast(bytes, stored or b"").decode()
        mark = mark or self._adopt(deployment)
        if mark.deployment != deployment:
            raise SetupError(
                "The file store belongs to a deployment with another Redis. Check "
                f"{variable('redis_url')}, or give this one its own {variable('data_dir')} or "
                f"{variable('s3_url')}. If the other is gone for good, delete "
                f"{self._store.mark_location}."
            )
        self._verified = deployment
        return mark

    def verify_if_reachable(self) -> None:
        """For a start, which may come before Redis's or the bucket's."""
        with suppress(RedisError, OSError):
            self.verify()

    def _name_for_redis(self, mark: Mark | None) -> str | None:
        """One that has lost its data stays unnamed until a process knows it to be the store's."""
        if not mark:
            return self._verified or new_id()
        return mark.deployment if mark.private and self._private else self._verified

    def _read(self) -> Mark | None:
        with suppress(FileNotFoundError, ValidationError):
            return Mark.model_validate_json(self._store.read_mark())
        return None

    def _adopt(self, deployment: str) -> Mark:
        mark = Mark(deployment=deployment, private=self._private)
        files = {name: at for name, at in self._store.listing() if JOB_FILE.fullmatch(name)}
        if files and not any(self._ledger.exists(job_id_of(name)) for name in files):
            mark.spared_until = max(files.values())
            log.warning(
                "this Redis knows none of the files in the store; they are left for you to delete",
                extra=fields(files=len(files)),
            )
        self._store.write_mark(mark.model_dump_json().encode())
        return mark
