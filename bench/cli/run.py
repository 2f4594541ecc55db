from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import bench
from bench.cli import options

if TYPE_CHECKING:
    import pandas as pd

    from bench.runs.setup import Options


@options.with_shared_options
def run(
    shared: Options,
    datasets: options.Datasets,
    methods: Annotated[str, Option("--methods", "--method", help="Names, families or all, with commas.")] = "",
    settings: Annotated[str, Option(help="warm, cold or supervised, with commas.")] = "warm,cold",
    cold_fraction: Annotated[float | None, Option(help="Default: 0.5, or 1 under the paper profile.")] = None,
    candidates: Annotated[str | None, Option(help="bundles or catalogue. Default: the dataset's own choice.")] = None,
    folds: Annotated[int, Option(help="Of the supervised setting.")] = 5,
    seeds: Annotated[str, Option(help="Such as 0,1,2.")] = "0",
    k: Annotated[str, Option("--k", "-k", help="Cut-offs to report besides 10 and 20.")] = "10,20",
    vectors: Annotated[list[str] | None, Option(metavar="NAME=FILE", help="Score vectors made elsewhere.")] = None,
    out: options.Out = options.DEFAULT_OUT,
) -> None:
    """Score methods on datasets, and write the leaderboard."""
    files = options.assignments("--vectors", vectors or (), "NAME=FILE")
    results = bench.run(
        methods,
        datasets,
        settings=settings,
        cold_fraction=cold_fraction,
        candidates=candidates,
        folds=folds,
        seeds=seeds,
        k=k,
        vectors=files,
        out=out,
        **shared,
    )
    _print_tables(results)
    typer.echo(f"\nPages: {out / 'README.md'}")
    named = {word.strip().lower() for word in methods.split(",")} | set(files)
    failed = set(results["method"][results["status"] == "failed"])
    nowhere = (named & set(results["method"])) - set(results["method"][results["status"] == "ok"]) - failed
    for problem, names in (("Failed", failed), ("Asked for, but ran nowhere", nowhere)):
        if names:
            typer.echo(f"{problem}: {', '.join(sorted(names))}", err=True)
    raise typer.Exit(1 if failed or nowhere else 0)


def _print_tables(results: pd.DataFrame) -> None:
    from tabulate import tabulate

    from bench.report.markup import metric_label

    metrics = [column for column in results if "@" in column]
    for (dataset, setting), rows in results.groupby(["dataset", "setting"], sort=False):
        remarks = ["synthetic data"] * bool(rows["synthetic"].any())
        remarks += ["among the whole catalogue"] * bool((rows["ranked"] == "catalogue").any())
        remarks += ["smoke profile: the scores mean nothing"] * bool((rows["profile"] == "smoke").any())
        typer.echo(f"\n{dataset}, {setting}" + (f" ({'; '.join(remarks)})" if remarks else ""))
        scored = rows[rows["status"] == "ok"].groupby(["label", "family"])[[*metrics, "seconds"]].mean()
        if len(scored):
            lines = scored.sort_values("recall@20", ascending=False).reset_index().to_numpy()
            headers = ["method", "family", *map(metric_label, metrics), "seconds"]
            typer.echo(tabulate(lines, headers, floatfmt=["", "", *[".4f"] * len(metrics), ".1f"]))
        for (status, reason), group in rows[rows["status"] != "ok"].groupby(["status", "reason"], sort=False):
            typer.echo(f"{status}: {', '.join(group['method'].unique())}: {reason}")
