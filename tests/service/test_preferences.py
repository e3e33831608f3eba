import pytest
from starlette.datastructures import Headers

from app.preferences import preferred_format, preferred_wait, wants_image
from pipeline.kinds import KINDS
from tests.service.test_jobs import WAIT, problem

CHROME = "text/html,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8"
JAVA = "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"


def lines(name, *values):
    return Headers(raw=[(name.encode(), value.encode()) for value in values])


@pytest.mark.parametrize(
    ("kind", "accept", "format", "image"),
    [
        ("tonemap", [], "jpeg", False),
        ("tonemap", ["*/*"], "jpeg", False),
        ("tonemap", ["image/*"], "jpeg", True),
        ("tonemap", ["image/*, IMAGE/PNG"], "png", True),
        ("tonemap", ["image/avif;q=0.5", "image/webp; q=0.9, image/gif"], "webp", True),
        ("tonemap", ["image/webp, image/jpeg"], "webp", True),
        ("tonemap", ["image/jpeg;q=0, image/*"], "png", True),
        ("tonemap", ["image/*;q=0, application/json"], "jpeg", False),
        ("tonemap", ["application/json, image/png;q=0.5"], "png", False),
        ("inverse-tonemap", ["image/*"], "exr", True),
        ("inverse-tonemap", ["image/jpeg, image/x-exr;q=0.1"], "ultrahdr", True),
        ("tonemap", [CHROME], "jpeg", True),
        ("inverse-tonemap", [JAVA], "exr", True),
    ],
)
def test_accept_chooses_by_weight(kind, accept, format, image):
    headers = lines("accept", *accept)
    assert (preferred_format(headers, KINDS[kind]), wants_image(headers)) == (format, image)


@pytest.mark.parametrize(
    ("prefer", "seconds"),
    [
        (["respond-async", 'Wait = "7"', "wait=9"], 7),
        (['note="a, wait=5", await=5'], 0),
        (["wait=9999"], 300),
    ],
)
def test_the_first_wait_on_any_line_counts(prefer, seconds):
    assert preferred_wait(lines("prefer", *prefer), 300) == seconds


def test_format_overrules_accept_and_a_type_that_cannot_be_made_is_refused(small):
    two_lines = [("Prefer", "respond-async"), *WAIT.items(), ("Accept", "image/webp")]
    assert small.post(headers=two_lines).headers["content-type"] == "image/webp"
    assert small.post(headers=two_lines, format="png").headers["content-type"] == "image/png"
    assert "image/avif" in problem(small.post(headers={"Accept": "image/gif"}), 406)
