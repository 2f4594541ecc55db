from typing import Annotated

import typer
from typer import Argument, Option

import bench
from bench.cli import options

Setting = Annotated[str, Option("--setting", "--settings", help="warm, cold or supervised.")]
Candidates = Annotated[str | None, Option(help="bundles or catalogue, where a dataset has a table for each.")]


def compare(
    first: Annotated[str, Argument(help="A row as the pages name it, such as 'lightgcn (layers=2)'.")],
    second: Annotated[str, Argument(help="The row to subtract.")],
    dataset: options.Dataset,
    metric: Annotated[str, Option(help="R@k or N@k.")] = "R@20",
    setting: Setting = "warm",
    candidates: Candidates = None,
    out: options.Out = options.DEFAULT_OUT,
) -> None:
    """Print the paired difference of two stored rows, with its interval."""
    from bench.report.markup import metric_label

    found = bench.compare(first, second, dataset, metric=metric, setting=setting, candidates=candidates, out=out)
    typer.echo(f"{found.table}: {metric_label(found.metric)} on {found.queries:,} queries")
    typer.echo(f"{found.first_mean:.4f}  {found.first}\n{found.second_mean:.4f}  {found.second}")
    interval = f"95% interval {found.low:+.4f} to {found.high:+.4f}"
    typer.echo(f"Difference {found.difference:+.4f}, {interval}, p={found.p_value:.2g}")


def table(
    datasets: Annotated[str, Option("--datasets", "--dataset", help="With commas. Default: all.")] = "",
    methods: Annotated[str, Option("--methods", "--method", help="Methods or rows, with commas. Default: all.")] = "",
    metrics: Annotated[str, Option("--metrics", "--metric", help="Such as R@20,N@10.")] = "R@20",
    setting: Setting = "warm",
    candidates: Candidates = None,
    format: Annotated[str, Option(help="markdown or latex.")] = "markdown",
    out: options.Out = options.DEFAULT_OUT,
) -> None:
    """Print chosen stored rows as a table for a paper."""
    typer.echo(bench.table(datasets, methods, metrics, setting=setting, candidates=candidates, format=format, out=out))
