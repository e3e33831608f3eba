"""XMP packets: finding properties in them, filtering them and joining them."""

from collections.abc import Callable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from imaging.limits import MAX_METADATA, MAX_XMP_DEPTH, MAX_XMP_NAMESPACE, MAX_XMP_NODES

NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "cc": "http://creativecommons.org/ns#",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "HDRGainMap": "http://ns.apple.com/HDRGainMap/1.0/",
    "apdi": "http://ns.apple.com/pixeldatainfo/1.0/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "Item": "http://ns.google.com/photos/1.0/container/item/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
}
# Readers of gain maps look for these very prefixes, not for the namespaces behind them.
for _prefix, _uri in NAMESPACES.items():
    ElementTree.register_namespace(_prefix, _uri)

_WRAPPER = '<x:xmpmeta xmlns:x="{x}"><rdf:RDF xmlns:rdf="{rdf}">%s</rdf:RDF></x:xmpmeta>'


def name(prefixed: str) -> str:
    """ElementTree's spelling of `prefix:local`."""
    prefix, _, local = prefixed.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def _names(prefixed: str) -> tuple[str, ...]:
    return tuple(name(each) for each in prefixed.split())


# Beginnings of property names: a bare prefix stands for its whole namespace.
_SAFE = _names(
    """dc:creator dc:rights xmpRights: cc: photoshop:Credit photoshop:DateCreated xmp:CreateDate
    xmp:Rating tiff:Make tiff:Model exif:DateTimeOriginal exif:ExposureTime exif:FNumber
    exif:ISOSpeedRatings exif:FocalLength Iptc4xmpExt:DigitalSourceType GPano:ProjectionType
    GPano:UsePanoramaViewer GPano:Cropped GPano:FullPano"""
)
_STALE = _names(
    """hdrgm: HDRGainMap: apdi: Container: GCamera:Motion GCamera:MicroVideo xmpNote:
    tiff:Orientation tiff:ImageWidth tiff:ImageLength exif:PixelXDimension exif:PixelYDimension
    photoshop:ICCProfile"""
)


def descriptions(packet: bytes) -> list[Element]:
    """The top-level descriptions in a packet; none if it is absent, malformed or beyond limits."""
    text = packet[packet.find(b"<") : packet.rfind(b">") + 1]
    try:
        _check_limits(text)
        root = ElementTree.fromstring(text)
    except (expat.ExpatError, ElementTree.ParseError, LookupError, ValueError):
        return []
    return [each for rdf in root.iter(name("rdf:RDF")) for each in rdf]


def _check_limits(text: bytes) -> None:
    """ElementTree copies a namespace into every name that uses it, so this pass ignores them."""
    nodes = depth = 0

    def refuse(*_: object) -> None:
        raise ValueError

    def start(_: str, attributes: dict[str, str]) -> None:
        nonlocal nodes, depth
        nodes, depth = nodes + 1 + len(attributes), depth + 1
        spaces = (len(uri) for key, uri in attributes.items() if key.startswith("xmlns"))
        if (
            nodes > MAX_XMP_NODES
            or depth > MAX_XMP_DEPTH
            or max(spaces, default=0) > MAX_XMP_NAMESPACE
        ):
            refuse()

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    if len(text) > MAX_METADATA:
        refuse()
    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = refuse
    parser.Parse(text, True)


def values(found: list[Element], prefixed: str) -> list[str]:
    """A property's value, or the items of its list, whether it is an attribute or an element."""
    for description in found:
        if (value := description.get(name(prefixed))) is not None:
            return [value]
        if (element := description.find(name(prefixed))) is not None:
            items = list(element.iter(name("rdf:li"))) or [element]
            return [(item.text or "").strip() for item in items]
    return []


def element(prefixed: str, attributes: dict[str, str] | None = None, *children: Element) -> Element:
    made = Element(name(prefixed), {name(key): value for key, value in (attributes or {}).items()})
    made.extend(children)
    return made


def serialise(found: list[Element]) -> bytes:
    """Each description declares its own namespaces: Skia does not look for them on the root."""
    body = "".join(ElementTree.tostring(each, "unicode") for each in found)
    return (_WRAPPER.format_map(NAMESPACES) % body).encode() if found else b""


def safe_part(packet: bytes) -> bytes:
    """Only authorship, rights, capture settings and the geometry of a panorama."""
    return _filtered(packet, lambda key: key.startswith(_SAFE))


def without_stale(packet: bytes) -> bytes:
    """Everything but what describes the stored pixels, or images attached to the file."""
    return _filtered(packet, lambda key: not key.startswith(_STALE))


def _filtered(packet: bytes, keep: Callable[[str], bool]) -> bytes:
    merged = element("rdf:Description")
    for description in descriptions(packet):
        merged.attrib |= {key: value for key, value in description.items() if keep(key)}
        merged.extend([child for child in description if keep(child.tag)])
    merged.attrib.pop(name("rdf:about"), None)
    if not merged.attrib and len(merged) == 0:
        return b""
    merged.set(name("rdf:about"), "")
    return serialise([merged])
