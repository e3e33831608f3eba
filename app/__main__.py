"""The API process, as the supervisor starts it."""

from app.server import run_api
from runtime.logs import configure_logging, exit_if_misconfigured
from runtime.settings import load_settings

with exit_if_misconfigured():
    settings = load_settings()
    configure_logging(settings)
    run_api(settings)
