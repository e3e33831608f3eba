"""Swagger UI at /docs, from an installed package, so that it needs no internet."""

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)
_swagger = StaticFiles(packages=[("fastapi_swagger", "resources")])


@router.api_route("/docs", methods=["GET", "HEAD"])
async def docs() -> Response:
    # The URLs are relative, so that a proxy may add a prefix.
    return get_swagger_ui_html(
        title="Dodgeburn API",
        openapi_url="openapi.json",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="page/icon.svg",
    )


@router.get("/docs/{name}")
async def docs_file(request: Request, name: str) -> Response:
    return await _swagger.get_response(name, request.scope)
