from typing import TYPE_CHECKING, Annotated

import typer

import bench
from bench.cli import options

if TYPE_CHECKING:
    from bench.runs.setup import Options


@options.with_shared_options
def study(
    shared: Options,
    name: Annotated[str, typer.Argument(help="ablation, cold, pruning, similarity, projection, cases or all.")],
    datasets: options.Datasets,
    seed: options.Seed = 0,
    out: options.Out = options.DEFAULT_OUT,
) -> None:
    """Repeat one of the paper's studies, and put it on the leaderboard."""
    for finished in bench.study(name, datasets, seed=seed, out=out, **shared):
        for claim in finished.claims:
            typer.echo(f"{finished.dataset}, {finished.name}: {claim.statement}: {claim.verdict} ({claim.evidence})")
    typer.echo(f"Pages: {out / 'README.md'}")
