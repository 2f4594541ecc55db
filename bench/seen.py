"""What an exported model was trained on, so that it is never scored on what it may have seen."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bench.protocol.corpus import Catalogue
from bench.protocol.relations import hash_groups
from methods.storage import digest


class Seen(BaseModel):
    """Empty for a model that reads no purchases, and for a file that does not say."""

    baskets: str = ""
    """A digest of the baskets' item ids."""
    orders_until: float | None = None
    """The time of the latest purchase, in seconds since 1970, if every basket has a time."""

    @classmethod
    def of(cls, catalogue: Catalogue) -> Seen:
        log = catalogue.interactions
        if not len(log):
            return cls()
        baskets = hash_groups(log.baskets, pd.util.hash_array(catalogue.item_ids)[log.items])
        until = None if np.isnan(log.times).any() else float(log.times.max())
        return cls(baskets=digest(np.sort(baskets)), orders_until=until)

    def objection(self, tested: Catalogue) -> str:
        """Why the model must not be scored on these test bundles, or the empty string."""
        if self.baskets in ("", Seen.of(tested).baskets):
            return ""
        # The dataset may be a later import, or split elsewhere. Only times can show that its test is fair.
        times = tested.dataset.bundles.groupby("bundle")["time"].min()
        if tested.dataset.curated or self.orders_until is None or times.isna().any():
            return "was trained on other baskets than this test allows, which may hold its bundles"
        seen = int((times <= self.orders_until).sum())
        return f"has seen {seen:,} of the test bundles" if seen else ""
