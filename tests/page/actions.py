"""What a user does on the page, and sees."""

import io
from contextlib import contextmanager

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.service.deployment import until

WINDOW, WALL = (0.58, 0.42), (0.75, 0.85)  # of `images.room`, on the result's side


def add(tab, files):
    chosen = [{"name": name, "mimeType": "image/x-any", "buffer": x} for name, x in files.items()]
    tab.set_input_files("#file", chosen)
    expect(tab.locator("#filename")).to_have_text(min(files))


def settle(tab):
    expect(tab.locator("#workspace")).to_be_visible()
    expect(tab.locator("#workspace")).to_have_attribute("aria-busy", "false")
    assert tab.locator("#error-text").text_content() == ""


def convert(tab, service, data, name):
    tab.goto(service.url)
    add(tab, {name: data})
    settle(tab)


def pick(tab, label):
    tab.locator(".segments").get_by_text(label, exact=True).click()
    settle(tab)


def tile(tab, name):
    return tab.locator("#tiles li", has_text=name)


def seen(tab, x, y):
    """The colour on the screen at a share of the stage's width and height."""
    pixels = np.asarray(Image.open(io.BytesIO(tab.locator("#stage").screenshot())).convert("RGB"))
    return pixels[int(y * pixels.shape[0]), int(x * pixels.shape[1])].astype(int)


def until_seen(tab, place, colour, within=3):
    """The browser decodes and paints some time after the page has its result."""
    until(lambda: np.abs(seen(tab, *place) - colour).max() <= within, 30)


def download(tab, button="#download"):
    with tab.expect_download() as saved:
        tab.click(button)
    return saved.value.suggested_filename, saved.value.path().read_bytes()


def enter_key(tab, key):
    expect(tab.locator("#key")).to_be_focused()
    tab.keyboard.type(key)
    tab.keyboard.press("Enter")


def posts(tab):
    """A list that gathers the URL of each POST."""
    urls = []
    tab.on("request", lambda request: request.method == "POST" and urls.append(request.url))
    return urls


@contextmanager
def jobs_held(tab):
    """The page hears nothing of its jobs meanwhile, as if they were slow."""
    held, released = [], False

    def hold(route):
        if released or route.request.method != "GET":
            route.continue_()
        else:
            held.append(route)

    tab.route("**/jobs/**", hold)
    yield
    released = True
    for route in held:
        route.continue_()
