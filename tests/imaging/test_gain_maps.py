import re
import struct
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from imaging.errors import ImageError
from imaging.formats import heif_items
from imaging.formats.heif_items import Item, Property
from imaging.raster import Raster
from imaging.reading import probe, read
from imaging.writing import write_sdr, write_ultrahdr
from tests.imaging import scenes
from tests.imaging.scenes import (
    STORED,
    WEIGHTS,
    assert_same_light,
    codes,
    light_of,
    photo,
    saved,
    scene,
)
from tests.imaging.test_photos import LOSSY, RGB, SPACES

SDR = scene()
SHARE = np.clip(SDR[..., 1:2] * 1.5 - 0.3, 0, 1)
HDR = SDR * 2 ** (2 * SHARE)
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF
  xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
  xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" xmlns:a="http://ns.apple.com/HDRGainMap/1.0/"
  {}>{}</rdf:Description></rdf:RDF></x:xmpmeta>"""
# Version, flags, the two headrooms, then minimum, maximum, gamma and the two offsets.
ISO = struct.pack(">HHB14I", 0, 0, 0x40, 0, 1, 2, 1, 0, 1, 2, 1, 1, 1, 0, 1, 0, 1)
APPLE_NOTE = b"Apple iOS\0\0\1MM" + struct.pack(
    ">HHHIIHHII4x4i", 2, 33, 10, 1, 44, 48, 10, 1, 52, 3, 2, 1, 1
)


def attach(base, samples, payload, marker=0xE1):
    """A multi-picture JPEG whose second image carries one more segment."""
    if marker == 0xE1:
        payload = b"http://ns.adobe.com/xap/1.0/\0" + payload.encode()
    second = saved(samples, "JPEG", quality=98)
    second = second[:2] + struct.pack(">BBH", 255, marker, len(payload) + 2) + payload + second[2:]
    index = b"MPF\0II*\0" + struct.pack(
        "<IHHHII4x16x8xI4x", 8, 1, 0xB002, 7, 32, 26, len(base) + 56
    )
    return base[:2] + b"\xff\xe2\0\x40" + index + base[2:] + second


def bt709(light):
    return np.where(light < 0.018, 4.5 * light, 1.099 * light**0.45 - 0.099)


def by_libultrahdr(data):
    return imagecodecs.ultrahdr_decode(data)[..., :3].astype("f4")


def glowing(data, hdr=HDR, headroom=3.0, size=(48, 32), max_size=None, **options):
    source = read(data)
    sdr, hdr = Raster.of(SDR).resized(*size), Raster.of(hdr).resized(*size)
    return write_ultrahdr(
        source.base.fitted(max_size), sdr, hdr, source, headroom=headroom, **options
    )


def test_libultrahdrs_own_files_are_read():
    rgba = np.dstack([HDR, SHARE * 0 + 1]).astype("f2")
    data = imagecodecs.ultrahdr_encode(rgba, 98, gamut=0)
    assert np.median(scenes.stops_apart(light_of(data) @ WEIGHTS, HDR @ WEIGHTS)) < 0.05


@pytest.mark.parametrize("orientation", [1, 6])
def test_iso_metadata_is_enough(orientation):
    payload = b"urn:iso:std:iso:ts:21496:-1\0" + ISO
    data = attach(
        photo(orientation=orientation), codes(STORED[orientation](SHARE[..., 0])), payload, 0xE2
    )
    assert_same_light(light_of(data), HDR, LOSSY)
    assert_same_light(read(data).base.array(), SDR, LOSSY)


def test_adobes_values_for_each_channel_are_applied():
    items = "".join(f"<rdf:li>{stops}</rdf:li>" for stops in (1, 2, 3))
    xmp = XMP.format(
        'g:Version="1.0" g:Gamma="2" g:OffsetSDR="0.1" g:OffsetHDR="0.05"',
        f"<g:GainMapMax><rdf:Seq>{items}</rdf:Seq></g:GainMapMax>",
    )
    share = np.repeat(0.3 + 0.7 * SHARE, 3, axis=2)
    wanted = (SDR + 0.1) * 2 ** (share * [1, 2, 3]) - 0.05
    assert_same_light(light_of(attach(photo(), codes(share**2), xmp)), wanted, LOSSY)


@pytest.mark.parametrize(
    ("element", "tags"),
    [("<a:HDRGainMapHeadroom>4</a:HDRGainMapHeadroom>", {}), ("", {0x8769: {0x927C: APPLE_NOTE}})],
)
def test_apples_headroom_is_found_in_the_xmp_or_the_maker_note(element, tags):
    xmp = XMP.format('a:HDRGainMapVersion="65536"', element)
    data = attach(photo(tags=tags), codes(bt709(SHARE[..., 0])), xmp)
    assert_same_light(light_of(data), SDR * (1 + 3 * SHARE), LOSSY)


@pytest.mark.parametrize("format", ["AVIF", "HEIF"])
def test_a_tone_map_item_is_applied_and_turned_with_its_base(format):
    contents = {}
    for number, samples in ((1, RGB), (2, codes(SHARE[..., 0]))):
        part = heif_items.parse(BytesIO(saved(np.rot90(samples), format, quality=95)))
        item = part.items[part.primary]
        contents[number] = item, part.data(item)
    contents[1][0].properties.append(Property(b"irot", b"\3", True))
    contents[3] = Item(b"tmap", references={b"dimg": [1, 2]}), b"\0" + ISO
    assert_same_light(light_of(heif_items.serialise(part.brands, contents)), HDR, LOSSY)


def test_a_huge_gain_map_counts_against_the_limit():
    data = bytearray(glowing(photo()).data)
    struct.pack_into(">HH", data, data.rindex(b"\xff\xc0") + 5, 60_000, 60_000)
    assert probe(BytesIO(data)).pixels == 60_000**2
    with pytest.raises(ImageError, match="limit"):
        read(bytes(data))


def test_a_map_is_still_found_after_an_editor_has_moved_it_and_not_missed_once_removed():
    data = glowing(photo()).data
    scan, second = data.index(b"\xff\xdb"), data.rindex(b"\xff\xd8")
    assert read(data[:scan] + b"\xff\xfe\0\4hi" + data[scan:]).has_gain_map
    assert not read(data[:second]).has_gain_map


@pytest.mark.parametrize("policy", ["safe", "all", "none"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_the_uploads_own_image_data_is_kept(options, policy):
    upload = photo(orientation=6, icc_profile=SPACES["p3"][1], **options)
    result = glowing(upload + b"a trailing video", metadata=policy)
    assert upload[upload.index(b"\xff\xdb\0C") :] in result.data
    assert b"trailing" not in result.data
    before, after = Image.open(BytesIO(upload)), Image.open(BytesIO(result.data))
    assert after.tobytes() == before.tobytes()
    assert after.info["icc_profile"] == before.info["icc_profile"]
    assert after.getexif()[274] == 6
    assert (result.width, result.height, result.encoding.primaries) == (96, 64, "display-p3")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_libultrahdr_recovers_the_light_and_the_map_turns_with_the_base(orientation):
    data = glowing(photo(orientation=orientation)).data
    apart = scenes.stops_apart(by_libultrahdr(data), STORED[orientation](HDR))
    assert np.median(apart) < 0.05
    assert np.percentile(apart, 95) < 0.15
    assert_same_light(light_of(data), HDR, LOSSY)


@pytest.mark.parametrize("hidden", [b"urn:iso:std", b"http://ns.adobe.com/xap/1.0/\0"])
def test_either_kind_of_metadata_is_enough_for_libultrahdr(hidden):
    data = glowing(photo()).data
    found = by_libultrahdr(data.replace(hidden, b"x" * len(hidden)))
    assert_same_light(found, by_libultrahdr(data), 0.005)


def test_the_index_gives_the_true_place_and_size_of_both_images():
    data = glowing(photo()).data
    main, second = Image.open(BytesIO(data))._getmp()[0xB002]
    assert main["Size"] + second["Size"] == len(data)
    assert (
        data.index(b"MPF\0") + 4 + second["DataOffset"] == main["Size"] == data.rindex(b"\xff\xd8")
    )
    assert b'Item:Length="%d"' % second["Size"] in data


@pytest.mark.parametrize("headroom", [0, 1, 5])
def test_the_declared_headroom_is_the_real_peak_up_to_the_cap(headroom):
    result = glowing(photo(), headroom=headroom, size=(96, 64))
    wanted = np.log2(np.minimum(HDR, SDR * 2**headroom).max())
    assert result.encoding.headroom == pytest.approx(max(wanted, 0), abs=0.02)
    assert b'HDRCapacityMax="%.8f"' % result.encoding.headroom in result.data
    assert np.log2(by_libultrahdr(result.data).max()) == pytest.approx(wanted, abs=0.1)


def test_a_white_area_can_be_given_a_colour():
    source = read(saved(np.full((64, 96, 3), 255, "u1"), "JPEG"))
    orange = np.array([6, 3, 1.5], "f4")
    hdr = source.base.mapped(lambda strip, _: strip * orange)
    data = write_ultrahdr(source.base, source.base, hdr, source, headroom=3).data
    for light in (by_libultrahdr(data), light_of(data)):
        np.testing.assert_allclose(light[30, 40], orange, rtol=0.02)


def test_flat_areas_decode_flat_and_untouched_ones_unchanged():
    samples = np.full((300, 401, 3), 118, "u1")
    samples[:, 208:] = 255
    source = read(saved(samples, "JPEG", quality=95))
    sdr = source.base.resized(67, 50)
    hdr = sdr.mapped(lambda strip, _: np.where(strip > 0.9, strip * 5, strip))
    light = by_libultrahdr(write_ultrahdr(source.base, sdr, hdr, source, headroom=3).data)
    np.testing.assert_allclose(light[:, :190], scenes.from_srgb(118 / 255), rtol=0.005)
    np.testing.assert_allclose(light[:, 230:], 5, rtol=0.005)


@pytest.mark.parametrize(
    "upload",
    [
        photo("PNG", 6),
        saved(Image.fromarray(RGB).convert("CMYK"), "JPEG", quality=98),
        saved(RGB[..., 1], "JPEG"),
        photo(keep_rgb=True),
    ],
    ids=["png", "cmyk", "grey", "rgb"],
)
def test_other_uploads_get_a_base_that_libultrahdr_reads(upload):
    wanted = light_of(upload) * HDR / SDR
    assert np.median(scenes.stops_apart(by_libultrahdr(glowing(upload).data), wanted)) < 0.05


def test_a_resized_jpeg_gets_a_new_upright_base():
    image = Image.open(BytesIO(glowing(photo(orientation=6), max_size=48).data))
    assert image.size == (48, 32)
    assert 274 not in image.getexif()


def test_a_photos_own_map_is_replaced_and_not_doubled():
    source = read(glowing(photo()).data)
    data = write_ultrahdr(
        source.base, source.base, source.light, source, headroom=3, metadata="all"
    ).data
    assert data.count(b"\xff\xd8\xff") == 2
    assert data.count(b"<Container:Directory") == 1
    assert_same_light(by_libultrahdr(data), source.light.array(), 0.05)


@pytest.mark.parametrize(("scale", "scene_referred"), [(1, False), (900, True)])
def test_a_tone_mapped_picture_leads_back_to_the_hdr(scale, scene_referred):
    hdr = scene(6)
    shown = 0.8 * hdr / (0.3 + (hdr @ WEIGHTS)[..., None])
    source = scenes.picture(hdr * scale, scene_referred=scene_referred)
    data = write_sdr(Raster.of(shown), "ultrahdr", source).data
    assert_same_light(read(data).base.array(), shown, LOSSY)
    found, wanted = by_libultrahdr(data) @ WEIGHTS, hdr @ WEIGHTS
    if scene_referred:
        wanted *= np.median(shown @ WEIGHTS) / np.median(wanted)
    assert np.median(scenes.stops_apart(found, wanted)) < 0.05


def test_a_map_is_found_at_an_offset_counted_from_the_start_of_the_file():
    payload = b"urn:iso:std:iso:ts:21496:-1\0" + ISO
    data = bytearray(attach(photo(), codes(SHARE[..., 0]), payload, 0xE2))
    struct.pack_into("<I", data, 60, data.rindex(b"\xff\xd8"))
    assert_same_light(light_of(bytes(data)), HDR, LOSSY)


def test_a_map_of_a_later_version_is_said_to_be_unused():
    payload = b"urn:iso:std:iso:ts:21496:-1\0\0\7" + ISO[2:]
    picture = read(attach(photo(), codes(SHARE[..., 0]), payload, 0xE2))
    assert (picture.has_gain_map, picture.unused_gain_map) == (False, True)
    assert not read(photo()).unused_gain_map


@pytest.mark.parametrize("described", [True, False])
def test_samsungs_map_is_used_or_said_to_be_unused(described):
    contents = {}
    for number, samples in ((1, RGB), (2, codes(SHARE.repeat(3, 2)))):
        part = heif_items.parse(BytesIO(saved(samples, "HEIF", quality=95)))
        contents[number] = (item := part.items[part.primary]), part.data(item)
    item.properties.append(
        Property(b"auxC", bytes(4) + b"urn:com:samsung:photo:2024:aux:hdrgainmap\0")
    )
    item.references[b"auxl"] = [1]
    if described:
        packet = XMP.format('g:Version="1.0" g:GainMapMax="2" g:OffsetSDR="0" g:OffsetHDR="0"', "")
        contents[3] = (
            Item(b"mime", b"application/rdf+xml", references={b"cdsc": [2]}),
            packet.encode(),
        )
    data = heif_items.serialise(part.brands, contents)
    assert_same_light(light_of(data), HDR if described else SDR, LOSSY)
    assert read(data).unused_gain_map != described


def test_namespaces_are_declared_where_skia_looks_for_them():
    main, attached = re.findall(
        rb"<x:xmpmeta[^>]*><rdf:RDF[^>]*>(<rdf:Description[^>]*>)", glowing(photo()).data
    )
    assert all(b"xmlns:%s=" % prefix in main for prefix in (b"hdrgm", b"Container", b"Item"))
    assert b"xmlns:hdrgm=" in attached


@pytest.mark.parametrize("scene_referred", [True, False])
def test_the_hdr_of_a_flat_scene_is_not_dimmer_than_its_base(scene_referred):
    source = scenes.picture(0.2 * SDR**0.3, scene_referred=scene_referred)
    data = write_sdr(Raster.of(SDR), "ultrahdr", source).data
    shown, found = SDR @ WEIGHTS, by_libultrahdr(data) @ WEIGHTS
    assert abs(np.log2(found / shown)[shown > np.percentile(shown, 90)].mean()) < 0.05
