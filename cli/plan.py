"""From IN... and OUT to the files to read and the name of each result."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from pipeline.kinds import Kind
from pipeline.kinds.base import file_ending

# Only for choosing among a folder's files: a file's bytes tell its format.
IMAGE_ENDINGS = {
    *(".exr", ".hdr", ".pic", ".rgbe", ".pfm", ".tif", ".tiff"),
    *(".jpg", ".jpeg", ".png", ".webp", ".avif", ".jxl", ".heic", ".heif", ".hif"),
    *(".dng", ".arw", ".cr2", ".cr3", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw"),
}
_SYNONYMS = {".jpeg": ".jpg", ".tiff": ".tif"}


@dataclass(frozen=True)
class Task:
    source: Path
    target: Path

    def exposure_target(self, name: str) -> Path:
        return self.target.with_name(f"{self.target.stem}-{name}.jpg")


@dataclass(frozen=True)
class Plan:
    format: str
    tasks: list[Task]
    unmatched: list[str]
    """The arguments that named no image."""


def make_plan(kind: Kind, inputs: Sequence[str], output: str, format: str | None) -> Plan:
    out = Path(output)
    found = {argument: list(_find(argument, out)) for argument in inputs}
    unmatched = [argument for argument, files in found.items() if not files]
    # A file that is named twice is converted once.
    files = list({os.path.realpath(f.source): f for each in found.values() for f in each}.values())

    if out.is_dir() or output.endswith(os.sep) or not out.suffix:
        format = format or kind.formats[0]
        return Plan(format, _into_folder(files, out, _ending(format)), unmatched)
    if len(files) > 1:
        raise click.UsageError(
            f"There are {len(files)} images and OUT names one file. "
            "Give a folder, as in: -o results/"
        )
    tasks = [Task(file.source, out) for file in files]
    return Plan(_format_of(kind, out, format), tasks, unmatched)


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


def _into_folder(files: list[Task], folder: Path, ending: str) -> list[Task]:
    """Namesakes keep what tells them apart: x/a.jpg and y/a.jpg, or a.exr.jpg and a.hdr.jpg."""
    names = [file.target for file in files]
    if len(set(names)) < len(names):
        sources = [Path(os.path.abspath(file.source)) for file in files]  # noqa: PTH100 (drops ..)
        common = os.path.commonpath(sources)
        names = [source.relative_to(common) for source in sources]
    stems = [str(name.with_suffix("")) for name in names]
    namesakes = Counter(stem.casefold() for stem in stems)
    return [
        Task(file.source, folder / f"{name if namesakes[stem.casefold()] > 1 else stem}{ending}")
        for file, name, stem in zip(files, names, stems, strict=True)
    ]


def _find(argument: str, out: Path) -> Iterator[Task]:
    """The images that an argument names, each with its own name under the output folder."""
    path = Path(argument)
    if os.path.isdir(path):  # noqa: PTH112 (Path's tests raise for some names)
        root, matches = path, _glob(os.path.join(glob.escape(argument), "**"))  # noqa: PTH118
    elif os.path.lexists(path):
        yield Task(path, Path(path.name))
        return
    else:
        root = next((folder for folder in path.parents if not glob.has_magic(str(folder))), path)
        matches = _glob(argument)
    results = out.resolve()
    # Results of an earlier run are no inputs, where their folder lies within the one searched.
    holds_results = root.resolve() in results.parents
    for match in matches:
        is_result = holds_results and match.parent.resolve().is_relative_to(results)
        if match.suffix.lower() in IMAGE_ENDINGS and not match.is_dir() and not is_result:
            yield Task(match, match.relative_to(root))


def _glob(pattern: str) -> list[Path]:
    # Unlike Path.glob, this takes absolute patterns and leaves out hidden files.
    return sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
