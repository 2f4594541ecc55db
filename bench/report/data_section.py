"""The part of a dataset's page that describes its data and its leak audit."""

from bench.protocol.facts import Facts
from bench.report.markup import bullets, prose, table


def data_section(facts: Facts) -> list[str]:
    recurrence = [
        [name, f"{share.bundles:.1%}", f"{share.control:.1%}"]
        for name, share in (
            ("Lie whole inside another basket", facts.inside_a_basket),
            ("Are repeated closely (within twice their size)", facts.closely_repeated),
        )
    ]
    return [
        f"## Data `{facts.fingerprint}`",
        bullets(
            [
                f"{facts.items:,} items, {facts.titles:,} with a title and {facts.images:,} with an image.",
                f"{facts.bundles:,} bundles of {facts.bundle_items:,} distinct items; "
                f"the log has {facts.bundle_items_in_log:,} of those.",
                f"{facts.log_rows:,} purchases in the log. Relations: {facts.relation_rule}.",
                *map(prose, filter(None, [*facts.notes, facts.incomplete])),
            ]
        ),
        "### Leak audit",
        f"{facts.source_rows_removed:,} purchases that bundles were made from were removed from the log.",
        table(["Share that ...", "Test bundles", "The log's own baskets"], recurrence),
        "A run stops if the bundles exceed the control by more than chance allows and by more than copying a "
        "tenth of them into the log would cause. This data passes.",
    ]
