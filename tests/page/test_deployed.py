"""The page and /docs where an operator has set keys, limits or a path prefix."""

from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.page import images
from tests.page.actions import add, download, enter_key, settle
from tests.service.deployment import Deployment


@pytest.fixture(scope="module")
def prefixed(tmp_path_factory):
    """The URL of a proxy that strips /hdr, before a service with no room to keep uploads."""
    settings = {"root_path": "/hdr", "max_kept_mb": 0.0001, "workers": 1}
    with Deployment(tmp_path_factory.mktemp("prefixed"), **settings) as service:
        service.serve(small=True)

        class Proxy(BaseHTTPRequestHandler):
            def relay(self):
                if not self.path.startswith("/hdr/"):
                    return self.send_error(404)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                upstream = HTTPConnection("127.0.0.1", service.settings["port"])
                upstream.request(self.command, self.path.removeprefix("/hdr"), body, self.headers)
                answer = upstream.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.send_header("Connection", "close")
                self.end_headers()
                self.wfile.write(answer.read())
                return upstream.close()

            do_GET = do_POST = do_DELETE = relay

        with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
            Thread(target=proxy.serve_forever).start()
            yield f"http://127.0.0.1:{proxy.server_port}/hdr/"
            proxy.shutdown()


def test_the_page_works_under_a_prefix_and_with_no_room_to_keep_uploads(tab, prefixed):
    tab.goto(prefixed)
    add(tab, {"room.jpg": images.jpeg()})
    settle(tab)
    assert download(tab)[1] == images.jpeg()
    expect(tab.locator("#note")).to_contain_text("no room to keep")
    assert f"{prefixed}inverse-tonemap" in tab.text_content("#command")


@pytest.mark.parametrize("route", ["tonemap", "inverse_tonemap"])
def test_try_it_out_works_untouched_with_no_internet_under_a_prefix(tab, prefixed, route):
    elsewhere = []
    tab.route(lambda url: not url.startswith(prefixed), lambda x: (elsewhere.append(x), x.abort()))
    tab.goto(f"{prefixed}docs")

    def try_out(name):
        operation = tab.locator(f"#operations-jobs-{name}")
        operation.locator(".opblock-summary-control").click()
        operation.get_by_role("button", name="Try it out").click()
        return operation

    def execute(operation):
        with tab.expect_response(lambda x: "/jobs/" in x.url or "tonemap" in x.url) as answer:
            operation.get_by_role("button", name="Execute").click()
        return answer.value

    submission = try_out(route)
    photo = {"name": "room.jpg", "mimeType": "image/jpeg", "buffer": images.jpeg()}
    submission.locator("[type=file]").first.set_input_files(photo)
    answer = execute(submission)
    assert answer.status == 202, answer.text()
    job = answer.json()
    assert job["options"]["max_size"] is None
    tab.request.get(f"{prefixed}jobs/{job['id']}", headers={"Prefer": "wait=60"})
    fetch = try_out("get_result")
    fetch.get_by_placeholder("id", exact=True).fill(job["id"])
    answer = execute(fetch)
    assert (answer.status, answer.headers["content-length"]) == (200, str(len(images.jpeg())))
    assert not elsewhere


def test_it_asks_for_a_key_afresh_and_keeps_it_out_of_the_command(tab, guarded):
    tab.goto(guarded.url)
    add(tab, {"room.jpg": images.jpeg()})
    enter_key(tab, "wrong")
    expect(tab.locator("#key-reason")).to_contain_text("does not accept")
    enter_key(tab, "sesame")
    settle(tab)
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
    try:
        guarded.running(ahead[0])
        tab.add_init_script("sessionStorage.setItem('key', 'sesame')")
        tab.goto(guarded.url)
        add(tab, {"dim.jpg": images.jpeg(shades=(90, 25))})
        expect(tab.locator("#activity-text")).to_have_text("Waiting behind 1 job")
        with tab.expect_response(lambda response: response.request.method == "DELETE") as answer:
            tab.click("#cancel")
        assert answer.value.status == 200  # where a job that had ended would give 204
        expect(tab.locator("#activity")).to_be_hidden()
    finally:
        for job in ahead:
            guarded.client.delete(f"/jobs/{job['id']}")
