"""The commands that run the service: `serve`, and its parts `api` and `worker`."""

import click


@click.command()
def serve() -> None:
    """Run the API, a worker and a private Redis."""


@click.command()
def api() -> None:
    """Run the API alone, on DODGEBURN_REDIS_URL."""


@click.command()
def worker() -> None:
    """Run one worker, on DODGEBURN_REDIS_URL."""
