"""What is stored about the data behind a table. Stored facts must keep opening, so a new field needs a default."""

import numpy as np
from pydantic import BaseModel

from bench.errors import LeakError
from bench.protocol.audit import Recurrence, audit
from bench.protocol.corpus import Catalogue, content_key
from bench.protocol.relations import rule_of
from methods.corpus import Input
from methods.storage import digest


class Facts(BaseModel):
    """What a page says about the data."""

    fingerprint: str
    synthetic: bool
    bundlerec: bool
    notes: tuple[str, ...]
    incomplete: str
    items: int
    titles: int
    images: int
    bundles: int
    bundle_items: int
    bundle_items_in_log: int
    log_rows: int
    source_rows_removed: int
    relation_rule: str
    inside_a_basket: Recurrence
    closely_repeated: Recurrence


def facts_of(catalogue: Catalogue, bundlerec: bool) -> Facts:
    """Raises `LeakError` where the log gives the test bundles away."""
    dataset, items, log = catalogue.dataset, catalogue.items, catalogue.interactions
    bundles, members = (catalogue.bundles[column].to_numpy(np.int64) for column in ("bundle", "item"))
    inside, close = audit(log, bundles, members, len(items))
    _refuse_leak(dataset.name, close, "are repeated by a basket of the log")
    _refuse_leak(dataset.name, inside, "lie whole inside a basket of the log")
    return Facts(
        fingerprint=digest(content_key(items, log), catalogue.item_ids, bundles, members)[:12],
        synthetic=dataset.synthetic,
        bundlerec=bundlerec,
        notes=dataset.notes,
        incomplete=dataset.incomplete,
        items=len(items),
        titles=int(items.has(Input.TEXT).sum()),
        images=int(items.has(Input.IMAGE).sum()),
        bundles=len(np.unique(bundles)),
        bundle_items=len(np.unique(members)),
        bundle_items_in_log=int(np.isin(np.unique(members), log.items).sum()),
        log_rows=len(log),
        source_rows_removed=len(dataset.log) - len(log),
        relation_rule=rule_of(catalogue.log).description,
        inside_a_basket=inside,
        closely_repeated=close,
    )


def _refuse_leak(name: str, recurrence: Recurrence, how: str) -> None:
    if recurrence.leaks:
        raise LeakError(
            f"The log of '{name}' leaks its test bundles: {recurrence.bundles:.0%} of them {how}, against "
            f"{recurrence.control:.0%} of the log's own baskets. Remove the purchases that the bundles were made from, "
            "or name each bundle's `order_id` or `user_id` in bundles.csv to have them removed."
        )
