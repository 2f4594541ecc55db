from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import bench
from bench.cli import options

if TYPE_CHECKING:
    from bench.runs.setup import Options


@options.with_shared_options
def tune(
    shared: Options,
    method: options.Method,
    dataset: options.Dataset,
    trials: Annotated[int, Option(help="How many in all. A repeated call resumes the search.")] = 20,
    to: Annotated[Path, Option(help="The config file to write.")] = Path("tuned.toml"),
    seed: options.Seed = 0,
) -> None:
    """Search a method's settings on validation queries, and write a file for --config."""
    best = bench.tune(method, dataset, trials=trials, to=to, seed=seed, **shared)
    typer.echo(f"Best: {best or 'the defaults'}\nUse it with: --config {to}")
