from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import bench
from bench.cli import options, serving

if TYPE_CHECKING:
    from bench.runs.setup import Options


@options.with_shared_options
def report(
    shared: Options,
    dataset: options.Dataset,
    to: Annotated[Path, Option(help="The .html file to write.")],
    out: options.Out = options.DEFAULT_OUT,
    method: Annotated[str | None, Option(help="The method of the examples. Default: the best.")] = None,
    in_stock: serving.InStock = None,
    with_bundles: serving.WithBundles = False,
    overwrite: serving.Overwrite = False,
) -> None:
    """Write one page that says which method to use, with examples."""
    bench.write_report(
        dataset, to, out=out, method=method, in_stock=in_stock, with_bundles=with_bundles, overwrite=overwrite, **shared
    )
    typer.echo(f"Wrote {to}. Open it in a browser.")
