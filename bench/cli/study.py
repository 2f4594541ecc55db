from typing import Annotated

import typer

import bench
from bench.cli import options


def study(
    name: Annotated[str, typer.Argument(help="ablation, cold, pruning, similarity, projection, cases or all.")],
    datasets: Annotated[str, typer.Option("--datasets", "--dataset", help="Built-in names or folders, with commas.")],
    seed: options.Seed = 0,
    out: options.Out = options.DEFAULT_OUT,
    profile: options.Profile = "laptop",
    set_: options.Set = None,
    config: options.Config = None,
    plugin: options.Plugin = None,
    devices: options.Devices = 1,
    data_dir: options.DataDir = None,
    cache_dir: options.CacheDir = None,
) -> None:
    """Repeat one of the paper's studies, and put it on the leaderboard."""
    shared = options.shared(profile, set_, config, plugin, devices, data_dir, cache_dir)
    for finished in bench.study(name, datasets, seed=seed, out=out, **shared):
        for claim in finished.claims:
            typer.echo(f"{finished.dataset}, {finished.name}: {claim.statement}: {claim.verdict} ({claim.evidence})")
    typer.echo(f"Pages: {out / 'README.md'}")
