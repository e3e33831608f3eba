"""The `dodgeburn` command. Commands import what they need when they run, so --help is quick."""

import click

from cli import convert, service
from cli.doctor import doctor
from cli.import_checkpoint import import_checkpoint


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dodgeburn")
def main() -> None:
    """Turn HDR images into pictures for ordinary screens, and ordinary photos into HDR."""


main.add_command(convert.tonemap)
main.add_command(convert.inverse_tonemap)
main.add_command(service.serve)
main.add_command(service.api)
main.add_command(service.worker)
main.add_command(doctor)
main.add_command(import_checkpoint)
