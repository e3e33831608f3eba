"""Runs a job on many files: the progress bar, safe writing and the list of failures."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from cli.engine import Engine, FileError, Source, for_frames, sources_of
from cli.plan import Plan, Task
from cli.terminal import printable
from pipeline.kinds import Options
from pipeline.result import Result

TICKS = 100  # of the progress bar, to a file


class Batch:
    def __init__(self, plan: Plan, options: Options, force: bool, extras: list[Source]) -> None:
        self.plan = plan
        self.options = options
        self.force = force
        self.extras = extras
        self.done: list[Task] = []
        self.existing: list[Task] = []
        self.failures: list[tuple[object, str]] = [
            (argument, "Found no such image.") for argument in plan.unmatched
        ]
        # By inode, which sees through links and disks that ignore case.
        self._protected: dict[tuple[int, int] | None, str] = {}
        self.protect(*(frame for task in plan.tasks for frame in task.frames))
        self.protect(*(extra.path for extra in extras))

    def protect(self, *inputs: Path) -> None:
        self._protected |= {_inode(path): "is an input" for path in inputs}

    def run(self, engine: Engine, look_of: Callable[[int], str | None]) -> None:
        tasks = self.plan.tasks
        with click.progressbar(
            range(TICKS * len(tasks)),
            item_show_func=lambda n: None if n is None else printable(tasks[n].source.name),
            file=sys.stderr,
            hidden=not (tasks and sys.stderr.isatty()),
            update_min_steps=0,
        ) as bar:

            def advance(index: int, share: float) -> None:
                bar.update(int((index + share) * TICKS) - bar.pos, index)

            for index, task in enumerate(tasks):
                advance(index, 0)
                try:
                    if wanted := self._wanted(task):
                        options = for_frames(self.options, task.frames, look=look_of(index))
                        sources = [*sources_of(task.frames), *self.extras]
                        result = engine.convert(sources, options, partial(advance, index))
                        self._keep(result, wanted, task)
                    else:
                        self.existing.append(task)
                except (FileError, OSError) as error:
                    self.failures.append((task.source, str(error)))
                advance(index, 1)

    def report(self) -> None:
        if len(self.done) == 1:
            click.echo(f"Wrote {printable(self.done[0].target)}")
        elif self.done:
            folder = os.path.commonpath([task.target.parent for task in self.done]) or "."
            click.echo(f"Wrote {len(self.done)} images to {printable(folder)}")
        if self.existing:
            click.echo(f"Kept {len(self.existing)} that were there already; --force replaces them.")
        if others := self.plan.passed_over:
            endings = ", ".join(sorted({path.suffix or path.name for path in others})[:8])
            click.echo(f"Passed over {len(others)} without an image's ending: {printable(endings)}")
        if self.failures:
            click.secho(f"{len(self.failures)} failed:", fg="red", err=True)
        for source, cause in self.failures:
            click.echo(f"  {printable(source)}: {printable(cause)}", err=True)

    def _wanted(self, task: Task) -> dict[str, Path]:
        """The files of a task that are still to be written, by their names in a result."""
        paths = {name: task.exposure_target(name) for name in self.options.extra_files}
        wanted = {}
        for name, path in (paths | {"result": task.target}).items():
            inode = _inode(path)
            resumes = self.plan.into_folder and not self.force
            if resumes and path.is_file() and inode not in self._protected:
                self._protected[inode] = f"is the result of {task.source}"
            else:
                self._require_free(path)
                wanted[name] = path
        return wanted

    def _keep(self, result: Result, wanted: dict[str, Path], task: Task) -> None:
        for name, file in result.files.items():
            if name in wanted:
                self._write(wanted[name], file.data, task)
        for frame in result.frames:
            if frame.left_out:
                click.echo(printable(f"Left out {frame.name}: {frame.left_out}"), err=True)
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
            if self.plan.results:
                self.plan.results.add(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        self._protected[_inode(path)] = f"is the result of {task.source}"


def _inode(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
