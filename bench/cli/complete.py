from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import bench
from bench.cli import options
from methods.errors import UserError

if TYPE_CHECKING:
    from bench.runs.setup import Options


@options.with_shared_options
def complete(
    shared: "Options",
    dataset: options.Dataset,
    method: options.Method,
    items: Annotated[str | None, Option(help="A partial bundle: item ids, with commas.")] = None,
    bundles: Annotated[Path | None, Option(help="A table of partial bundles: bundle_id, item_id.")] = None,
    in_stock: Annotated[Path | None, Option(help="A table with the item_id of all that may be suggested.")] = None,
    k: Annotated[int, Option("--k", "-k", "--top", help="How many completions for each bundle.")] = 10,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    seed: options.Seed = 0,
) -> None:
    """Suggest the items that best complete a bundle."""
    from tabulate import tabulate

    if (items is None) == (bundles is None):
        raise UserError("Give either --items A,B or --bundles FILE.")
    found = bench.complete(dataset, method, items, bundles=bundles, in_stock=in_stock, k=k, seed=seed, **shared)
    if as_json:
        typer.echo(found.to_json(orient="records", indent=1, double_precision=6))
        return
    # Control characters in a title would break the table or drive the terminal.
    shown = found.replace(r"[\x00-\x1f\x7f-\x9f]+", " ", regex=True).assign(score=found["score"].map("{:.4f}".format))
    shown = shown if bundles else shown.drop(columns="bundle_id")
    typer.echo(tabulate(shown.to_numpy(), list(shown), disable_numparse=True))
