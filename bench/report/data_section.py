"""The part of a dataset's page that describes its data and its leak audit."""

from collections.abc import Iterator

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
        *_removals(facts),
        table(["Share that ...", "Test bundles", "The log's own baskets"], recurrence),
    ]


def _removals(facts: Facts) -> Iterator[str]:
    if facts.source_rows_removed:
        yield f"{facts.source_rows_removed:,} purchases that bundles were made from were removed from the log."
    if facts.log_is_earlier:
        yield "The log ends before the first test bundle, so a basket that repeats one is signal, and stays."
    elif facts.copies_removed:
        yield facts.copies_removed.description
        yield (
            "A few copies can hide among honest repeats. They would be among the "
            f"{facts.inside_a_basket.bundles:.1%} of the bundles that still lie whole inside a basket."
        )
