"""The page's completions and proposed bundles, with their pictures."""

import base64
import io
from dataclasses import dataclass
from functools import cache

import numpy as np

from bench.runs.experiment import Experiment
from bench.serving.proposing import proposals
from bench.serving.shop import Assortment, Shop
from bench.serving.suggesting import Suggester, partial_bundles
from cirp.images import BadImage, open_image
from methods.context import Report
from methods.corpus import Array

SEEDS, SUGGESTIONS, BUNDLES, BUNDLE_SIZE = 6, 3, 12, 3
SEEDS_TRIED = 200
PICTURE_SIDE = 256


@dataclass(frozen=True)
class Product:
    item_id: str
    title: str
    category: str
    picture: str
    """A `data:` address, or the empty string."""


@dataclass(frozen=True)
class Proposal:
    products: list[Product]
    orders: int
    lift: float


@dataclass(frozen=True)
class Examples:
    completions: list[list[Product]]
    """Each is a seed, and then its complements."""
    proposals: list[Proposal]
    has_orders: bool


def make_examples(experiment: Experiment, report: Report, assortment: Assortment) -> Examples:
    shop = Shop.open(experiment, report, assortment)
    suggester, items = Suggester(shop), shop.items

    @cache
    def product(row: int) -> Product:
        return Product(shop.item_ids[row], items.titles[row], items.categories[row], _picture(items.images[row]))

    seeds = _seeds(shop)
    found = suggester.suggest(partial_bundles(np.arange(len(seeds)), seeds), SUGGESTIONS, complements=True).rows
    completions = [[seed, *rows[rows >= 0]] for seed, rows in zip(seeds, found, strict=True) if rows[0] >= 0]
    bundles = proposals(suggester, BUNDLE_SIZE, BUNDLES, report)
    support = shop.orders.support(bundles)
    evidence = zip(bundles, support.orders.tolist(), support.lift.tolist(), strict=True)
    return Examples(
        [list(map(product, rows)) for rows in completions],
        [Proposal(list(map(product, rows)), *numbers) for rows, *numbers in evidence],
        has_orders=len(shop.orders) > 0,
    )


def _seeds(shop: Shop) -> Array:
    """Best-sellers of different kinds. They are not picked for having good answers."""
    left, seeds = shop.best_sellers[:SEEDS_TRIED], list[int]()
    while len(left) and len(seeds) < SEEDS:
        seeds.append(left[0])
        left = left[~shop.kinds.same(np.full(len(left), left[0]), left)]
    return np.array(seeds)


def _picture(path: str) -> str:
    if not path:
        return ""
    try:
        image = open_image(path)
    except BadImage:
        return ""
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    image.save(encoded := io.BytesIO(), "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
