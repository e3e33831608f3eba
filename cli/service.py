"""The commands that run the service: `serve`, and its parts `api` and `worker`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from pipeline.catalogue import DEFAULT_MODEL, MODELS, ModelName

if TYPE_CHECKING:
    from runtime.settings import Settings

host_option = click.option(
    "--host", help="Address to listen on; beyond loopback it needs API keys.  [default: 127.0.0.1]"
)
port_option = click.option("--port", type=int, help="Port to listen on.  [default: 8000]")
data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False),
    help="Folder for jobs and their files.  [default: ~/.local/share/dodgeburn]",
)


@contextmanager
def _configured(flags: dict[str, object]) -> Iterator[Settings]:
    """Flags become DODGEBURN_* variables, which is how child processes learn of them."""
    from runtime.logs import configure_logging
    from runtime.settings import SetupError, load_settings, variable

    os.environ |= {variable(name): str(value) for name, value in flags.items() if value is not None}
    try:
        settings = load_settings()
        configure_logging(settings)
        yield settings
    except SetupError as error:
        raise click.ClickException(str(error)) from error


@click.command()
@host_option
@port_option
@data_dir_option
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    help="Jobs to run at once.  [default: as the cores and memory allow]",
)
def serve(**flags: object) -> None:
    """Run the API, its workers and a private Redis."""
    from cli.serving import run_service
    from runtime.supervisor import python_module

    with _configured(flags) as settings:
        sys.exit(run_service(settings, python_module("worker", DEFAULT_MODEL)))


@click.command()
@host_option
@port_option
@data_dir_option
def api(**flags: object) -> None:
    """Run the API alone, on DODGEBURN_REDIS_URL."""
    with _configured(flags) as settings:
        from app.server import run_api

        run_api(settings)


@click.command()
@click.option(
    "--model",
    type=click.Choice(list(MODELS)),
    default=DEFAULT_MODEL,
    show_default=True,
    help="The bundled models, or the paper's.",
)
@click.option(
    "--source",
    "sd15_source",
    help="For sd15: the folder that import-checkpoint made, or its hub id.",
)
@data_dir_option
def worker(model: ModelName, **flags: object) -> None:
    """Run one worker, on DODGEBURN_REDIS_URL.

    Without that setting it joins the `serve` that uses the same data folder.
    """
    from cli.serving import run_worker
    from runtime.supervisor import python_module

    with _configured(flags) as settings:
        if (advice := MODELS[model].how_to_serve) and not settings.sd15_source:
            raise click.UsageError(f"{model} needs --source or DODGEBURN_SD15_SOURCE. {advice}")
        sys.exit(run_worker(settings, python_module("worker", model)))
