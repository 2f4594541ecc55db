from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import bench
from bench.cli import options


def export(
    dataset: options.Dataset,
    method: options.Method,
    to: Annotated[Path, Option(help="The .npz or .parquet file to write.")],
    new_items: Annotated[Path | None, Option(help="Embed this table of products, and not the catalogue.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
    seed: options.Seed = 0,
    profile: options.Profile = "laptop",
    set_: options.Set = None,
    config: options.Config = None,
    plugin: options.Plugin = None,
    devices: options.Devices = 1,
    data_dir: options.DataDir = None,
    cache_dir: options.CacheDir = None,
) -> None:
    """Write a method's vectors under the original item ids."""
    shared = options.shared(profile, set_, config, plugin, devices, data_dir, cache_dir)
    file = bench.export(dataset, method, to, new_items=new_items, overwrite=overwrite, seed=seed, **shared)
    present = file.embeddings.present
    absent = f"; {(~present).sum():,} more items have none and are marked as missing" if not present.all() else ""
    typer.echo(f"Wrote {present.sum():,} vectors to {to}{absent}.")
    if file.note:
        typer.echo(f"Note: {file.note}.")
