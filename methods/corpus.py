"""What a method is given: items to embed, and the corpus that it may train on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Array = NDArray[Any]


class Input(StrEnum):
    """A kind of data that a method reads."""

    TEXT = "text"
    CATEGORY = "category"
    IMAGE = "image"
    INTERACTIONS = "interactions"
    RELATIONS = "relations"


CONTENT = frozenset({Input.TEXT, Input.CATEGORY, Input.IMAGE})


@dataclass(frozen=True)
class Items:
    """Items with their content. Each field has one entry per item, and missing content is the empty string."""

    ids: Array
    """Opaque numbers. An item of the corpus has its row there; any higher number is an unseen item."""
    titles: Array
    categories: Array
    """Levels are joined by ` > `, and several paths by ` | `."""
    images: Array
    """Paths of image files."""
    image_digests: Array
    """Digests of those files' bytes, for cache keys."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Array | slice) -> Items:
        return Items(*(getattr(self, column.name)[rows] for column in fields(self)))

    def has(self, *inputs: Input) -> Array:
        """Which items have at least one of these kinds of content."""
        columns = {Input.TEXT: self.titles, Input.CATEGORY: self.categories, Input.IMAGE: self.images}
        found = np.zeros(len(self), dtype=bool)
        for kind in CONTENT.intersection(inputs):
            found |= columns[kind] != ""
        return found

    @property
    def inputs(self) -> frozenset[Input]:
        return frozenset(kind for kind in CONTENT if self.has(kind).any())


@dataclass(frozen=True)
class Interactions:
    """The purchase log. Each user's rows are adjacent and oldest first, and so are each basket's."""

    items: Array
    users: Array
    """Numbered from 0. An order or a purchase without a known buyer counts as a user of its own."""
    baskets: Array
    """Numbered from 0. Related purchases: one order, or a user's run of purchases."""
    times: Array
    """Seconds since 1970, or NaN."""
    sequential: Array
    """True in a run of purchases, where only neighbouring rows are related. In an order, all rows are."""
    from_bundle: Array = field(default_factory=lambda: np.zeros(0, dtype=bool))
    """True where the basket is a training bundle, which only the supervised setting has. By default none is."""

    def __post_init__(self) -> None:
        if not len(self.from_bundle):
            object.__setattr__(self, "from_bundle", np.zeros(len(self), dtype=bool))

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True)
class Relations:
    """The undirected item-item graph."""

    pairs: Array
    """Shape (edges, 2). Each edge appears once, lower item first."""
    counts: Array
    """How often the log relates each pair."""

    def __len__(self) -> int:
        return len(self.pairs)


@dataclass(frozen=True)
class Corpus:
    """All that may be trained on. It has no test bundles and no cold items."""

    items: Items
    interactions: Interactions
    relations: Relations
    domains: Array
    """Which dataset each item comes from, numbered from 0. It varies only under joint pre-training."""

    def __len__(self) -> int:
        return len(self.items)

    def rows(self, items: Items) -> Array:
        """Each item's row in the corpus, or -1 for an unseen item."""
        return np.where(items.ids < len(self), items.ids, -1)

    def has(self, *inputs: Input) -> Array:
        """Which items of the corpus have at least one of these inputs."""
        found = self.items.has(*inputs)
        if Input.INTERACTIONS in inputs:
            found[self.interactions.items] = True
        if Input.RELATIONS in inputs:
            found[self.relations.pairs.ravel()] = True
        return found

    @property
    def inputs(self) -> frozenset[Input]:
        logged = {Input.INTERACTIONS: len(self.interactions), Input.RELATIONS: len(self.relations)}
        return self.items.inputs | {kind for kind, rows in logged.items() if rows}

    def adjacency(self) -> csr_array:
        """The symmetric matrix of relation counts."""
        from scipy.sparse import csr_array

        upper = csr_array((self.relations.counts.astype(np.float32), self.relations.pairs.T), shape=(len(self),) * 2)
        return upper + upper.T


def describe(inputs: Iterable[Input]) -> list[str]:
    """Input names in their usual order."""
    chosen = set(inputs)
    return [kind.value for kind in Input if kind in chosen]
