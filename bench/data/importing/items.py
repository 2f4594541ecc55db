"""The imported catalogue: the shop's own, completed from the order lines."""

import pandas as pd

from bench.data.assemble import positions
from bench.data.catalogue import CONTENT, shortened
from bench.data.wording import count, examples


def gather_items(lines: pd.DataFrame, catalogue: pd.DataFrame | None, report: list[str]) -> pd.DataFrame:
    """Every item of either table, by id. The catalogue's content comes first, then the lines' most frequent."""
    items = pd.DataFrame(index=pd.Index(lines["item_id"].unique(), name="item_id"))
    for column in CONTENT:
        items[column] = _most_frequent(lines, column, report) if column in lines else pd.Series(dtype=str)
    if catalogue is not None:
        unlisted = items.index[positions(items.index, catalogue["item_id"]) < 0]
        if len(unlisted):
            report.append(
                f"Added {count(len(unlisted), 'ordered item')} that the catalogue lacks: {examples(unlisted)}."
            )
        listed = catalogue.set_index("item_id")
        items = listed.mask(listed == "").combine_first(items)
    items = items[list(CONTENT)].fillna("").astype(str).sort_index().reset_index()
    _report_lookalikes(items["item_id"], report)
    return shortened(items, report)


def _most_frequent(lines: pd.DataFrame, column: str, report: list[str]) -> pd.Series:
    uses = lines[lines[column] != ""].groupby(["item_id", column]).size().rename("uses").reset_index()
    # Ties go to the first in alphabetical order, so that the order of the lines does not matter.
    uses = uses.sort_values("uses", ascending=False, kind="stable")
    other = uses["item_id"].duplicated()
    if other.any():
        varied = count(uses["item_id"][other].nunique(), "item")
        report.append(f"Took the most frequent {column} for {varied} with several in the orders.")
    return uses[~other].set_index("item_id")[column]


def _report_lookalikes(ids: pd.Series, report: list[str]) -> None:
    for difference, key in {"case": ids.str.lower(), "leading zeros": ids.str.lstrip("0")}.items():
        alike = key.duplicated(keep=False)
        if alike.any():
            groups = ids[alike].groupby(key[alike]).agg(" / ".join)
            sets = count(len(groups), "set")
            report.append(f"Kept apart {sets} of ids that differ only in {difference}: {examples(groups, 3)}.")
