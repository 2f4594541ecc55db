from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import bench
from bench.cli import options, serving

if TYPE_CHECKING:
    from bench.runs.setup import Options


@options.with_shared_options
def export(
    shared: Options,
    dataset: options.Dataset,
    method: options.Method,
    to: Annotated[Path, Option(help="The .npz or .parquet file to write.")],
    new_items: Annotated[Path | None, Option(help="Embed this table of products, and not the catalogue.")] = None,
    overwrite: serving.Overwrite = False,
    as_tested: serving.AsTested = False,
    with_bundles: serving.WithBundles = False,
    seed: options.Seed = 0,
) -> None:
    """Write a method's vectors under the original item ids."""
    file = bench.export(
        dataset,
        method,
        to,
        new_items=new_items,
        overwrite=overwrite,
        as_tested=as_tested,
        with_bundles=with_bundles,
        seed=seed,
        **shared,
    )
    present = file.embeddings.present
    absent = f"; {(~present).sum():,} more items have none and are marked as missing" if not present.all() else ""
    typer.echo(f"Wrote {present.sum():,} vectors to {to}{absent}.")
    if file.note:
        typer.echo(f"Note: {file.note}.")
