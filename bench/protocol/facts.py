"""What is stored about the data behind a table. Stored facts must keep opening, so a new field needs a default."""

import numpy as np
from pydantic import BaseModel

from bench.errors import LeakError
from bench.protocol.audit import Recurrence, Removal, all_earlier, recurrences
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
    copies_removed: Removal | None = None
    """None in the results of release 0.1, which did not look for copies."""
    log_is_earlier: bool = False
    """Whether the times prove that the log, as given, ends before the first bundle."""


def facts_of(catalogue: Catalogue, bundlerec: bool) -> Facts:
    """Raises `LeakError` where the log gives the test bundles away, and the copies cannot be told."""
    dataset, items, log = catalogue.dataset, catalogue.items, catalogue.interactions
    bundles, members = (catalogue.bundles[column].to_numpy(np.int64) for column in ("bundle", "item"))
    if objection := catalogue.audit.objection:
        raise LeakError(f"The log of '{dataset.name}' leaks its test bundles. {objection}")
    inside, close = recurrences(log, catalogue.bundles, len(items))
    return Facts(
        fingerprint=digest(content_key(items, log), catalogue.item_ids, bundles, members)[:12],
        synthetic=dataset.synthetic,
        bundlerec=bundlerec,
        notes=catalogue.notes,
        incomplete=dataset.incomplete,
        items=len(items),
        titles=int(items.has(Input.TEXT).sum()),
        images=int(items.has(Input.IMAGE).sum()),
        bundles=len(np.unique(bundles)),
        bundle_items=len(np.unique(members)),
        bundle_items_in_log=int(np.isin(np.unique(members), log.items).sum()),
        log_rows=len(log),
        source_rows_removed=len(dataset.log) - len(catalogue.log),
        relation_rule=rule_of(catalogue.log).description,
        inside_a_basket=inside,
        closely_repeated=close,
        copies_removed=catalogue.audit.removal,
        log_is_earlier=len(log) == len(catalogue.log) > 0 and all_earlier(log, catalogue.bundles),
    )
