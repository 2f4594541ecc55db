from typing import TYPE_CHECKING, Annotated

from typer import Option

import bench
from bench.cli import options, serving
from methods.errors import UserError

if TYPE_CHECKING:
    from bench.runs.setup import Options


@options.with_shared_options
def propose(
    shared: Options,
    dataset: options.Dataset,
    method: options.Method,
    size: Annotated[int, Option(help="Products in a bundle.")] = 3,
    count: Annotated[int, Option(help="The most bundles.")] = 50,
    in_stock: serving.InStock = None,
    to: serving.ToTable = None,
    overwrite: serving.Overwrite = False,
    as_json: serving.Json = False,
    as_tested: serving.AsTested = False,
    with_bundles: serving.WithBundles = False,
    backtest: Annotated[
        bool, Option("--backtest", help="Propose from the training period, and count sales in the test period.")
    ] = False,
    seed: options.Seed = 0,
) -> None:
    """Propose new bundles, with their evidence."""
    if backtest:
        if to or with_bundles:
            raise UserError("--backtest prints a summary of the tested model. Leave out --to and --with-bundles.")
        found = bench.backtest(dataset, method, size=size, count=count, in_stock=in_stock, seed=seed, **shared)
        serving.show(found, as_json, None, found.round(1).astype(str))
        return
    found = bench.propose(
        dataset,
        method,
        size=size,
        count=count,
        in_stock=in_stock,
        to=to,
        overwrite=overwrite,
        as_tested=as_tested,
        with_bundles=with_bundles,
        seed=seed,
        **shared,
    )
    lifts = found["lift"].map("{:,.1f}".format).mask(found["lift"].isna(), "-")
    shown = found.assign(orders=found["orders"].astype(str), lift=lifts, score=found["score"].map("{:.4f}".format))
    shown.loc[found["bundle_id"].duplicated(), ["bundle_id", "orders", "lift", "score"]] = ""
    serving.show(found, as_json, to, shown)
