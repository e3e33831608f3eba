"""Runs a job on many files: the progress bar, safe writing and the list of failures."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from cli.engine import Engine, FileError, Progress, Source
from cli.flags import given, options_from
from cli.plan import Task, make_plan
from cli.terminal import printable
from pipeline.kinds import KINDS, KindName, Options
from pipeline.kinds.base import IMAGE

TICKS = 100  # of the progress bar, to a file


def convert(
    name: KindName,
    inputs: Sequence[str],
    output: str,
    force: bool,
    server: str | None,
    **flags: Any,
) -> None:
    kind, flags = KINDS[name], given(flags)
    extras = [Source(x.name, flags.pop(x.name)) for x in kind.extra_inputs if x.name in flags]
    plan = make_plan(kind, inputs, output, flags.get("format"))
    options = options_from(kind, flags | {"format": plan.format})
    if extras and len(plan.tasks) > 1:
        raise click.UsageError(f"--{extras[0].field} belongs to one image, and IN names several.")
    batch = Batch(plan.tasks, options, force, extras)
    batch.failures += [(argument, "Found no such image.") for argument in plan.unmatched]
    try:
        batch.run(_engine(server, options))
    finally:
        batch.report()
    if batch.failures:
        sys.exit(1)


def _engine(server: str | None, options: Options) -> Engine:
    if server is None:
        from cli.local import LocalEngine

        return LocalEngine(options)
    from cli.remote import RemoteEngine

    return click.get_current_context().with_resource(closing(RemoteEngine(server, options)))


class Batch:
    def __init__(
        self, tasks: list[Task], options: Options, force: bool, extras: list[Source]
    ) -> None:
        self.tasks = tasks
        self.force = force
        self.exposures = options.extra_files
        self.extras = extras
        self.done: list[Task] = []
        self.failures: list[tuple[object, str]] = []
        # By inode, which sees through links and disks that ignore case.
        self._protected = {_inode(task.source): "is an input" for task in tasks}
        self._protected |= {_inode(extra.path): "is an input" for extra in extras}

    def run(self, engine: Engine) -> None:
        names = {index: printable(task.source.name) for index, task in enumerate(self.tasks)}
        with click.progressbar(
            range(TICKS * len(self.tasks)),
            item_show_func=lambda index: None if index is None else names[index],
            file=sys.stderr,
            hidden=not (self.tasks and sys.stderr.isatty()),
            update_min_steps=0,
        ) as bar:

            def advance(index: int, share: float) -> None:
                bar.update(int((index + share) * TICKS) - bar.pos, index)

            for index, task in enumerate(self.tasks):
                advance(index, 0)
                try:
                    self._convert(task, engine, partial(advance, index))
                except (FileError, OSError) as error:
                    self.failures.append((task.source, str(error)))
                advance(index, 1)

    def report(self) -> None:
        if len(self.done) == 1:
            click.echo(f"Wrote {printable(self.done[0].target)}")
        elif self.done:
            folder = os.path.commonpath([task.target.parent for task in self.done]) or "."
            click.echo(f"Wrote {len(self.done)} images to {printable(folder)}")
        if self.failures:
            click.secho(f"{len(self.failures)} failed:", fg="red", err=True)
        for source, cause in self.failures:
            click.echo(f"  {printable(source)}: {printable(cause)}", err=True)

    def _convert(self, task: Task, engine: Engine, on_progress: Progress) -> None:
        for path in (task.target, *map(task.exposure_target, self.exposures)):
            self._require_free(path)
        result = engine.convert([Source(IMAGE.name, task.source), *self.extras], on_progress)
        self._write(task.target, result.data, task)
        for exposure in result.stack:
            self._write(task.exposure_target(exposure.name), exposure.data, task)
        self.done.append(task)

    def _require_free(self, path: Path) -> None:
        if (inode := _inode(path)) and (role := self._protected.get(inode)):
            raise FileError(f"{path} {role}, and is not replaced. Choose another OUT.")
        if os.path.lexists(path) and not self.force:
            raise FileError(f"{path} exists. --force replaces it.")

    def _write(self, path: Path, data: bytes, task: Task) -> None:
        """The file appears whole or not at all."""
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".dodgeburn-{os.getpid()}.partial")
        try:
            draft.write_bytes(data)
            self._require_free(path)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        self._protected[_inode(path)] = f"is the result of {task.source}"


def _inode(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
