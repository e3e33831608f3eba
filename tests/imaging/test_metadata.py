import struct
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import IFDRational

from imaging.metadata import Metadata, text_of
from imaging.reading import read
from imaging.writing import write_hdr, write_sdr, write_ultrahdr
from tests.imaging.scenes import photo, saved
from tests.imaging.test_writing import WRITERS

RIGHTS = "© 2026 写真 Studio"
TAGS = {
    Tag.Make: "Maker",
    Tag.Copyright: RIGHTS.encode(),
    Tag.ImageDescription: "Hometown by night",
    IFD.Exif: {
        Tag.DateTimeOriginal: "2026:05:04 03:02:01",
        Tag.ExposureTime: IFDRational(1, 250),
        Tag.BodySerialNumber: "Serial77",
        Tag.MakerNote: b"Hometown again",
    },
    IFD.GPSInfo: {1: "S", 2: (12.0, 30.0, 0.0), 3: "E", 4: (45.0, 0.0, 0.0)},
}
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF
  xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
  xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:ps="http://ns.adobe.com/photoshop/1.0/"
  xmlns:e="http://ns.adobe.com/exif/1.0/" xmlns:t="http://ns.adobe.com/tiff/1.0/"
  ps:City="Hometown" e:GPSLatitude="12,30S" t:Orientation="6">
  <dc:creator><rdf:Seq><rdf:li>The Studio</rdf:li></rdf:Seq></dc:creator>
  </rdf:Description></rdf:RDF></x:xmpmeta>"""


def keep_jpeg(base, _, source, metadata="safe"):
    return write_ultrahdr(base, base, base, source, headroom=1, metadata=metadata)


def rewritten(write, format, upload=None, **options):
    source = read(upload or photo(orientation=6, tags=TAGS, xmp=XMP, comment="Hometown"))
    return write(source.base, format, source, **options).data


EVERY_WRITER = [*WRITERS, (keep_jpeg, "kept")]


@pytest.mark.parametrize(("write", "format"), EVERY_WRITER)
def test_by_default_capture_and_copyright_stay_and_location_goes(write, format):
    data = rewritten(write, format)
    found = read(data).metadata
    assert text_of(found.main[Tag.Copyright]) == RIGHTS
    assert text_of(found.capture[Tag.DateTimeOriginal]) == "2026:05:04 03:02:01"
    if format != "hdr":
        assert float(found.capture[Tag.ExposureTime]) == pytest.approx(1 / 250)
    if format not in ("exr", "hdr"):
        assert b"The Studio" in found.xmp
    assert not found.gps
    assert not any(secret in data for secret in (b"Hometown", b"atitude", b"Serial77"))
    assert read(data).light.size == (96, 64)


@pytest.mark.parametrize(("write", "format"), [each for each in EVERY_WRITER if each[1] != "hdr"])
def test_all_keeps_location_but_not_a_stale_orientation(write, format):
    data = rewritten(write, format, metadata="all")
    if format == "exr":
        assert b"latitude\0float\0\4\0\0\0\0\0\x48\xc1" in data
    else:
        found = read(data).metadata
        assert found.gps[2] == (12, 30, 0)
        assert b"Hometown" in found.xmp
        assert b"Orientation" not in found.xmp
    assert read(data).light.size == (96, 64)


@pytest.mark.parametrize(("write", "format"), EVERY_WRITER)
def test_none_keeps_nothing(write, format):
    data = rewritten(write, format, metadata="none")
    assert not any(text in data for text in (b"Studio", b"Maker", b"2026:", b"Hometown"))
    assert read(data).light.size == (96, 64)


@pytest.mark.parametrize("format", ["jpeg", "png", "tiff", "webp", "avif"])
def test_pillow_finds_the_tags(format):
    exif = Image.open(BytesIO(rewritten(write_sdr, format))).getexif()
    assert exif[Tag.Make] == "Maker"
    assert exif.get_ifd(IFD.Exif)[Tag.ExposureTime] == IFDRational(1, 250)


def test_exposure_bias_keeps_its_signed_type():
    upload = photo(tags={IFD.Exif: {Tag.ExposureBiasValue: IFDRational(1, 3)}})
    assert b"\x92\x04\0\x0a\0\0\0\1" in rewritten(write_sdr, "jpeg", upload)


def test_a_copyright_outside_the_exif_is_carried_too():
    text = PngImagePlugin.PngInfo()
    text.add_text("Copyright", "The Studio")
    iptc = b"\xff\xed\0\x2bPhotoshop 3.0\0" + b"8BIM\4\4\0\0\0\0\0\x0f\x1c\x02\x74\0\x0aThe Studio"
    for upload in (photo("PNG", pnginfo=text), photo(extra=iptc)):
        assert (
            read(rewritten(write_sdr, "webp", upload)).metadata.main[Tag.Copyright] == "The Studio"
        )


def test_text_cannot_add_lines_to_a_radiance_header():
    upload = photo(tags={Tag.Copyright: "me\nEXPOSURE=100\n\n-Y 1 +X 1"})
    light = read(rewritten(write_hdr, "hdr", upload)).light.array()
    assert light.shape == (64, 96, 3)
    assert light.max() == pytest.approx(0.9, abs=0.03)


def test_metadata_too_large_for_a_jpeg_loses_only_its_bulk():
    tags = TAGS | {IFD.Exif: {Tag.MakerNote: bytes(70_000)}}
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.replace(b"Hometown", b"x" * 70_000))
    found = read(
        rewritten(write_sdr, "ultrahdr", photo("PNG", tags=tags, pnginfo=text), metadata="all")
    )
    assert found.has_gain_map
    assert text_of(found.metadata.main[Tag.Copyright]) == RIGHTS
    assert b"The Studio" in found.metadata.xmp


def test_an_exr_leaves_out_numbers_that_the_camera_did_not_know():
    upload = photo(tags={IFD.Exif: {Tag.FNumber: IFDRational(0, 0), Tag.FocalLength: 50.0}})
    data = rewritten(write_hdr, "exr", upload)
    assert b"nominalFocalLength" in data and b"aperture" not in data


@pytest.mark.parametrize("format", ["jpeg", "tiff", "png"])
@pytest.mark.parametrize("value", [-np.inf, np.nan, 1e300])
def test_a_number_that_its_tag_cannot_hold_is_left_out(value, format):
    exif = b"Exif\0\0II*\0" + struct.pack(
        "<IHHHII4xHHHIIHHII4xd",
        8,
        1,
        0x8769,
        4,
        1,
        26,
        2,
        0x8827,
        3,
        1,
        200,
        0x9203,
        12,
        1,
        56,
        value,
    )
    source = read(saved(np.zeros((8, 8, 3), "u1"), "JPEG", exif=exif))
    assert 0x9203 in source.metadata.capture
    assert read(write_sdr(source.light, format, source).data).metadata.capture[0x8827] == 200


@pytest.mark.parametrize("tag", [0x9003, 0xA433, 0xA434])
def test_text_is_written_as_ascii_whatever_its_letters(tag):
    exif = Metadata(capture={tag: "Voigtländer".encode()}).exif()
    assert struct.pack(">HH", tag, 2) in exif
    assert "Voigtländer\0".encode() in exif
