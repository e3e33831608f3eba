"""Several pictures: the strip that keeps them, batches and brackets."""

import io
import subprocess
import zipfile
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from imaging.reading import read
from tests.page import images
from tests.page.actions import add, convert, download, jobs_held, posts, settle, tile
from tests.service.deployment import until


def test_results_outlast_another_file_and_a_reload_until_deleted(tab, service):
    earlier = set(service.files())
    convert(tab, service, images.exr(), "first.exr")
    tab.fill("#option-exposure", "-1")
    settle(tab)
    expected = download(tab)
    add(tab, {"second.jpg": images.jpeg()})
    settle(tab)
    tab.reload()
    settle(tab)
    expect(tab.locator("#filename")).to_have_text("second.jpg")
    expect(tile(tab, "first.exr")).to_contain_text("Brightness -1")
    assert download(tab, "[aria-label='Download first.exr']") == expected
    tile(tab, "first.exr").locator(".face").click()
    settle(tab)
    expect(tab.locator("#option-exposure")).to_have_value("-1")
    expect(tab.locator(".after img")).to_have_js_property("naturalWidth", 96)
    for name in ("second.jpg", "first.exr"):
        tab.get_by_label(f"Delete {name}").click()
    assert until(lambda: tab.title() and set(service.files()) <= earlier)
    tab.reload()
    expect(tab.locator("#drop")).to_be_visible()
    expect(tab.locator("#tiles li")).to_have_count(0)


def test_an_expired_result_leaves_the_strip(tab, service):
    convert(tab, service, images.exr(), "room.exr")
    tab.goto(service.url)
    expect(tab.locator("#tiles li")).to_have_count(1)
    tab.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=30))
    tab.reload()
    expect(tab.locator("#tiles li")).to_have_count(0)


def test_an_upload_that_the_service_lost_is_sent_again(tab, service):
    urls = posts(tab)
    convert(tab, service, images.exr(), "room.exr")
    assert service.client.delete(f"/jobs/{urls[-1].split('source=')[1]}").status_code == 204
    assert read(download(tab)[1]).light.size == (96, 64)


def test_five_files_are_queued_with_the_same_settings_and_come_in_one_archive(tab, service):
    convert(tab, service, images.exr(), "a.exr")
    tab.select_option("#format", "png")
    tab.fill("#option-saturation", "0")
    settle(tab)
    red = images.exr(images.room() * [1, 0.3, 0.3])
    names = ["a.exr", "b.exr", "c.exr", "é.exr"]
    with jobs_held(tab):
        add(tab, dict.fromkeys(names, red) | {"notes.txt": b"plain text, and no image"})
        expect(tab.locator("#tiles progress:visible")).to_have_count(5)
        expect(tab.locator("#tiles [data-state=waiting]")).to_have_count(4)
    archive = zipfile.ZipFile(io.BytesIO(download(tab, "#download-all")[1]))
    assert archive.namelist() == ["a-sdr.png", "a-sdr-2.png", "b-sdr.png", "c-sdr.png", "é-sdr.png"]
    for name in archive.namelist():
        red, green, _ = read(archive.read(name)).light.array().mean((0, 1))
        assert abs(red - green) < 0.01
    expect(tab.locator("#tasks")).to_contain_text("1 left out. notes.txt")
    expect(tab.locator("#tiles [data-state=ready]")).to_have_count(5)
    expect(tile(tab, "notes.txt")).to_contain_text("Failed")


def test_one_pictures_settings_can_be_used_for_all(tab, service):
    tab.goto(service.url)
    add(tab, {"dim.jpg": images.jpeg(shades=(90, 25)), "plain.jpg": images.jpeg()})
    settle(tab)
    tab.fill("#option-detail", "1.5")
    tab.click("#apply-all")
    expect(tile(tab, "plain.jpg")).to_contain_text("Brightened · Detail 1.5")


def test_frames_of_one_view_are_offered_as_a_bracket(tab, service, tmp_path):
    # A browser cannot decode the TIFF itself.
    frames = {"1.jpg": images.frame(-2), "2.jpg": images.frame(0)}
    frames["3,b.tif"] = images.frame(2, format="TIFF")
    tab.goto(service.url)
    add(tab, frames | {"other.jpg": images.frame(0, seed=1)})
    expect(tab.locator("#offer")).to_contain_text("3 of these photos show one view")
    tab.click("#merge")
    settle(tab)
    expect(tab.locator("#tiles strong")).to_have_text(["other.jpg", "1.jpg + 2 more"])
    expect(tab.locator("#frames tbody tr")).to_contain_text(list(frames))
    expect(tab.locator("#frames tr", has_text="view is kept")).to_contain_text("2.jpg")
    tab.click("#more summary")
    tab.select_option("#option-reference", label="1.jpg")
    expect(tab.locator("#frames tr", has_text="view is kept")).to_contain_text("1.jpg")
    name, expected = download(tab)
    for filename, data in frames.items():
        (tmp_path / filename).write_bytes(data)
    subprocess.run(["sh", "-c", tab.text_content("#command")], cwd=tmp_path, check=True)
    assert (tmp_path / name).read_bytes() == expected


def test_frames_that_were_kept_apart_can_still_be_merged(tab, service):
    tab.goto(service.url)
    add(tab, {"1.jpg": images.frame(-1), "2.jpg": images.frame(1)})
    tab.click("#keep-apart")
    expect(tab.locator("#tiles [data-state=ready]")).to_have_count(2)
    tab.click("#merge-last")
    expect(tab.locator("#facts")).to_contain_text("Bracket of 2")
    settle(tab)
