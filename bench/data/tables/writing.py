"""CSV that a spreadsheet opens without running any of it."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"'*[=+@-]"


def write_table(table: pd.DataFrame, path: Path) -> None:
    formula_safe(table).to_csv(path, index=False, lineterminator="\n")


def formula_safe(table: pd.DataFrame) -> pd.DataFrame:
    """Text that would start a formula gets a leading apostrophe, which `read_table` takes off again."""
    guarded = {
        column: values.mask(values.str.contains(f"^{_FORMULA}"), "'" + values)
        for column, values in table.items()
        if pd.api.types.is_string_dtype(values)
    }
    return table.assign(**guarded)


def unguard(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(values, "'")).as_py():
        return values
    return pc.replace_substring_regex(values, f"^'({_FORMULA})", r"\1")
