"""One picture, from its file to its download, in Chromium on a real service."""

import io
import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

import app.page
from imaging.reading import probe, read
from pipeline.kinds import KINDS
from pipeline.kinds.base import file_ending
from tests.page import images
from tests.page.actions import add, convert, download, jobs_held, pick, posts, settle
from tests.service.deployment import until

SAMPLES = Path(app.page.__file__).with_name("static") / "samples"


def run_command(tab, folder):
    subprocess.run(["sh", "-c", tab.text_content("#command")], cwd=folder, check=True)


def test_a_sample_needs_nothing_from_elsewhere_and_its_command_runs(tab, service, tmp_path):
    urls = []
    tab.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
    tab.goto(service.url)
    tab.get_by_role("button", name="Courtyard").click()
    settle(tab)
    expect(tab.locator(".after img")).to_have_js_property("naturalWidth", 1024)
    expect(tab.locator("#kinds")).to_be_hidden()
    assert all(url.startswith((service.url, "data:")) for url in urls)
    name, expected = download(tab)
    run_command(tab, tmp_path)
    assert (tmp_path / name).read_bytes() == expected


def test_the_command_gives_the_download_whatever_the_files_name(tab, service, tmp_path):
    name = '-it\'s <img src=x> $(date); "é",2.exr'
    (tmp_path / name).write_bytes(images.exr())
    convert(tab, service, images.exr(), name)
    tab.fill("#option-saturation", "0.5")
    tab.select_option("#format", "png")
    expected = download(tab)[1]
    run_command(tab, tmp_path)
    assert (tmp_path / name.replace(".exr", "-sdr.png")).read_bytes() == expected


def test_each_sample_is_of_the_kind_that_its_heading_says(tab, service):
    tab.goto(service.url)
    assert tab.evaluate("[...document.querySelectorAll('.samples img')].every(i => i.naturalWidth)")
    for heading, hdr in (("HDR image", True), ("ordinary photo", False)):
        buttons = tab.locator(".samples", has_text=heading).locator("button").all()
        files = [(SAMPLES / button.get_attribute("data-sample")).read_bytes() for button in buttons]
        assert [probe(io.BytesIO(data)).hdr for data in files] == [hdr] * 3


def test_a_dropped_photo_becomes_ultra_hdr_and_can_bring_its_stack(tab, service):
    tab.goto(service.url)
    tab.evaluate(
        """(bytes) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "room.jpg"));
            dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }""",
        list(images.jpeg()),
    )
    settle(tab)
    name, data = download(tab)
    assert (name, read(data).has_gain_map) == ("room-ultrahdr.jpg", True)
    tab.click("#more summary")
    tab.check("#option-stack")
    expect(tab.locator("#stack figure")).to_contain_text(["darker", "brighter"])
    with tab.expect_download(lambda saved: saved.suggested_filename == "room-brighter.jpg"):
        tab.click("#download")


def test_each_photo_opens_in_the_choice_that_suits_it(tab, service):
    tab.goto(service.url)
    for data, name, choice in (
        (images.jpeg(), "plain.jpg", "Make it HDR"),
        (images.ultrahdr(), "phone.jpg", "Keep its HDR"),
        (images.jpeg(shades=(90, 25)), "dim.jpg", "Brighten this photo"),
    ):
        add(tab, {name: data})
        settle(tab)
        expect(tab.get_by_label(choice)).to_be_checked()
    expect(tab.locator("#panel").get_by_label("Brightness")).to_be_visible()
    pick(tab, "Make it HDR")
    expect(tab.locator("#after-label")).to_have_text("HDR")


@pytest.mark.parametrize(
    ("data", "kind"), [(images.exr(), "tonemap"), (images.jpeg(), "inverse-tonemap")], ids=KINDS
)
def test_every_option_has_a_control_and_every_format_downloads(tab, service, data, kind):
    convert(tab, service, data, "room")
    names = tab.locator("#options [name]").evaluate_all("all => all.map(c => c.name)")
    # The last two are there for the files that they apply to.
    assert set(names) == set(KINDS[kind].options.model_fields) - {"format", "layer", "reference"}
    files = set()
    for format in KINDS[kind].formats:
        tab.select_option("#format", format)
        name, file = download(tab)
        assert name.endswith(f".{file_ending(format)}") and read(file).light.size == (96, 64)
        files.add(file)
    assert len(files) == len(KINDS[kind].formats)
    settle(tab)


def test_no_download_is_dropped_by_a_render_or_by_another(tab, service):
    convert(tab, service, images.exr(), "room.exr")
    saved = []
    tab.on("download", lambda file: saved.append(file))
    with jobs_held(tab):
        for exposure, format in (("-2", "png"), ("2", "webp")):
            tab.fill("#option-exposure", exposure)
            tab.select_option("#format", format)
            tab.click("#download")
        tab.fill("#option-exposure", "0")
        expect(tab.locator("#tasks .task")).to_have_count(2)
    until(lambda: tab.title() and len(saved) == 2)
    light = {x.suggested_filename: read(x.path().read_bytes()).light.array().mean() for x in saved}
    assert light["room-sdr.png"] < light["room-sdr.webp"] / 2


def test_a_file_is_sent_once_shown_at_screen_size_and_downloaded_whole(tab, service):
    urls = posts(tab)
    convert(tab, service, images.exr(images.room(1600, 120)), "wide.exr")
    tab.fill("#option-exposure", "1")
    settle(tab)
    expect(tab.locator(".after img")).to_have_js_property("naturalWidth", 1280)
    assert read(download(tab)[1]).light.size == (1600, 120)
    pick(tab, "100%")
    expect(tab.locator(".after img")).to_have_js_property("naturalWidth", 1600)
    assert [bool(re.search(r"[?&]source=", url)) for url in urls[:2]] == [False, True]
    assert all("source=" in url for url in urls[1:])


def test_a_bad_file_is_explained_and_the_next_one_works(tab, service):
    tab.goto(service.url)
    add(tab, {"notes.txt": b"plain text, and no image"})
    expect(tab.get_by_role("alert")).to_contain_text("known format")
    expect(tab.locator("#add")).to_be_in_viewport()
    add(tab, {"cut.exr": images.exr()[:-40]})
    expect(tab.get_by_role("alert")).to_contain_text("damaged")
    tab.context.set_offline(True)
    add(tab, {"room.exr": images.exr()})
    expect(tab.get_by_role("alert")).to_contain_text("does not answer")
    tab.context.set_offline(False)
    tab.click("#retry")
    settle(tab)
    expect(tab.locator("#after-label")).to_have_text("Finished")
