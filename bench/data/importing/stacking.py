"""Several files or sheets as one table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.importing.names import candidates, matching
from bench.data.options import ReadOptions
from bench.data.tables.header import header_key
from bench.data.tables.reading import read_sheets
from bench.data.tables.sheet import Sheet
from bench.data.tables.values import clean_ids
from bench.data.wording import count
from bench.errors import DataError


def read_stacked(paths: Sequence[Path], options: ReadOptions, fits: Callable[[Sheet], bool]) -> Sheet:
    """The rows of all the files, one after another."""
    sheets = [sheet for path in paths for sheet in read_sheets(path, options, fits, stacking=True)]
    if len(sheets) == 1:
        return sheets[0]
    spelling = {header_key(header): header for sheet in reversed(sheets) for header in sheet.cells}
    parts = [sheet.cells.rename(columns=lambda header: spelling[header_key(header)]) for sheet in sheets]
    _check_alike(sheets, parts)
    origin = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    cells = pd.concat(parts).fillna("")
    rows = cells.index
    return Sheet(
        " and ".join(sheet.label for sheet in sheets),
        cells.reset_index(drop=True),
        lambda row: sheets[origin[row]].where(rows[row]),
        sheets[0].headed,
        frozenset().union(*(sheet.doubled for sheet in sheets)),
        max(sheet.overlong for sheet in sheets),
        tuple(dict.fromkeys(name for sheet in sheets for name in sheet.passed_over)),
    )


def _check_alike(sheets: Sequence[Sheet], parts: Sequence[pd.DataFrame]) -> None:
    """A later export may have more columns. But one that was renamed would be blank in half of the rows."""
    widest, columns = max(zip(sheets, map(set, parts), strict=True), key=lambda pair: len(pair[1]))
    for sheet, part in zip(sheets, parts, strict=True):
        lacking = columns - set(part)
        needed = any(candidates(column, lacking) for column in ("item_id", "order_id", "user_id", "timestamp"))
        if needed or set(part) - columns or sheet.headed != widest.headed:
            raise DataError(
                f"{widest.label} and {sheet.label} have different columns: {', '.join(sorted(columns ^ set(part)))}. "
                "Name them alike. If one has a row for each order and no items, give it with --order-headers."
            )


def with_order_headers(lines: Sheet, headers: Sheet, named: Sequence[str], report: list[str]) -> Sheet:
    """Each line with the columns of its order's row, such as the customer and the time."""
    # Of keys that match as many lines, the first is taken. An invoice's number can run over the same range as an id.
    keys = [*headers.find_all(named), *matching("orderid|id|entityid", headers.cells)]
    keys += [*candidates("order_id", headers.cells), *matching("name|number", headers.cells)]
    orders, joins = headers.cells.drop_duplicates(), []
    for ours in lines.find_all(named) or candidates("order_id", lines.cells):
        for theirs in dict.fromkeys([*headers.find_all([ours]), *keys]):
            ids = clean_ids(orders[theirs])
            if ids[ids != ""].is_unique:
                rows = orders[ids != ""].set_axis(ids[ids != ""])
                joins.append((clean_ids(lines.cells[ours]).isin(rows.index).sum(), ours, theirs, rows))
    if not joins or not max(join[0] for join in joins):
        raise DataError(
            f"No column of {headers.label} lists the orders of {lines.label}, each once. {headers.describe()} "
            "Give the order's id the same header in both, and name it with --order."
        )
    matched, ours, theirs, rows = max(joins, key=lambda join: join[0])
    if matched < len(lines.cells):
        report.append(f"The order headers lack the order of {count(len(lines.cells) - matched, 'line')}.")
    # A line's `status` must not hide its order's.
    rows = rows.drop(columns=theirs).rename(columns=lambda name: f"order {name}" if lines.find_all([name]) else name)
    added = [header for header in rows if not lines.find_all([header])]
    extra = rows[added].reindex(clean_ids(lines.cells[ours]), fill_value="").set_axis(lines.cells.index)
    return replace(
        lines,
        label=f"{lines.label} with {headers.label}",
        cells=pd.concat([lines.cells, extra], axis=1),
        overlong=lines.overlong or headers.overlong,
    )
