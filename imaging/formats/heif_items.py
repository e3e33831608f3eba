"""The items of a HEIF file (ISO 23008-12): pictures, tiles, gain maps and metadata."""

import struct
from dataclasses import dataclass, field
from io import BytesIO
from typing import BinaryIO, NamedTuple

from imaging.binary import integer, size_of, take, unpack
from imaging.formats.boxes import box, children, walk

_MAX_META = 2**23
_MAX_EXTENTS = 2**16
_VERSION_0 = bytes(4)


class Property(NamedTuple):
    kind: bytes
    payload: bytes
    essential: bool = False


@dataclass
class Item:
    kind: bytes
    content_type: bytes = b""
    properties: list[Property] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)
    extents: list[tuple[int, int]] = field(default_factory=list)
    """Where its data lies in the file: starts and lengths."""

    def find(self, kind: bytes, prefix: bytes = b"") -> bytes:
        """The first property of a kind, less `prefix`; empty if there is none."""
        payloads = (each.payload for each in self.properties if each.kind == kind)
        return next((each[len(prefix) :] for each in payloads if each.startswith(prefix)), b"")

    @property
    def size(self) -> tuple[int, int]:
        return struct.unpack(">4xII", self.find(b"ispe"))


@dataclass
class Container:
    file: BinaryIO
    brands: bytes
    primary: int
    items: dict[int, Item]

    def data(self, item: Item) -> bytes:
        parts = []
        for start, length in item.extents:
            self.file.seek(start)
            parts.append(take(self.file, length))
        return b"".join(parts)

    def referring(self, kind: bytes, target: int) -> dict[int, Item]:
        return {
            number: item
            for number, item in self.items.items()
            if target in item.references.get(kind, ())
        }

    def with_sources(self, *numbers: int) -> dict[int, Item]:
        """These items and all that they are derived from, such as the tiles of a grid."""
        found: dict[int, Item] = {}
        waiting = list(numbers)
        for number in waiting:
            if number not in found:
                found[number] = self.items[number]
                waiting += found[number].references.get(b"dimg", [])
        return found


def parse(file: BinaryIO) -> Container:
    file.seek(0)
    brands = b""
    for kind, size in walk(file):
        if kind == b"ftyp":
            brands = take(file, min(size, 256))
        elif kind == b"meta":
            if size > _MAX_META:
                raise ValueError("its index is absurdly large")
            return _container(file, brands, size)
    raise EOFError


def _container(file: BinaryIO, brands: bytes, size: int) -> Container:
    origin, meta = file.tell(), BytesIO(take(file, size))
    meta.seek(4)
    boxes, inline_start = {}, 0
    for kind, length in walk(meta):
        if kind == b"idat":
            inline_start = origin + meta.tell()
        boxes[kind] = take(meta, length)

    items = {}
    for _, entry in children(boxes[b"iinf"][8 if boxes[b"iinf"][0] else 6 :]):
        fields = BytesIO(entry[4:])
        number = integer(fields, 4 if entry[0] > 2 else 2)
        (kind,) = unpack(fields, "2x4s")
        items[number] = Item(kind, b"".join(fields.read().split(b"\0")[1:2]))
    _read_locations(boxes[b"iloc"], items, inline_start, size_of(file))
    _read_properties(boxes[b"iprp"], items)
    references = boxes.get(b"iref", _VERSION_0)
    for kind, entry in children(references[4:]):
        fields, width = BytesIO(entry), 4 if references[0] else 2
        source = items.get(integer(fields, width), Item(b""))
        targets = [integer(fields, width) for _ in range(integer(fields, 2))]
        source.references.setdefault(kind, []).extend(targets)
    return Container(file, brands, int.from_bytes(boxes[b"pitm"][4:]), items)


def _read_locations(payload: bytes, items: dict[int, Item], inline_start: int, end: int) -> None:
    fields = BytesIO(payload)
    version, sizes, more_sizes = unpack(fields, "B3xBB")
    id_size, index_size = 4 if version > 1 else 2, more_sizes & 15 if version else 0
    extents = total = 0
    for _ in range(integer(fields, id_size)):
        item = items.get(integer(fields, id_size), Item(b""))
        inline = version and integer(fields, 2) & 15 == 1
        take(fields, 2)
        base = integer(fields, more_sizes >> 4) + (inline_start if inline else 0)
        for _ in range(integer(fields, 2)):
            take(fields, index_size)
            start = base + integer(fields, sizes >> 4)
            length = integer(fields, sizes & 15) or end - start
            if length < 0 or start + length > end:
                raise EOFError
            item.extents.append((start, length))
            extents, total = extents + 1, total + length
            # Identical tiles may share their data, but not to the point of filling memory.
            if extents > _MAX_EXTENTS or total > 2 * end + 2**26:
                raise ValueError("its index lists far more data than the file holds")


def _read_properties(payload: bytes, items: dict[int, Item]) -> None:
    boxes = children(payload)
    listed = children(dict(boxes)[b"ipco"])
    for associations in (each for kind, each in boxes if kind == b"ipma"):
        fields = BytesIO(associations)
        version, flags, count = unpack(fields, ">B2xBI")
        width = 2 if flags & 1 else 1
        for _ in range(count):
            item = items.get(integer(fields, 4 if version else 2), Item(b""))
            for _ in range(integer(fields, 1)):
                essential, index = divmod(integer(fields, width), 2 ** (8 * width - 1))
                if index:
                    name, payload = listed[index - 1]
                    item.properties.append(Property(name, payload, bool(essential)))


def serialise(brands: bytes, contents: dict[int, tuple[Item, bytes]]) -> bytes:
    """A file of these items and their data, the first being the primary one."""
    numbers = {old: new for new, old in enumerate(contents, 1)}
    listed: dict[tuple[bytes, bytes], int] = {}
    entries, associations, references = [], [], []
    for old, (item, _) in contents.items():
        number = numbers[old].to_bytes(2)
        content_type = item.content_type + b"\0" if item.kind == b"mime" else b""
        entries.append(box(b"infe", b"\2\0\0\0", number, bytes(2), item.kind, b"\0", content_type))
        indices = [
            listed.setdefault(each[:2], len(listed) + 1) | each.essential << 15
            for each in item.properties
        ]
        if indices:
            associations.append(number + struct.pack(f">B{len(indices)}H", len(indices), *indices))
        for kind, targets in item.references.items():
            if kept := [numbers[target] for target in targets if target in numbers]:
                references.append(
                    box(kind, number, struct.pack(f">H{len(kept)}H", len(kept), *kept))
                )

    def head(offset: int) -> bytes:
        locations = []
        for number, (_, data) in enumerate(contents.values(), 1):
            locations.append(struct.pack(">HHHII", number, 0, 1, offset, len(data)))
            offset += len(data)
        count = len(contents).to_bytes(2)
        return box(b"ftyp", brands) + box(
            b"meta",
            _VERSION_0,
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", _VERSION_0, b"\0\1"),
            box(b"iloc", _VERSION_0, b"\x44\0", count, *locations),
            box(b"iinf", _VERSION_0, count, *entries),
            box(b"iref", _VERSION_0, *references) if references else b"",
            box(
                b"iprp",
                box(b"ipco", *(box(*each) for each in listed)),
                box(b"ipma", b"\0\0\0\1", len(associations).to_bytes(4), *associations),
            ),
        )

    return head(len(head(0)) + 8) + box(b"mdat", *(data for _, data in contents.values()))
