"""`dodgeburn doctor`."""

import sys

import click


@click.command()
def doctor() -> None:
    """Report the device, Redis, the weights and the formats.

    Exits with 1 if something that is needed does not work.
    """
    from cli.checks import run_checks

    styles = {"ok": "green", "note": "yellow", "FAIL": "red"}
    healthy = True
    for verdict, subject, text in run_checks():
        click.echo(f"{click.style(f'{verdict:<4}', styles[verdict])}  {subject:<16} {text}")
        healthy &= verdict != "FAIL"
    sys.exit(0 if healthy else 1)
