"""`dodgeburn import-checkpoint`: the authors' file, converted for `--model sd15`."""

import shlex
from pathlib import Path

import click

from cli.terminal import printable

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("import-checkpoint")
@click.argument("file", type=EXISTING_FILE)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="sd15",
    show_default=True,
    help="The folder to write.",
)
@click.option(
    "--embeddings",
    type=EXISTING_FILE,
    help="Tensors `conditional` and `unconditional`, to use in place of FILE's text encoder.",
)
@click.option(
    "--tile",
    type=click.IntRange(64, 2048),
    default=640,
    show_default=True,
    help="Side of the crops that the model was trained on; a multiple of 64.",
)
@click.option("--force", is_flag=True, help="Replace a model that is already in the folder.")
def import_checkpoint(
    file: Path, output: Path, embeddings: Path | None, tile: int, force: bool
) -> None:
    """Convert the paper's Stable Diffusion checkpoint to a folder that sd15 is served from."""
    from safetensors import SafetensorError

    from models.errors import WeightsError
    from models.tonemap.sd15.checkpoint import (
        convert,
        read_embeddings,
        read_tensors,
        some,
        unneeded,
    )
    from models.tonemap.sd15.networks import TILE_MULTIPLE
    from models.tonemap.sd15.store import FILE_NAME, save_networks

    if tile % TILE_MULTIPLE:
        raise click.BadParameter(
            f"{tile} is not a multiple of {TILE_MULTIPLE}.", None, None, "--tile"
        )
    if (output / FILE_NAME).exists() and not force:
        raise click.ClickException(f"{output} already holds a model. --force replaces it.")
    try:
        prompts = read_embeddings(embeddings) if embeddings else None
        state = read_tensors(file)
        networks = convert(state, prompts, tile)
        save_networks(networks, output)
    except (WeightsError, OSError, SafetensorError) as error:
        raise click.ClickException(str(error)) from error
    if left := unneeded(state, networks):
        click.echo(
            f"Passed over {len(left)} tensors that it does not need: {printable(some(left))}"
        )
    source = shlex.quote(str(output.resolve()))
    click.echo(f"Wrote {output / FILE_NAME}. To serve it:")
    click.echo(f"  DODGEBURN_SD15_SOURCE={source} dodgeburn worker --model sd15")
