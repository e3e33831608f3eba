"""`dodgeburn tonemap` and `dodgeburn inverse-tonemap`."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import click


class JobCommand(click.Command):
    """A command that also takes the HTTP options of the job of its name.

    They are made on first use, since importing their definitions would slow every other command.
    """

    @cached_property
    def job_flags(self) -> list[click.Parameter]:
        from cli.flags import flags_of
        from pipeline.kinds import KINDS, KindName

        return flags_of(KINDS[cast(KindName, self.name)])

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        common = super().get_params(ctx)
        return [*common[: len(self.params)], *self.job_flags, *common[len(self.params) :]]


def job_command(function: Callable[..., None]) -> click.Command:
    parameters = [
        click.Argument(["inputs"], metavar="IN...", nargs=-1, required=True),
        click.Option(
            ["-o", "--output"],
            metavar="OUT",
            required=True,
            help="A file, whose ending picks the format, or a folder.",
        ),
        click.Option(["-f", "--force"], is_flag=True, help="Replace results that already exist."),
        click.Option(
            ["--bracket"], is_flag=True, help="Find the brackets among IN, and merge each."
        ),
        click.Option(
            ["--bracket-size"],
            type=click.IntRange(2),
            metavar="N",
            help="Merge IN as brackets of N frames, in order of their names.",
        ),
        click.Option(
            ["--match"],
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="Render every image with the look of this one.",
        ),
        click.Option(
            ["--sequence"],
            is_flag=True,
            help="Take IN as frames, in order of their names, whose look changes only slowly.",
        ),
        click.Option(
            ["--server"],
            metavar="URL",
            help="Send the work to a running service, with DODGEBURN_API_KEY if that is set.",
        ),
    ]
    return click.command(cls=JobCommand, params=parameters)(function)


@job_command
def tonemap(**arguments: Any) -> None:
    """Turn HDR images into pictures for ordinary screens.

    IN is a file, a folder or a pattern.

    \b
      dodgeburn tonemap scene.exr -o scene.jpg
      dodgeburn tonemap renders/ -o previews/ --format webp --max-size 2048
      dodgeburn tonemap shoot/ -o merged/ --bracket
    """
    from cli.converting import convert

    convert("tonemap", **arguments)


@job_command
def inverse_tonemap(**arguments: Any) -> None:
    """Turn ordinary photos into HDR.

    IN is a file, a folder or a pattern. An OUT that ends in .jpg is Ultra HDR.

    \b
      dodgeburn inverse-tonemap photo.jpg -o photo.exr
      dodgeburn inverse-tonemap 'holiday/*.jpg' -o hdr/ --format ultrahdr
    """
    from cli.converting import convert

    convert("inverse-tonemap", **arguments)
