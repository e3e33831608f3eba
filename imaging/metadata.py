"""EXIF and XMP: reading them, and choosing what an output keeps."""

import struct
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Any, Literal

from PIL import Image, TiffTags
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from imaging import xmp

Policy = Literal["safe", "all", "none"]
Tags = dict[int, Any]

EXIF_PREFIX = b"Exif\0\0"
_IPTC_BYLINE, _IPTC_COPYRIGHT = b"\x1c\x02\x50", b"\x1c\x02\x74"
# What Pillow raises for a directory or a value that breaks the TIFF rules.
_MALFORMED = (
    SyntaxError,
    ValueError,
    TypeError,
    LookupError,
    OSError,
    AttributeError,
    ArithmeticError,
    struct.error,
)
# It also warns of each oddity, which would fill a server's log with other people's files.
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")


def _tags(names: str) -> frozenset[int]:
    return frozenset(Tag[name] for name in names.split())


# Lists of what may stay, since a location can hide in any free text or maker's note.
_SAFE_MAIN = _tags("Make Model Software DateTime Artist Copyright XResolution YResolution")
_SAFE_MAIN |= _tags("ResolutionUnit")
_SAFE_CAPTURE = _tags(
    """ExifVersion DateTimeOriginal DateTimeDigitized OffsetTime OffsetTimeOriginal
    OffsetTimeDigitized SubsecTime SubsecTimeOriginal SubsecTimeDigitized ExposureTime FNumber
    ExposureProgram ExposureMode ExposureBiasValue ISOSpeedRatings SensitivityType ISOSpeed
    RecommendedExposureIndex ShutterSpeedValue ApertureValue MaxApertureValue BrightnessValue
    SubjectDistance MeteringMode LightSource Flash WhiteBalance FocalLength FocalLengthIn35mmFilm
    DigitalZoomRatio SceneCaptureType LensSpecification LensMake LensModel"""
)
# The main directory's other tags describe the stored pixels, which an output replaces.
_DESCRIPTIVE_MAIN = _SAFE_MAIN | _tags(
    """ImageDescription DocumentName HostComputer Rating RatingPercent XPTitle XPComment XPAuthor
    XPKeywords XPSubject"""
)
_STALE_CAPTURE = _tags("ExifImageWidth ExifImageHeight ExifInteroperabilityOffset ColorSpace Gamma")


# Pillow would guess these tags' types from their values, and strict readers skip a wrong type.
TiffTags.TAGS_V2_GROUPS[IFD.Exif].update(
    (tag, TiffTags.TagInfo(tag, Tag(tag).name, kind, 1))
    for kind, names in {
        TiffTags.SIGNED_RATIONAL: "ShutterSpeedValue BrightnessValue ExposureBiasValue",
        TiffTags.RATIONAL: """ExposureTime FNumber ApertureValue MaxApertureValue SubjectDistance
            FocalLength DigitalZoomRatio""",
        TiffTags.UNDEFINED: "MakerNote UserComment ComponentsConfiguration SceneType FileSource",
        TiffTags.ASCII: """DateTimeOriginal DateTimeDigitized OffsetTime OffsetTimeOriginal
            OffsetTimeDigitized SubsecTime SubsecTimeOriginal SubsecTimeDigitized LensMake
            LensModel LensSerialNumber BodySerialNumber CameraOwnerName ImageUniqueID
            SpectralSensitivity RelatedSoundFile""",
    }.items()
    for tag in _tags(names)
)


class _Rationed(BytesIO):
    """Gives out its bytes only twice over, however many tags point at the same ones."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._left = 2 * len(data) + 4096

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size) if self._left > 0 else b""
        self._left -= len(data)
        return data


def _loaded(exif: bytes) -> Image.Exif:
    tags = Image.Exif()
    if exif := exif.removeprefix(EXIF_PREFIX):
        tags.load_from_fp(_Rationed(exif))
    return tags


def _only(tags: Mapping[int, Any], allowed: frozenset[int]) -> Tags:
    return {tag: tags[tag] for tag in tags if tag in allowed}


@dataclass(frozen=True)
class Metadata:
    main: Tags = field(default_factory=dict)
    capture: Tags = field(default_factory=dict)
    gps: Tags = field(default_factory=dict)
    xmp: bytes = b""
    orientation: int = 1
    adobe_rgb: bool = False
    """Cameras mark Adobe RGB in EXIF and embed no profile."""

    @classmethod
    def parse(
        cls, exif: bytes = b"", packet: bytes = b"", iptc: bytes = b"", capture_apart: bytes = b""
    ) -> "Metadata":
        """Broken EXIF is common and spoils no pixel, so whatever can be read of it is used."""
        main: Tags = {}
        capture: Tags = {}
        gps: Tags = {}
        interop: Tags = {}
        with suppress(*_MALFORMED):
            tags = _loaded(exif)
            main = _only(tags, _DESCRIPTIVE_MAIN | {Tag.Orientation})
            capture = dict(_loaded(capture_apart) or tags.get_ifd(IFD.Exif))
            gps = dict(tags.get_ifd(IFD.GPSInfo))
            interop = tags.get_ifd(IFD.Interop)
        orientation = main.get(Tag.Orientation, 1)
        return cls(
            _only(main, _DESCRIPTIVE_MAIN),
            {tag: value for tag, value in capture.items() if tag not in _STALE_CAPTURE},
            gps,
            packet,
            int(orientation) if orientation in range(1, 9) else 1,
            interop.get(Tag.InteropIndex) == "R03",
        ).credited(_iptc_field(iptc, _IPTC_BYLINE), _iptc_field(iptc, _IPTC_COPYRIGHT))

    def credited(self, artist: bytes, rights: bytes) -> "Metadata":
        """With credits that the file holds outside its EXIF, where the EXIF has none."""
        credits = {Tag.Artist: artist, Tag.Copyright: rights}
        missing = {
            tag: text for tag, text in credits.items() if text and not text_of(self.main.get(tag))
        }
        return replace(self, main=self.main | missing)

    def for_output(self, policy: Policy) -> "Metadata":
        """What an upright output keeps under `policy`."""
        if policy == "none":
            return Metadata()
        if policy == "all":
            return replace(self, xmp=xmp.without_stale(self.xmp), orientation=1, adobe_rgb=False)
        return Metadata(
            _only(self.main, _SAFE_MAIN),
            _only(self.capture, _SAFE_CAPTURE),
            xmp=xmp.safe_part(self.xmp),
        )

    def directory(self) -> Tags:
        """The main TIFF directory, with the others nested in it."""
        main, capture = _writable(self.main), _writable(self.capture, IFD.Exif)
        if self.orientation != 1:
            main[Tag.Orientation] = self.orientation
        if self.adobe_rgb:
            capture |= {Tag.ColorSpace: 0xFFFF, IFD.Interop: {Tag.InteropIndex: "R03"}}
        nested: Tags = {IFD.Exif: capture, IFD.GPSInfo: _writable(self.gps, IFD.GPSInfo)}
        return main | {tag: tags for tag, tags in nested.items() if tags}

    def exif(self) -> bytes:
        """The tags as a TIFF structure with no prefix; empty if there are none."""
        tags = self.directory()
        return _serialise(tags) if tags else b""


def _iptc_field(records: bytes, marker: bytes) -> bytes:
    rest = records.partition(marker)[2]
    return rest[2 : 2 + int.from_bytes(rest[:2])] if rest[:1] == b"\0" else b""


def _serialise(tags: Tags) -> bytes:
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes().removeprefix(EXIF_PREFIX)


def _writable(tags: Tags, directory: int | None = None) -> Tags:
    """Leaves out values of the wrong type for their tag, which Pillow reads but cannot write."""
    kept = {}
    for tag, value in tags.items():
        # Pillow reads text as Latin-1 and would write all but ASCII as question marks.
        if isinstance(value, str) and not value.isascii():
            value = value.encode("latin-1", "replace")
        with suppress(*_MALFORMED):
            _serialise({directory: {tag: value}} if directory else {tag: value})
            kept[tag] = value
    return kept


def text_of(value: object) -> str:
    """A text tag as its writer meant it: UTF-8 in practice, though Pillow reads it as Latin-1."""
    if isinstance(value, str):
        value = value.encode("latin-1", "replace")
    return value.decode(errors="replace").strip("\0 ") if isinstance(value, bytes) else ""
