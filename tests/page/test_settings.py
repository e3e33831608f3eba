"""The controls that change the file."""

import pytest
from playwright.sync_api import expect

from imaging.reading import read
from tests.imaging import scenes
from tests.page import images
from tests.page.actions import (
    WALL,
    add,
    convert,
    download,
    jobs_held,
    pick,
    seen,
    settle,
    until_seen,
)
from tests.service.deployment import until


def downloaded(tab):
    return read(download(tab)[1]).light.array()


def test_an_option_renders_again_and_reset_undoes_it(tab, service):
    convert(tab, service, images.exr(), "room.exr")
    at_first = until(lambda: (wall := seen(tab, *WALL)).all() and list(wall))
    tab.fill("#option-exposure", "-2")
    until(lambda: 0 < seen(tab, *WALL).max() < min(at_first) - 15)
    tab.click("#reset")
    until_seen(tab, WALL, at_first, within=1)


def test_settings_stay_for_the_next_file_but_not_those_that_would_misread_it(tab, service):
    convert(tab, service, images.exr(), "first.exr")
    tab.fill("#option-exposure", "1")
    tab.select_option("#format", "webp")
    expect(tab.locator("#option-input_primaries")).to_be_hidden()
    tab.click("#more summary")
    tab.select_option("#option-input_primaries", "acescg")
    for data, name, primaries in (
        (images.exr(), "second.exr", "acescg"),
        (images.jpeg(shades=(90, 25)), "dim.jpg", ""),
    ):
        add(tab, {name: data})
        settle(tab)
        expect(tab.locator("#option-exposure")).to_have_value("1")
        expect(tab.locator("#format")).to_have_value("webp")
        expect(tab.locator("#option-input_primaries")).to_have_value(primaries)


def test_a_bad_value_in_a_folded_field_is_named_and_stops_no_slider(tab, service):
    convert(tab, service, images.exr(), "room.exr")
    tab.click("#more summary")
    tab.fill("#option-quality", "500")
    tab.click("#more summary")
    expect(tab.locator("#more summary")).to_contain_text("check Quality")
    with tab.expect_request(lambda request: "exposure=1" in request.url):
        tab.fill("#option-exposure", "1")
    settle(tab)
    tab.click("#download")
    expect(tab.locator("#option-quality")).to_be_focused()
    expect(tab.locator("#option-quality-fault")).to_contain_text("100")


def test_after_cancel_the_old_picture_and_figures_do_not_pass_for_new(tab, service):
    convert(tab, service, images.ultrahdr(), "phone.jpg")
    expect(tab.locator("#facts")).to_contain_text("peak")
    tab.click("#more summary")
    with jobs_held(tab):
        tab.fill("#option-headroom", "1")
        tab.click("#cancel")
    expect(tab.locator("#after-label")).to_have_text("Not up to date")
    expect(tab.locator("#facts")).not_to_contain_text("peak")
    tab.click("#retry")
    expect(tab.locator("#facts")).to_contain_text("peak +1")
    expect(tab.locator("#after-label")).to_have_text("HDR")


def test_an_exrs_layers_are_listed_to_choose_from(tab, service):
    layers = {"Combined": images.room(), "Diffuse": images.room() * [1, 0.1, 0.1]}
    planes = {
        f"{x}.{c}": layers[x][..., i].astype("f4") for x in layers for i, c in enumerate("RGB")
    }
    convert(tab, service, scenes.exr(planes), "render.exr")
    expect(tab.locator("#option-layer option")).to_have_text(["Automatic", *layers])
    tab.get_by_label("Layer").select_option("Diffuse")
    red, green, _ = downloaded(tab).mean((0, 1))
    assert red > 2 * green
    add(tab, {"plain.exr": images.exr()})
    settle(tab)
    expect(tab.locator("#option-layer")).to_have_count(0)


def test_a_held_look_renders_the_files_that_follow(tab, service):
    convert(tab, service, images.exr(), "noon.exr")
    noon = downloaded(tab).mean()
    tab.check("#hold")
    add(tab, {"dusk.exr": images.exr(images.room() / 8)})
    settle(tab)
    expect(tab.locator("#hold")).to_be_checked()
    assert downloaded(tab).mean() < 0.7 * noon
    tab.uncheck("#hold")
    assert downloaded(tab).mean() == pytest.approx(noon, rel=0.02)


def test_the_common_options_come_first_and_the_rest_are_folded(tab, service):
    convert(tab, service, images.jpeg(), "room.jpg")
    labels = tab.locator("#options label:visible")
    expect(labels).to_have_text(["HDR strength"])
    tab.get_by_label("HDR strength").fill("0")
    expect(tab.locator("#facts")).to_contain_text("nothing above white")
    pick(tab, "Brighten this photo")
    expect(labels).to_have_text(["Brightness", "Detail", "Colour", "Mood", "White balance"])
    with tab.expect_request(lambda request: "metering=even" in request.url):
        tab.get_by_label("Mood").select_option(label="Show everything")
    settle(tab)
