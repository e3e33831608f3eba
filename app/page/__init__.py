"""The web page at /, and the previews that it shows of files a browser cannot open."""

from fastapi import APIRouter

from app.page import files, previews

router = APIRouter()
router.include_router(files.router)
router.include_router(previews.router)
