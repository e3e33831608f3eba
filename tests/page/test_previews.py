import asyncio
import base64
import io
import json
import select
import signal
import socket
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image

from app.page.decoder import Decoder
from app.page.render import render
from app.page.turns import MOST_AT_ONCE, Turns
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import read
from imaging.transfer import srgb_decode
from jobs.records import ProblemError
from tests.page import images
from tests.service.deployment import until

OTHER_KEY = {"Authorization": "Bearer other"}


def light_of(preview):
    picture, gain = (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(preview[name])))) / 255
        if preview[name]
        else 0
        for name in ("picture", "gain")
    )
    return srgb_decode(picture) * 2 ** (preview["stops"] * gain)


@pytest.mark.parametrize(
    ("data", "hdr", "has_gain_map", "stops"),
    [
        (images.exr(), True, False, images.WINDOW_STOPS),
        (images.exr(images.room() * 500), True, False, images.WINDOW_STOPS),
        (images.ultrahdr(), False, True, images.WINDOW_STOPS),
        (images.jpeg(), False, False, 0),
    ],
    ids=["exr", "exr at another scale", "gain map", "photo"],
)
def test_a_preview_gives_back_the_light(data, hdr, has_gain_map, stops):
    preview = render(read(data)).model_dump()
    assert (preview["hdr"], preview["has_gain_map"]) == (hdr, has_gain_map)
    assert light_of(preview)[32, 48] == pytest.approx(2**stops, rel=0.05)
    assert preview["peak"] == pytest.approx(stops, abs=0.3)
    assert light_of(preview)[4, 4] == pytest.approx(0.18, rel=0.05)


def test_a_black_render_stays_black():
    assert light_of(render(read(images.exr(images.room() * 0))).model_dump()).max() == 0


def test_a_wide_panorama_is_reduced_and_states_its_own_size():
    preview = render(Picture(Raster.of(images.room(16_384, 8)))).model_dump()
    assert (preview["width"], preview["height"]) == (16_384, 8)
    assert light_of(preview).shape == (4, 8192, 3)


def test_the_route_previews_an_exr_and_keeps_no_file(guarded):
    answer = guarded.post(images.exr(), "/preview")
    assert answer.json()["stops"] == pytest.approx(images.WINDOW_STOPS, abs=0.01)
    assert not [name for name in guarded.files() if name.endswith(".draft")]


@pytest.mark.parametrize(
    ("data", "query", "status", "words"),
    [
        (b"", {}, 422, "empty"),
        (b"plain text, and no image", {}, 415, "format"),
        (images.exr()[:-40], {}, 422, "damaged"),
        (images.exr(), {"layer": "absent\0"}, 422, "absent"),
        (images.jpeg(400, 400), {}, 413, "DODGEBURN_MAX_PIXELS"),
        (bytes(2_000_000), {}, 413, "DODGEBURN_MAX_UPLOAD_MB"),
    ],
    ids=["empty", "unknown", "cut off", "no such layer", "many pixels", "many bytes"],
)
def test_a_bad_file_is_refused_with_its_cause(guarded, data, query, status, words):
    answer = guarded.post(data, "/preview", **query)
    assert answer.headers["content-type"] == "application/problem+json"
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text


def test_previews_need_the_key_and_the_page_does_not(guarded):
    with guarded.connect() as stranger:
        assert stranger.post("/preview", content=images.jpeg()).status_code == 401
        assert "default-src 'self'" in stranger.get("/").headers["content-security-policy"]
        assert stranger.get("/page/samples/courtyard.exr").is_success


@pytest.mark.parametrize("path", ["absent.js", "%2e%2e/render.py", "samples", "a%00b"])
def test_only_the_pages_files_are_served(guarded, path):
    answer = guarded.client.get(f"/page/{path}")
    assert (answer.status_code, answer.json()["status"]) == (404, 404)


def test_previews_beyond_a_keys_limit_are_refused_until_a_place_is_free(guarded):
    address, key = guarded.client.base_url, guarded.client.headers["Authorization"]
    head = f"POST /preview HTTP/1.1\r\nHost: {address.host}\r\nAuthorization: {key}\r\n"
    with ExitStack() as stack:
        server = (address.host, address.port)
        uploads = [
            stack.enter_context(socket.create_connection(server)) for _ in range(MOST_AT_ONCE + 1)
        ]
        for upload in uploads:
            upload.sendall(f"{head}Content-Length: 99\r\n\r\n".encode())
        (refused,) = select.select(uploads, [], [], 20)[0]
        assert refused.recv(12) == b"HTTP/1.1 429"
        assert guarded.post(images.jpeg(), "/preview", OTHER_KEY).is_success
    assert until(lambda: guarded.post(b"", "/preview").status_code == 422, 10)


def test_a_kept_upload_and_a_result_are_previewed_for_their_own_key_alone(guarded):
    job = guarded.ended(guarded.submit(images.exr(images.room() * 4), keep=True))["id"]
    for name, peak in (("source", images.WINDOW_STOPS), ("result", images.WINDOW_STOPS + 2)):
        preview = guarded.post(b"", "/preview", max_size=48, **{name: job}).json()
        assert (preview["width"], light_of(preview).shape) == (96, (32, 48, 3))
        assert preview["peak"] == pytest.approx(peak, abs=0.01)
        assert guarded.post(b"", "/preview", OTHER_KEY, **{name: job}).status_code == 404
    assert guarded.post(b"", "/preview", source=job, frame=1).status_code == 404
    assert guarded.post(b"", "/preview", source=job, frame=-1).status_code == 422
    guarded.client.delete(f"/jobs/{job}")


def test_keys_take_turns():
    turns, served = Turns(), []

    async def preview(owner):
        async with turns.turn(owner):
            await asyncio.sleep(0)
            served.append(owner)

    async def crowd():
        await asyncio.gather(*map(preview, "a" * 8 + "b" * 8 + "c"))

    asyncio.run(crowd())
    assert "".join(served) == "abc" + "ab" * 7


def test_one_child_serves_file_after_file_and_is_replaced_if_it_hangs_or_dies(monkeypatch):
    decoder = Decoder()

    def width():
        request = {"decoding": {}, "max_pixels": 10_000, "max_size": 48, "metered": True}
        return json.loads(decoder.preview(io.BytesIO(images.jpeg()), **request))["width"]

    assert width() == 96
    first = decoder.child
    assert (width(), decoder.child) == (96, first)
    first.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch, pytest.raises(ProblemError, match="took over"):
        patch.setattr("app.page.decoder.PATIENCE_SECONDS", 0.1)
        width()
    assert width() == 96
    decoder.child.kill()
    decoder.child.wait()
    assert width() == 96
    decoder.child.kill()
    decoder.child.wait()
