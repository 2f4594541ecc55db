"""What an exported model was trained on, so that it is never scored on what it has seen."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bench.dataset import Dataset
from bench.protocol.relations import hash_groups
from methods.corpus import Array


class Seen(BaseModel):
    """Empty for a model that reads no purchases, and for a file that does not say."""

    orders_until: float | None = None
    """The time of the latest purchase, in seconds since 1970."""
    bundles: list[int] = []
    """A hash of the item ids of each test bundle that it has seen."""

    @classmethod
    def of(cls, orders_until: float | None, bundles_of: Dataset | None) -> "Seen":
        return cls(orders_until=orders_until, bundles=np.unique(_hashes(bundles_of)).tolist() if bundles_of else [])

    def test_bundles(self, dataset: Dataset) -> int:
        """How many of the dataset's test bundles the model has seen. It may be a later import, or split elsewhere."""
        times = dataset.bundles.groupby("bundle")["time"].min()
        # A later order of the very same items is a fair test, so times decide where there are any.
        if not dataset.curated and self.orders_until is not None and times.notna().all():
            return int((times <= self.orders_until).sum())
        return int(np.isin(_hashes(dataset), self.bundles).sum())


def _hashes(dataset: Dataset) -> Array:
    item_ids = dataset.items["item_id"].to_numpy(object)[dataset.bundles["item"]]
    hashes = hash_groups(dataset.bundles["bundle"].to_numpy(np.int64), pd.util.hash_array(item_ids))
    return (hashes >> 11).astype(np.int64)  # 53 bits, which every reader of JSON keeps exact
