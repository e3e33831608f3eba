"""From IN... and OUT to the files to read and the name of each result."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from cli.finding import Found, in_folder_or_pattern
from cli.results_list import ResultsList
from imaging.endings import ENDINGS
from pipeline.kinds import Kind
from pipeline.kinds.base import file_ending

_SYNONYMS = {".jpeg": ".jpg", ".tiff": ".tif"}


Grouping = Callable[[list[Path]], list[list[Path]]]


@dataclass(frozen=True)
class Task:
    frames: list[Path]
    """One image, or a bracket."""
    target: Path

    @property
    def source(self) -> Path:
        return self.frames[0]

    def exposure_target(self, name: str) -> Path:
        return self.target.with_name(f"{self.target.stem}-{name}.jpg")


@dataclass(frozen=True)
class Plan:
    format: str
    tasks: list[Task]
    into_folder: bool
    unmatched: list[str]
    """The arguments that named no image."""
    passed_over: list[Path]
    """Files of a folder or a pattern whose endings are no image's."""
    results: ResultsList | None = None
    """Kept only where results go among the inputs."""


def names_a_folder(output: str) -> bool:
    return Path(output).is_dir() or output.endswith(os.sep) or not Path(output).suffix


def _singly(paths: Sequence[Path]) -> list[list[Path]]:
    return [[path] for path in paths]


def make_plan(
    kind: Kind,
    inputs: Sequence[str],
    output: str,
    format: str | None,
    group: Grouping = _singly,
) -> Plan:
    out, into_folder = Path(output), names_a_folder(output)
    files, unmatched, passed_over = _images(inputs, out)
    results = None
    if into_folder and any(x.path.parent.resolve().is_relative_to(out.resolve()) for x in files):
        results = ResultsList(out, kind.name)
        files = [file for file in files if file.path not in results] or files
    names = dict(files)
    groups = group(list(names))
    if into_folder:
        format = format or kind.formats[0]
        firsts = [Found(frames[0], names[frames[0]]) for frames in groups]
        targets = _into_folder(firsts, out, _ending(format))
    elif len(groups) > 1:
        raise click.UsageError(
            f"There are {len(groups)} images and OUT names one file. "
            "Give a folder, as in: -o results/"
        )
    else:
        format, targets = _format_of(kind, out, format), [out]
    return Plan(
        format,
        list(map(Task, groups, targets, strict=False)),
        into_folder,
        unmatched,
        passed_over,
        results,
    )


def _images(inputs: Sequence[str], out: Path) -> tuple[list[Found], list[str], list[Path]]:
    images: dict[str, Found] = {}
    unmatched, passed_over = [], []
    for argument in inputs:
        path = Path(argument)
        if os.path.lexists(path) and not os.path.isdir(path):  # noqa: PTH112
            named = [Found(path, Path(path.name))]
        else:
            matches = in_folder_or_pattern(argument, out)
            named = [x for x in matches if x.path.suffix.lower() in ENDINGS]
            passed_over += [x.path for x in matches if x.path.suffix.lower() not in ENDINGS]
        if not named:
            unmatched.append(argument)
        # A file that is named twice is converted once.
        images |= {os.path.realpath(file.path): file for file in named}
    return list(images.values()), unmatched, passed_over


def _ending(format: str) -> str:
    return f".{file_ending(format)}"


def _format_of(kind: Kind, out: Path, asked: str | None) -> str:
    ending = _SYNONYMS.get(out.suffix.lower(), out.suffix.lower())
    fitting = [format for format in kind.formats if _ending(format) == ending]
    if not fitting:
        known = ", ".join(dict.fromkeys(_ending(format) for format in kind.formats))
        raise click.UsageError(
            f"{kind.name} writes no {out.suffix} files. End OUT in one of {known}, "
            f"or in {os.sep} for a folder."
        )
    if asked and asked not in fitting:
        raise click.UsageError(f"--format {asked} needs an OUT that ends in {_ending(asked)}.")
    return asked or fitting[0]


def _into_folder(files: list[Found], folder: Path, ending: str) -> list[Path]:
    """Namesakes keep what tells them apart: x/a.jpg and y/a.jpg, or a.exr.jpg and a.hdr.jpg."""
    names = [file.name for file in files]
    if len(set(names)) < len(names):
        sources = [Path(os.path.abspath(file.path)) for file in files]  # noqa: PTH100 (drops ..)
        common = os.path.commonpath(sources)
        names = [source.relative_to(common) for source in sources]
    stems = [str(name.with_suffix("")) for name in names]
    namesakes = Counter(stem.casefold() for stem in stems)
    return [
        folder / f"{name if namesakes[stem.casefold()] > 1 else stem}{ending}"
        for name, stem in zip(names, stems, strict=True)
    ]
