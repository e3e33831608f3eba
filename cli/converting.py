"""From the arguments of a job's command to its batch."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from cli.batch import Batch
from cli.engine import Engine, FileError, Source
from cli.finding import natural_order
from cli.flags import given, options_from
from cli.plan import Plan, make_plan, names_a_folder
from cli.series import look_of, sequence_looks
from cli.terminal import printable
from pipeline.kinds import KINDS, KindName, Options


def convert(
    name: KindName,
    inputs: Sequence[str],
    output: str,
    force: bool,
    server: str | None,
    bracket: bool,
    bracket_size: int | None,
    match: Path | None,
    sequence: bool,
    **flags: Any,
) -> None:
    kind, flags = KINDS[name], given(flags)
    if sum(map(bool, (flags.get("look"), match, sequence))) > 1:
        raise click.UsageError("Give only one of --look, --match and --sequence.")
    if (match or sequence) and flags.get("model") == "sd15":
        raise click.UsageError("sd15 has no look, so it takes neither --match nor --sequence.")
    if "reference" in flags and not (bracket or bracket_size):
        raise click.UsageError("--reference needs --bracket or --bracket-size.")

    def group(paths: list[Path]) -> list[list[Path]]:
        if sequence or bracket_size:
            paths = sorted(paths, key=natural_order)
        if bracket and not bracket_size:
            return _found_brackets(paths) if names_a_folder(output) else [paths] * bool(paths)
        return _taken_in_turn(paths, bracket_size or 1)

    extras = [Source(x.name, flags.pop(x.name)) for x in kind.extra_inputs if x.name in flags]
    plan = make_plan(kind, inputs, output, flags.get("format"), group)
    options = options_from(kind, flags | {"format": plan.format})
    if extras and len(plan.tasks) > 1:
        raise click.UsageError(f"--{extras[0].field} belongs to one image, and IN names several.")
    if bracket or bracket_size:
        _print_groups(plan)
    batch, engine = Batch(plan, options, force, extras), _engine(server, options)
    batch.protect(*([match] if match else []))
    try:
        batch.run(engine, _looks(engine, plan, options, match, sequence))
    finally:
        batch.report()
    if batch.failures:
        sys.exit(1)


def _found_brackets(paths: list[Path]) -> list[list[Path]]:
    from cli.grouping import find_brackets

    folders = groupby(sorted(paths, key=lambda path: path.parent), lambda path: path.parent)
    return [frames for _, shoot in folders for frames in find_brackets(list(shoot))]


def _taken_in_turn(paths: list[Path], size: int) -> list[list[Path]]:
    # One stray file would mix up every bracket after it.
    if len(paths) % size:
        raise click.UsageError(
            f"There are {len(paths)} images, which is no multiple of {size}. "
            "--bracket finds the groups by itself."
        )
    return [paths[first : first + size] for first in range(0, len(paths), size)]


def _print_groups(plan: Plan) -> None:
    for task in plan.tasks:
        names = ", ".join(frame.name for frame in task.frames)
        label = f"Bracket of {len(task.frames)}" if len(task.frames) > 1 else "Alone"
        click.echo(printable(f"{label}: {names} -> {task.target}"))


def _looks(
    engine: Engine, plan: Plan, options: Options, match: Path | None, sequence: bool
) -> Callable[[int], str | None]:
    """Each task's look. Nothing is measured until a result is missing."""
    if sequence:
        looks = cache(partial(sequence_looks, engine, [x.frames for x in plan.tasks], options))
        return lambda index: looks()(index)

    @cache
    def common() -> str | None:
        try:
            return look_of(engine, [match], options) if match else options.look
        except (FileError, OSError) as error:
            raise click.ClickException(printable(f"--match {match}: {error}")) from error

    return lambda _: common()


def _engine(server: str | None, options: Options) -> Engine:
    if server is None:
        from cli.local import LocalEngine

        return LocalEngine(options.worker_model)
    from cli.remote import RemoteEngine

    return click.get_current_context().with_resource(closing(RemoteEngine(server)))
