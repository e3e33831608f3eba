"""The page's own files, and the option definitions that it makes its controls from."""

import json
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from app.page.previews import warm_up
from pipeline.kinds import KINDS
from pipeline.kinds.base import IMAGE, file_ending
from pipeline.kinds.inverse import INVERSE, LINEAR_FORMATS

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade would mix old modules with new
}

router = APIRouter(include_in_schema=False)
_static = StaticFiles(directory=Path(__file__).with_name("static"))


@router.api_route("/", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    await warm_up()
    return await page_file(request, "index.html")


@router.get("/page/definitions.js")
async def page_definitions() -> Response:
    described = {}
    for name, kind in KINDS.items():
        fields = kind.options.model_json_schema()["properties"]
        endings = {format: file_ending(format) for format in fields.pop("format")["enum"]}
        described[name] = {
            "fields": fields,
            "endings": endings,
            "linear": sorted(LINEAR_FORMATS) if kind is INVERSE else [],
            "label": kind.result_label,
            "most_frames": IMAGE.most,
        }
    module = f"export default {json.dumps(described)};"
    return Response(module, headers=HEADERS, media_type="text/javascript")


@router.get("/page/{path:path}")
async def page_file(request: Request, path: str) -> Response:
    response = await _static.get_response(path, request.scope)
    response.headers.update(HEADERS)
    return response
