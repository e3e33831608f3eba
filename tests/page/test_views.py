"""The controls that change only the view, on a phone and by keyboard too."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.page import images
from tests.page.actions import (
    WALL,
    WINDOW,
    convert,
    jobs_held,
    pick,
    posts,
    seen,
    settle,
    until_seen,
)
from tests.service.deployment import until


def band(tab, stops):
    colour = tab.locator("#legend li", has_text=stops).evaluate("li => li.style.borderColor")
    return [int(channel) for channel in re.findall(r"\d+", colour)]


def test_an_ordinary_screen_shows_the_lift_dimmed_and_the_view_changes_no_file(tab, service):
    convert(tab, service, images.ultrahdr(), "phone.jpg")
    expect(tab.locator("#note")).to_contain_text("photo's own")
    command, urls = tab.text_content("#command"), posts(tab)
    tab.get_by_role("group", name="View only").get_by_label("Dim the view").fill("-3.5")
    until_seen(tab, WINDOW, 188, within=5)  # a stop under white, in sRGB
    until_seen(tab, WALL, 34)
    pick(tab, "As it is")
    expect(tab.locator(".after img")).to_be_visible()
    assert (tab.text_content("#command"), urls) == (command, [])


def test_the_map_and_its_peak_follow_the_format(tab, service):
    convert(tab, service, images.ultrahdr(), "phone.jpg")
    pick(tab, "Above white")
    tab.click("#more summary")
    tab.fill("#option-headroom", "1.5")
    expect(tab.locator("#facts")).to_contain_text(
        re.compile(r"peak \+1\.[4-7] stops \(\d+ cd/m²\)")
    )
    until_seen(tab, WINDOW, band(tab, "+1"))
    tab.select_option("#format", "exr")
    expect(tab.locator("#facts")).to_contain_text(re.compile(r"peak \+2\.[4-7] stops"))
    until_seen(tab, WINDOW, band(tab, "+2"))
    assert np.ptp(seen(tab, *WALL)) == 0
    expect(tab.locator("#option-headroom")).to_be_disabled()


def test_saturated_p3_colour_is_not_marked_as_above_white(tab, service):
    convert(tab, service, images.saturated_p3(), "poppy.jpg")
    pick(tab, "Make it HDR")
    tab.click("#more summary")
    tab.fill("#option-headroom", "0")
    pick(tab, "Above white")
    expect(tab.locator("#facts")).to_contain_text("nothing above white")
    for place in ((0.25, 0.85), WALL):
        until(lambda place=place: (colour := seen(tab, *place)).all() and np.ptp(colour) == 0)


def test_on_a_phone_the_progress_and_the_picture_stay_in_sight(tab, service):
    tab.set_viewport_size({"width": 390, "height": 660})
    convert(tab, service, images.exr(), "room.exr")
    tab.click("#more summary")
    with jobs_held(tab):
        tab.fill("#option-exposure", "1")
        tab.locator("#download").scroll_into_view_if_needed()
        assert tab.evaluate("scrollY") > 660
        expect(tab.locator("#activity")).to_be_in_viewport(ratio=1)
        expect(tab.locator("#stage")).to_be_in_viewport(ratio=0.99)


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
    tab_to("[data-sample='coffee.jpg']")
    tab.keyboard.press("Enter")
    settle(tab)
    tab_to("#divider")
    tab.keyboard.press("ArrowLeft")
    expect(tab.locator("#divider")).to_have_attribute("aria-valuenow", "45")
    tab_to("#zoom input")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator(".after img")).to_have_css("width", "600px")
    left = tab.locator(".after img").evaluate("image => parseFloat(image.style.left)")
    tab_to("#stage")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator(".after img")).to_have_css("left", f"{left - 80:g}px")
    tab_to("#kinds input")
    tab.keyboard.press("ArrowLeft")
    tab_to("#option-exposure")
    for _ in range(3):
        tab.keyboard.press("ArrowRight")
    expect(tab.locator("#tiles")).to_contain_text("Brightened · Brightness 0.3")
    tab_to("#download")
    with tab.expect_download():
        tab.keyboard.press("Enter")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 340
    tab_to(".delete")
    tab.keyboard.press("Enter")
    expect(tab.locator("#file")).to_be_focused()


def test_dragging_moves_the_line(tab, service):
    convert(tab, service, images.exr(), "room.exr")
    tab.hover("#divider")
    box = tab.locator("#stage").bounding_box()
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    tab.mouse.up()
    tab.mouse.move(box["x"] + 5, box["y"] + 50)
    expect(tab.locator("#divider")).to_have_attribute("aria-valuenow", "25")
