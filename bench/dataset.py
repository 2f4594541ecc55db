"""A dataset as loaded, whatever its layout on disk."""

from dataclasses import dataclass, field

import pandas as pd


def _no_purchases() -> pd.DataFrame:
    return pd.DataFrame(columns=["item", "user", "order"], dtype="int64").assign(time=pd.Series(dtype="float64"))


@dataclass(frozen=True)
class Dataset:
    name: str
    items: pd.DataFrame
    """`item_id`, `title`, `category` and `image` (an absolute path), all text. Missing content is the empty string."""
    bundles: pd.DataFrame
    """`bundle` (numbered from 0), `item` (a row of `items`), and the `user`, `order` and `time` it came from.

    Users and orders are numbered as in the log, with higher numbers for those that it lacks, or -1 if unknown.
    `time` is in seconds since 1970, or NaN. A bundle has two or more distinct items.
    """
    log: pd.DataFrame
    """`item`, `user`, `order` (-1 if blank) and `time` (seconds since 1970, or NaN), in file order. It may be empty."""
    notes: tuple[str, ...] = ()
    """What a reader of the scores must know: credit, what was dropped, how the data differs from the paper's."""
    synthetic: bool = False
    incomplete: str = ""
    """For a dataset of the paper: one line on what this copy lacks, with the command that fetches it."""
    later_log: pd.DataFrame = field(default_factory=_no_purchases)
    """The purchases of the test period, which follows `log`, with the same columns and numbering.

    It includes the orders that became the bundles, so a model that has seen it must not be scored on them.
    It is empty where the bundles are curated, and in folders that release 0.1 imported.
    """
    curated: bool = True
    """Whether people put the bundles together. If not, they are the shop's latest orders."""
