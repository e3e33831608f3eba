"""AVIF and HEIC: one container, two codecs.

Each picture is handed to its codec as a bare file of its own. That reaches gain maps, which
neither library decodes, and leaves cropping and turning to one piece of code.
"""

import math
import re
import struct
from dataclasses import dataclass, replace
from io import BytesIO
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL.ExifTags import Base as Tag

from imaging import colour, icc
from imaging.colour import Space
from imaging.declared import Request
from imaging.errors import AnimatedError, ImageError
from imaging.formats import av1, heif_items
from imaging.formats.boxes import exif_in
from imaging.formats.heif_items import Container, Item, Property
from imaging.gainmap import parameters
from imaging.gainmap.applying import with_gain_map
from imaging.gainmap.parameters import Parameters
from imaging.limits import MAX_METADATA, check_coded
from imaging.metadata import Metadata
from imaging.orientation import upright, upright_size
from imaging.picture import Header, Picture
from imaging.quantise import Output
from imaging.raster import Samples, thread_count
from imaging.samples import cast_to_16_bits, picture_of, unpremultiplied

_AVIF_BRANDS = (b"avif", b"avis")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_SEQUENCE_BRANDS = (b"avis", b"hevc", b"hevx", b"msf1")
_GEOMETRY = (b"clap", b"irot", b"imir")
_ALPHA = (b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1")
# In the names of Apple's, Samsung's and ISO's auxiliary images.
_GAIN_MAP = re.compile(rb"gainmap|21496")
_XMP = b"application/rdf+xml"
_FULL_CHROMA_QUALITY = 95
_SPEED = 9


@dataclass(frozen=True)
class _GainMap:
    number: int
    parameters: Parameters
    alternate: Item | None = None


def is_avif(head: bytes) -> bool:
    brands = head[8 : int.from_bytes(head[:4])]
    return head[4:8] == b"ftyp" and any(brand in brands for brand in _AVIF_BRANDS)


def is_heic(head: bytes) -> bool:
    return head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS


def probe(file: BinaryIO, request: Request) -> Header:
    container, main = _open(file)
    coded = _coded(container, main)
    item = container.items[main]
    _, _, width, height = _crop(item)
    for turn in _turns(item):
        width, height = upright_size(width, height, turn)
    space = (_space(item, coded) or colour.SRGB).as_declared(request)
    gain_map = _find_gain_map(container, main, _metadata(container, main))
    hdr = space.hdr or bool(gain_map and gain_map.parameters.base_is_hdr)
    decoded = [main, *_alpha_of(container, main), *([gain_map.number] if gain_map else [])]
    pixels = max(_pixels(container, item) for item in container.with_sources(*decoded).values())
    name = "avif" if coded.kind == b"av01" else "heic"
    return Header(name, width, height, pixels, hdr, has_gain_map=bool(gain_map) and not hdr)


def decode(data: bytes, request: Request) -> Picture:
    container, main = _open(BytesIO(data))
    item, coded = container.items[main], _coded(container, main)
    samples, bits = _samples(container, main)
    samples, space = _arranged(samples, item), _space(item, coded)
    if space is None:
        full_range = cast_to_16_bits(samples, bits) if bits > 8 else samples
        samples, space = icc.interpret(full_range, _profile(item) or _profile(coded), request)
        bits = 8 * samples.itemsize
    metadata = _metadata(container, main)
    photo = picture_of(samples, space, metadata, request, bits=bits)

    gain_map = _find_gain_map(container, main, metadata)
    if photo.hdr:
        return photo
    if gain_map is None:
        tone_maps = any(each.kind == b"tmap" for each in container.items.values())
        return replace(photo, unused_gain_map=tone_maps or bool(_auxiliary_maps(container, main)))
    codes, bits = _samples(container, gain_map.number)
    own = container.items[gain_map.number]
    codes = _arranged(codes, own if any(own.find(kind) for kind in _GEOMETRY) else item)
    space = space.as_declared(request)
    if gain_map.alternate and not gain_map.parameters.in_base_space:
        space = _space(gain_map.alternate, gain_map.alternate) or space
    return with_gain_map(photo, codes, gain_map.parameters, space, bits)


def encode_avif(output: Output) -> bytes:
    primaries = {colour.BT709: 1, colour.BT2020: 9, colour.DISPLAY_P3: 12}[output.primaries]
    pq = output.transfer == "pq"
    data = imagecodecs.avif_encode(
        output.samples(),
        min(output.quality, 99),  # 100 would switch to RGB planes, which few players show.
        speed=_SPEED,
        bitspersample=output.bits,
        pixelformat="yuv444" if output.quality >= _FULL_CHROMA_QUALITY else "yuv420",
        primaries=primaries,
        transfer=16 if pq else 13,
        matrix=9 if pq else 6,
        numthreads=thread_count(),
    )
    container = heif_items.parse(BytesIO(data))
    numbers = [container.primary, *container.items]
    contents = {n: (container.items[n], container.data(container.items[n])) for n in numbers}
    if pq:
        levels = struct.pack(">HH", *map(math.ceil, output.light_levels()))
        container.items[container.primary].properties.insert(1, Property(b"clli", levels))
    describes = {b"cdsc": [container.primary]}
    if exif := output.metadata.exif():
        contents[max(contents) + 1] = Item(b"Exif", references=describes), bytes(4) + exif
    if output.metadata.xmp:
        contents[max(contents) + 1] = Item(b"mime", _XMP, references=describes), output.metadata.xmp
    return heif_items.serialise(container.brands, contents)


def _open(file: BinaryIO) -> tuple[Container, int]:
    """The container, and the number of the picture that a viewer without HDR shows."""
    file.seek(8)
    if (brand := file.read(4)) in _SEQUENCE_BRANDS:
        raise AnimatedError("AVIF" if brand == b"avis" else "HEIC")
    container = heif_items.parse(file)
    primary = container.items[container.primary]
    main = primary.references[b"dimg"][0] if primary.kind == b"tmap" else container.primary
    return container, main


def _coded(container: Container, number: int) -> Item:
    """The item itself or, for a grid, its first tile."""
    for item in container.with_sources(number).values():
        if item.kind in (b"av01", b"hvc1"):
            return item
    raise ImageError(
        "The HEIF file uses a codec other than HEVC and AV1. Export it as HEIC or AVIF."
    )


def _alpha_of(container: Container, number: int) -> list[int]:
    auxiliary = container.referring(b"auxl", number)
    return [n for n, item in auxiliary.items() if item.find(b"auxC")[4:].startswith(_ALPHA)][:1]


def _pixels(container: Container, item: Item) -> int:
    stated = math.prod(item.size) if item.find(b"ispe") else 0
    if item.kind != b"grid":
        return stated
    grid = container.data(item)
    tiles = [container.items[number] for number in item.references[b"dimg"]]
    canvas = math.prod(struct.unpack_from(">II" if grid[1] & 1 else ">HH", grid, 4))
    return max(stated, canvas, sum(math.prod(tile.size) for tile in tiles))


def _samples(container: Container, number: int) -> tuple[Samples, int]:
    """One picture as it is stored, with its alpha, and its depth in bits."""
    tops = [number, *_alpha_of(container, number)]
    contents = {}
    for n, item in container.with_sources(*tops).items():
        dropped = (*_GEOMETRY, b"auxC") if n == number else _GEOMETRY if n in tops else ()
        kept: list[Property] = [each for each in item.properties if each.kind not in dropped]
        contents[n] = replace(item, properties=kept), container.data(item)

    coded = _coded(container, number)
    if coded.kind == b"av01":
        # libavif would decode a frame of any size, and then scale it to the stated one.
        for item, stream in contents.values():
            if item.kind == b"av01":
                # Early encoders stated no size for alpha.
                stated = item if item.find(b"ispe") else container.items[number]
                check_coded(av1.frame_pixels(stream), math.prod(stated.size))
        bare = heif_items.serialise(b"avif\0\0\0\0avifmif1miaf", contents)
        flags = coded.find(b"av1C")[2]
        bits = 12 if flags & 0x20 else 10 if flags & 0x40 else 8
        return imagecodecs.avif_decode(bare, numthreads=thread_count()), bits
    bare = heif_items.serialise(b"heic\0\0\0\0mif1heic", contents)
    import pi_heif

    image = pi_heif.open_heif(BytesIO(bare), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    # A view would not keep the decoder's memory alive.
    samples, bits = np.array(image), image.info["bit_depth"]
    if image.premultiplied_alpha:
        samples = unpremultiplied(samples, bits)
    return samples, bits


def _crop(item: Item) -> tuple[int, int, int, int]:
    """The left, top, width and height of the clean aperture."""
    width, height = item.size
    if not (aperture := item.find(b"clap")):
        return 0, 0, width, height
    numbers = struct.unpack(">IIIIiIiI", aperture)
    across, down, right, below = (n / d for n, d in zip(numbers[::2], numbers[1::2], strict=True))
    left, top = int((width - across) / 2 + right), int((height - down) / 2 + below)
    left, top = max(left, 0), max(top, 0)
    return left, top, min(round(across), width - left), min(round(down), height - top)


def _turns(item: Item) -> list[int]:
    """The item's rotation and mirroring as EXIF orientations. Its EXIF's own does not count."""
    orientations = {b"irot": (1, 8, 3, 6), b"imir": (4, 2, 4, 2)}
    turning = (each for each in item.properties if each.kind in orientations)
    return [orientations[each.kind][each.payload[0] & 3] for each in turning][:2]


def _arranged(samples: Samples, item: Item) -> Samples:
    """Cropped and turned as `item` says. A gain map may be smaller than the item it follows."""
    left, top, width, height = _crop(item)
    across, down = samples.shape[1] / item.size[0], samples.shape[0] / item.size[1]
    rows = slice(int(top * down), math.ceil((top + height) * down))
    samples = samples[rows, int(left * across) : math.ceil((left + width) * across)]
    for turn in _turns(item):
        samples = upright(samples, turn)
    return samples


def _profile(item: Item) -> bytes:
    return item.find(b"colr", b"prof") or item.find(b"colr", b"rICC")


def _space(item: Item, coded: Item) -> Space | None:
    """None for a profile that works through tables."""
    tags = item.find(b"colr", b"nclx") or coded.find(b"colr", b"nclx")
    primaries, curve = struct.unpack_from(">HH", tags) if tags else (2, 2)
    if (profile := _profile(item) or _profile(coded)) and curve not in (16, 18):
        return icc.space_of(profile)
    return Space.from_cicp(primaries or 2, curve or 2)


def _note(container: Container, number: int, kind: bytes, content_type: bytes = b"") -> bytes:
    notes = container.referring(b"cdsc", number).values()
    wanted = (note for note in notes if (note.kind, note.content_type) == (kind, content_type))
    return next(map(container.data, wanted), b"")


def _metadata(container: Container, main: int) -> Metadata:
    exif = exif_in(_note(container, main, b"Exif"))[:MAX_METADATA]
    return Metadata.parse(exif, _note(container, main, b"mime", _XMP))


def _find_gain_map(container: Container, main: int, metadata: Metadata) -> _GainMap | None:
    for item in container.referring(b"dimg", main).values():
        # A tone-map item's data is a version byte, then the ISO metadata.
        payload = container.data(item) if item.kind == b"tmap" else b""
        if payload[:1] == b"\0" and (stated := parameters.from_iso(payload[1:])):
            return _GainMap(item.references[b"dimg"][1], stated, item)
    for number in _auxiliary_maps(container, main):
        packet, note = _note(container, number, b"mime", _XMP), metadata.capture.get(Tag.MakerNote)
        if stated := parameters.from_xmp(packet) or parameters.from_apple(packet, note):
            return _GainMap(number, stated)
    return None


def _auxiliary_maps(container: Container, main: int) -> list[int]:
    auxiliary = container.referring(b"auxl", main)
    return [n for n, item in auxiliary.items() if _GAIN_MAP.search(item.find(b"auxC"))][:4]
