"""Looks for a set: one picture's for all, or slowly changing ones for a sequence."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import click

from cli.engine import Engine, FileError, for_frames, sources_of
from pipeline.kinds import KINDS, Options
from pipeline.sequence import Steadied, key_frames

_MEASURING = {"format": "png", "max_size": 64, "metadata": "none"}


def look_of(engine: Engine, frames: Sequence[Path], options: Options) -> str:
    measuring = for_frames(options, frames, **_MEASURING)
    if look := engine.convert(sources_of(frames), measuring, lambda _: None).look:
        return look
    raise click.ClickException("This job gives no look, which --match and --sequence need.")


def sequence_looks(
    engine: Engine, sequence: Sequence[Sequence[Path]], options: Options
) -> Callable[[int], str | None]:
    """Measures some of the frames, and gives the look of each by its place."""
    format, measured = KINDS[options.kind].look, {}
    for places in key_frames(len(sequence)):
        for place in places:
            # A frame that cannot be read is reported when its own turn comes.
            with suppress(FileError, OSError):
                look = look_of(engine, sequence[place], options)
                measured[place] = look
                break
    try:
        return Steadied(format, measured).at if measured else lambda _: None
    except ValueError:
        raise click.ClickException(
            "--sequence needs a service of this command's release."
        ) from None
