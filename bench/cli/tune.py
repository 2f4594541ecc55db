from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import bench
from bench.cli import options


def tune(
    method: options.Method,
    dataset: options.Dataset,
    trials: Annotated[int, Option(help="How many in all. A repeated call resumes the search.")] = 20,
    to: Annotated[Path, Option(help="The config file to write.")] = Path("tuned.toml"),
    seed: options.Seed = 0,
    executor: options.Executor = "local",
    profile: options.Profile = "laptop",
    set_: options.Set = None,
    config: options.Config = None,
    plugin: options.Plugin = None,
    devices: options.Devices = 1,
    data_dir: options.DataDir = None,
    cache_dir: options.CacheDir = None,
) -> None:
    """Search a method's settings on validation queries, and write a file for --config."""
    shared = options.shared(profile, set_, config, plugin, devices, data_dir, cache_dir)
    best = bench.tune(method, dataset, trials=trials, to=to, seed=seed, executor=executor, **shared)
    typer.echo(f"Best: {best or 'the defaults'}\nUse it with: --config {to}")
