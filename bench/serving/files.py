"""The files that `--to` names."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.data.tables import write_table
from cirp.files import atomic_path
from methods.errors import UserError

TABLES = (".csv", ".parquet")


def check_target(to: str | Path | None, overwrite: bool, suffixes: Sequence[str] = TABLES) -> None:
    """Call this before the work, so that a mistake costs no time."""
    if to is None:
        return
    path = Path(to)
    if path.suffix.lower() not in suffixes:
        raise UserError(f"'{path.name}' cannot be written. Use a name that ends in {' or '.join(suffixes)}.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file.")
    if (path.exists() or path.is_symlink()) and not overwrite:
        raise UserError(f"{path} exists. Choose another name, or give --overwrite.")


def save_table(table: pd.DataFrame, to: str | Path | None, overwrite: bool) -> None:
    if to is None:
        return
    with atomic_path(Path(to)) as scratch:
        if scratch.suffix.lower() == ".csv":
            write_table(table, scratch)
        else:
            table.to_parquet(scratch, index=False)
        check_target(to, overwrite)  # the file may have appeared during the work
