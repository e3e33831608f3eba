"""The files that IN names."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Found(NamedTuple):
    path: Path
    name: Path
    """Its place under the folder that was searched."""


def in_folder_or_pattern(argument: str, out: Path) -> list[Found]:
    """Hidden files are left out, and so is OUT where it lies within the folder searched."""
    path = Path(argument)
    if os.path.isdir(path):  # noqa: PTH112 (Path's tests raise for some names)
        root, pattern = path, Path(glob.escape(argument), "**")
    else:
        root = next((folder for folder in path.parents if not glob.has_magic(str(folder))), path)
        pattern = path
    results = out.resolve()
    holds_results = root.resolve() in results.parents
    return [
        Found(match, match.relative_to(root))
        for match in sorted(_expanded(pattern), key=natural_order)
        if not os.path.isdir(match)  # noqa: PTH112
        and not (holds_results and match.parent.resolve().is_relative_to(results))
    ]


def natural_order(path: Path) -> list[list[str | int]]:
    """f2 comes before f10."""
    return [
        [
            int(run) if odd % 2 else run.casefold()
            for odd, run in enumerate(re.split(r"(\d+)", part))
        ]
        for part in path.parts
    ]


def _expanded(pattern: Path) -> Iterator[Path]:
    """glob's own `**` would follow links round in circles."""
    if "**" not in pattern.parts:
        # Unlike Path.glob, this takes absolute patterns and leaves out hidden files.
        yield from map(Path, glob.glob(str(pattern)))  # noqa: PTH207
        return
    place = pattern.parts.index("**")
    rest = pattern.parts[place + 1 :] or ("*",)
    for top in _expanded(Path(*pattern.parts[:place])):
        for folder in _folders(top):
            yield from _expanded(Path(glob.escape(folder), *rest))


def _folders(top: Path) -> Iterator[str]:
    """Each once, and by its own name rather than by a link's."""
    seen, links = set(), [str(top)]
    for link in links:
        for folder, children, _ in os.walk(link):
            if (real := os.path.realpath(folder)) in seen:
                children.clear()
                continue
            seen.add(real)
            children[:] = sorted(child for child in children if not child.startswith("."))
            links += [str(x) for child in children if (x := Path(folder, child)).is_symlink()]
            yield folder
