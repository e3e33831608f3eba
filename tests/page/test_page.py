"""The page, in Chromium, on a real service."""

import io
import subprocess
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import app.page
from imaging.reading import probe, read
from pipeline.kinds import InverseOptions, TonemapOptions
from pipeline.kinds.base import file_ending
from pipeline.kinds.inverse import InverseFormat
from pipeline.kinds.tonemap import TonemapFormat
from tests.page import images
from tests.service.deployment import until

SAMPLES = Path(app.page.__file__).with_name("static") / "samples"


def choose(tab, data, name):
    tab.set_input_files("#file", {"name": name, "mimeType": "image/x-any", "buffer": data})
    expect(tab.locator("#filename")).to_have_text(name)


def settle(tab):
    expect(tab.locator("#workspace")).to_have_attribute("aria-busy", "false")
    assert tab.locator("#error-text").text_content() == ""


def convert(tab, service, data, name):
    tab.goto(service.url)
    choose(tab, data, name)
    settle(tab)


def pick(tab, label):
    tab.locator(".segments label").get_by_text(label, exact=True).click()
    settle(tab)


def seen(tab, x, y):
    """The colour on the screen at a share of the stage's width and height."""
    pixels = np.asarray(Image.open(io.BytesIO(tab.locator("#stage").screenshot())).convert("RGB"))
    return pixels[int(y * pixels.shape[0]), int(x * pixels.shape[1])].astype(int)


def download(tab):
    with tab.expect_download() as saved:
        tab.click("#download")
    return saved.value.suggested_filename, saved.value.path().read_bytes()


def enter_key(tab, key):
    tab.fill("#key", key)
    tab.press("#key", "Enter")


def test_a_sample_is_tone_mapped_with_nothing_from_elsewhere(tab, service):
    urls, earlier = [], set(service.files())
    tab.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
    tab.goto(service.url)
    tab.get_by_role("button", name="Courtyard").click()
    expect(tab.locator("#after-label")).to_have_text("Tone mapped")
    expect(tab.locator(".after img")).to_have_js_property("naturalWidth", 1024)
    expect(tab.locator("#kinds [value=inverse-tonemap]")).to_be_disabled()
    assert all(url.startswith(service.url) for url in urls)
    assert until(lambda: set(service.files()) <= earlier)


def test_each_sample_is_of_the_kind_that_its_heading_says(tab, service):
    tab.goto(service.url)
    assert tab.evaluate("[...document.querySelectorAll('.samples img')].every(i => i.naturalWidth)")
    for heading, hdr in (("HDR image", True), ("ordinary photo", False)):
        buttons = tab.locator(".samples", has_text=heading).locator("button").all()
        files = [(SAMPLES / button.get_attribute("data-sample")).read_bytes() for button in buttons]
        assert [probe(io.BytesIO(data)).hdr for data in files] == [hdr] * 3


def test_a_dropped_photo_is_shown_as_ultra_hdr_with_its_stack(tab, service):
    tab.goto(service.url)
    tab.evaluate(
        """(bytes) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "room.jpg"));
            dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }""",
        list(images.jpeg()),
    )
    expect(tab.locator("#after-label")).to_have_text("HDR")
    pick(tab, "Ultra HDR")
    expect(tab.locator(".after img")).to_be_visible()
    name, data = download(tab)
    assert (name, read(data).has_gain_map) == ("room-ultrahdr.jpg", True)
    tab.get_by_label("Stack").check()
    expect(tab.locator("#stack a")).to_contain_text(["darker", "brighter"])


def test_the_views_show_light_above_white_on_an_ordinary_screen(tab, service):
    convert(tab, service, images.ultrahdr(), "phone.jpg")
    pick(tab, "Make HDR")
    expect(tab.locator("#note")).to_contain_text("own gain map")
    window, wall = (0.58, 0.42), (0.75, 0.85)
    tab.fill("#view-exposure input", "-3.5")
    assert seen(tab, *window) == pytest.approx(188, abs=5)  # a stop under white, in sRGB
    assert seen(tab, *wall) == pytest.approx(34, abs=3)
    pick(tab, "Stops above white")
    band = tab.locator("#legend li", has_text="+2")
    expect(band).to_have_css("border-top-color", "rgb({}, {}, {})".format(*seen(tab, *window)))
    assert np.ptp(seen(tab, *wall)) == 0


def test_an_option_runs_the_job_again_and_reset_undoes_it(tab, service):
    convert(tab, service, images.exr(), "room.exr")
    wall = (0.75, 0.85)
    at_first = seen(tab, *wall)
    tab.fill("#option-exposure", "-2")
    settle(tab)
    assert seen(tab, *wall).max() < at_first.min() - 15
    with tab.expect_request("**/tonemap?format=jpeg"):
        tab.get_by_text("Reset options").click()
    settle(tab)
    assert seen(tab, *wall) == pytest.approx(at_first, abs=1)


@pytest.mark.parametrize(
    ("data", "options", "formats"),
    [(images.exr(), TonemapOptions, TonemapFormat), (images.jpeg(), InverseOptions, InverseFormat)],
    ids=["tonemap", "inverse-tonemap"],
)
def test_every_option_has_a_control_and_every_format_downloads(
    tab, service, data, options, formats
):
    convert(tab, service, data, "room")
    names = tab.locator("#options [name]").evaluate_all("all => all.map(c => c.name)")
    assert {*names, "format"} == set(options.model_fields)
    files = set()
    for format in get_args(formats):
        tab.select_option("#format", format)
        name, file = download(tab)
        assert name.endswith(f".{file_ending(format)}") and read(file).light.size == (96, 64)
        files.add(file)
    assert len(files) == len(get_args(formats))


def test_the_curl_command_gives_the_download_whatever_the_files_name(tab, service, tmp_path):
    name = "-it's <img src=x> $(date); é.exr"
    (tmp_path / name).write_bytes(images.exr())
    convert(tab, service, images.exr(), name)
    tab.fill("#option-saturation", "0.5")
    tab.select_option("#format", "png")
    expected = download(tab)[1]
    subprocess.run(["sh", "-c", tab.text_content("#command")], cwd=tmp_path, check=True)
    assert (tmp_path / name.replace(".exr", "-sdr.png")).read_bytes() == expected


def test_it_works_by_keyboard_at_phone_width(tab, service):
    def tab_to(selector):
        for _ in range(40):
            tab.keyboard.press("Tab")
            if tab.locator(f"{selector}:focus").count():
                return
        raise AssertionError(f"Tab never reaches {selector}")

    tab.set_viewport_size({"width": 340, "height": 700})
    tab.goto(service.url)
    tab_to("#file")
    tab_to("[data-sample='sunset.jpg']")
    tab.keyboard.press("Enter")
    expect(tab.locator("#after-label")).to_have_text("HDR")
    tab_to("#divider")
    tab.keyboard.press("ArrowLeft")
    expect(tab.locator("#divider")).to_have_attribute("aria-valuenow", "45")
    tab_to("#zoom input")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator(".after img")).to_have_css("width", "800px")
    left = tab.locator(".after img").evaluate("image => parseFloat(image.style.left)")
    tab_to("#stage")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator(".after img")).to_have_css("left", f"{left - 80:g}px")
    tab_to("#download")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 340


def test_dragging_moves_the_line(tab, service):
    convert(tab, service, images.exr(), "room.exr")
    box = tab.locator("#stage").bounding_box()
    tab.hover("#divider")
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    tab.mouse.up()
    tab.mouse.move(box["x"] + 5, box["y"] + 50)
    expect(tab.locator("#divider")).to_have_attribute("aria-valuenow", "25")


def test_a_bad_file_is_explained_and_the_next_one_works(tab, service):
    tab.goto(service.url)
    choose(tab, b"plain text, and no image", "notes.txt")
    expect(tab.get_by_role("alert")).to_contain_text("known format")
    expect(tab.locator("#drop")).to_be_in_viewport()
    choose(tab, images.exr()[:-40], "cut.exr")
    expect(tab.get_by_role("alert")).to_contain_text("damaged")
    tab.context.set_offline(True)
    choose(tab, images.exr(), "room.exr")
    expect(tab.get_by_role("alert")).to_contain_text("does not answer")
    tab.context.set_offline(False)
    tab.click("#retry")
    settle(tab)
    expect(tab.locator("#download")).to_be_enabled()


def test_it_asks_for_a_key_and_keeps_it_out_of_the_command(tab, guarded):
    tab.goto(guarded.url)
    choose(tab, images.jpeg(), "room.jpg")
    enter_key(tab, "wrong")
    expect(tab.locator("#key-reason")).to_contain_text("does not accept")
    enter_key(tab, "sesame")
    expect(tab.locator("#download")).to_be_enabled()
    command = tab.text_content("#command")
    assert "$DODGEBURN_API_KEY" in command and "sesame" not in command


def test_an_upload_that_is_refused_early_still_gets_the_reason(tab, guarded, tmp_path):
    (tmp_path / "large.exr").write_bytes(bytes(40_000_000))
    tab.goto(guarded.url)
    tab.set_input_files("#file", tmp_path / "large.exr")
    enter_key(tab, "sesame")
    expect(tab.get_by_role("alert")).to_contain_text("the limit is 1 MB")


def test_it_shows_its_place_in_the_queue_and_cancels(tab, guarded):
    ahead = [guarded.submit(layer="slow:120") for _ in range(2)]
    guarded.running(ahead[0])
    tab.add_init_script("sessionStorage.setItem('key', 'sesame')")
    tab.goto(guarded.url)
    choose(tab, images.jpeg(), "room.jpg")
    expect(tab.locator("#activity-text")).to_have_text("Waiting behind 1 job")
    with tab.expect_response(lambda response: response.request.method == "DELETE") as answer:
        tab.click("#cancel")
    assert guarded.client.get(answer.value.url).json()["status"] == "canceled"
    expect(tab.locator("#activity")).to_be_hidden()
    for job in ahead:
        guarded.client.delete(f"/jobs/{job['id']}")
