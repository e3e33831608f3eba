"""Ultra HDR: an ordinary JPEG with a gain map after it, described in XMP and to ISO 21496-1."""

from dataclasses import replace
from io import BytesIO

from imaging import xmp
from imaging.formats import jpeg
from imaging.formats import jpeg_segments as segments
from imaging.gainmap import parameters
from imaging.gainmap.computing import GainMap
from imaging.metadata import Metadata
from imaging.orientation import as_stored

_MAP_QUALITY = 95


def encode(base: bytes, gain_map: GainMap, metadata: Metadata) -> bytes:
    """Joins an upright map to the image data and profile of `base`, which are not changed.

    Whatever else `base` held, such as an older map, a video or a thumbnail, is left behind.
    `metadata` takes the place of its own, and gives the orientation of its pixels.
    """
    attached = _map_image(gain_map, metadata.orientation)
    head = segments.read_head(BytesIO(base))
    described = replace(metadata, xmp=_directory(len(attached), metadata.xmp))
    # These two segments tell a decoder whether the samples are YCbCr or RGB.
    leading = jpeg.leading_segments(head.profile, described, jfif=segments.JFIF in head.payloads)
    leading += [segments.ADOBE.segment(each) for each in head.payloads.get(segments.ADOBE, [])]
    leading.append(segments.ISO_GAIN_MAP.segment(parameters.ISO_VERSION))
    image = [*segments.image_data(base).pieces, memoryview(jpeg.EOI)]

    position = sum(map(len, leading))
    size = position + len(segments.mpf_segment(0, 0, 0)) + sum(map(len, image))
    return b"".join(
        [*leading, segments.mpf_segment(size, len(attached), position), *image, attached]
    )


def _map_image(gain_map: GainMap, orientation: int) -> bytes:
    return b"".join(
        [
            *jpeg.leading_segments(b"", Metadata(xmp=parameters.to_xmp(gain_map.parameters))),
            segments.ISO_GAIN_MAP.segment(parameters.to_iso(gain_map.parameters)),
            *jpeg.compress(as_stored(gain_map.codes, orientation), _MAP_QUALITY),
            jpeg.EOI,
        ]
    )


def _directory(map_size: int, packet: bytes) -> bytes:
    """The main image's XMP: the list of images in the file, and as much of `packet` as fits."""
    items = [
        {"Item:Semantic": "Primary", "Item:Mime": "image/jpeg"},
        {"Item:Semantic": "GainMap", "Item:Mime": "image/jpeg", "Item:Length": str(map_size)},
    ]
    entries = [
        xmp.element("rdf:li", {"rdf:parseType": "Resource"}, xmp.element("Container:Item", item))
        for item in items
    ]
    directory = xmp.element(
        "rdf:Description",
        {"rdf:about": "", "hdrgm:Version": "1.0"},
        xmp.element("Container:Directory", None, xmp.element("rdf:Seq", None, *entries)),
    )
    kept = (packet, xmp.safe_part(packet), b"")
    joined = (xmp.serialise([directory, *xmp.descriptions(each)]) for each in kept)
    return next(each for each in joined if segments.XMP.fits(each))
