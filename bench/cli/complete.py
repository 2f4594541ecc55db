from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import bench
from bench.cli import options, serving

if TYPE_CHECKING:
    from bench.runs.setup import Options


@options.with_shared_options
def complete(
    shared: Options,
    dataset: options.Dataset,
    method: options.Method,
    items: Annotated[str | None, Option(help="A partial bundle: item ids, with commas.")] = None,
    bundles: Annotated[Path | None, Option(help="A table of partial bundles: bundle_id, item_id.")] = None,
    every_item: Annotated[bool, Option("--every-item", help="Make each product a bundle of one.")] = False,
    k: Annotated[int, Option("--k", "-k", "--top", help="The most completions for each bundle.")] = 10,
    complements: Annotated[
        bool, Option("--complements", help="Nothing from a seed's category, and one suggestion from each other.")
    ] = False,
    in_stock: serving.InStock = None,
    new_items: Annotated[Path | None, Option(help="A table of products that the catalogue lacks so far.")] = None,
    to: serving.ToTable = None,
    overwrite: serving.Overwrite = False,
    as_json: serving.Json = False,
    as_tested: serving.AsTested = False,
    with_bundles: serving.WithBundles = False,
    seed: options.Seed = 0,
) -> None:
    """Suggest the items that best complete a bundle."""
    found = bench.complete(
        dataset,
        method,
        items,
        bundles=bundles,
        every_item=every_item,
        k=k,
        complements=complements,
        in_stock=in_stock,
        new_items=new_items,
        to=to,
        overwrite=overwrite,
        as_tested=as_tested,
        with_bundles=with_bundles,
        seed=seed,
        **shared,
    )
    shown = found.assign(score=found["score"].map("{:.4f}".format))
    serving.show(found, as_json, to, shown if items is None else shown.drop(columns="bundle_id"))
