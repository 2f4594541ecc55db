"""What the commands that put a method to work share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

if TYPE_CHECKING:
    import pandas as pd

AsTested = Annotated[bool, Option("--as-tested", help="Use the model that `run` scored, not one of all orders.")]
WithBundles = Annotated[bool, Option("--with-bundles", help="Also train on the curated bundles.")]
InStock = Annotated[Path | None, Option(help="A table with the item_id of all that may be suggested.")]
ToTable = Annotated[Path | None, Option(help="Write a .csv or .parquet file, and print no table.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def show(table: pd.DataFrame, as_json: bool, to: Path | None, for_reading: pd.DataFrame) -> None:
    if to:
        typer.echo(f"Wrote {len(table):,} rows to {to}.", err=as_json)
    if as_json:
        typer.echo(table.to_json(orient="records", indent=1, double_precision=6))
    elif not to:
        from tabulate import tabulate

        # Control characters in a title would break the table or drive the terminal.
        shown = for_reading.replace(r"[\x00-\x1f\x7f-\x9f]+", " ", regex=True)
        typer.echo(tabulate(shown.to_numpy(), list(shown), disable_numparse=True))
