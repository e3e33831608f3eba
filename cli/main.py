"""The `dodgeburn` command. Commands import what they need when they run, so --help is quick."""

import click

from cli import service


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dodgeburn")
def main() -> None:
    """Turn HDR images into pictures for ordinary screens, and ordinary photos into HDR."""


main.add_command(service.serve)
main.add_command(service.api)
main.add_command(service.worker)
