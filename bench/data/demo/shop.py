"""The shop's catalogue, shoppers and bundles, all drawn from one seed."""

from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.demo.drawing import draw_product
from bench.data.demo.products import COLOURS, KITS, PATTERNS, STYLES
from bench.data.manifest import Manifest
from bench.data.tables import write_table

KINDS = [kind for kit in KITS for kind in kit]
KIT_SIZE = len(KITS[0])
MIN_ITEMS = 2 * len(KINDS)

_SAME_COLOUR_ODDS = 14.0
_SAME_PATTERN_ODDS = 5.0
_STRAY_PURCHASE = 0.15
_COLOUR_IN_TITLE = 0.6
_WITHOUT_CONTENT = 0.025
_OPENING_DAY = 1_704_067_200
_DAY = 86_400


def write_demo(
    folder: Path, *, items: int = 240, bundles: int = 150, users: int = 1200, seed: int = 0, images: bool = True
) -> Path:
    """Write a dataset folder and return it. Each user makes about six purchases; with no users there is no log.

    Shoppers and bundles both take kinds from one kit, and favour one look. Some titles name the colour, and only
    the picture shows the pattern.
    """
    if items < MIN_ITEMS:
        raise ValueError(f"The demo needs at least {MIN_ITEMS} items, two of each kind.")
    stock_rng, log_rng, bundle_rng, picture_rng = np.random.default_rng(seed).spawn(4)
    stock = _stock(items, stock_rng)
    tastes = _Tastes(stock)
    log = _purchases(tastes, users, log_rng)
    folder.mkdir(parents=True, exist_ok=True)
    stock["image"] = _write_pictures(stock, folder, picture_rng) if images else ""
    write_table(stock[["item_id", "title", "category", "image"]], folder / "items.csv")
    for name, table in {"bundles": _bundles(tastes, log, bundles, bundle_rng), "interactions": log}.items():
        if len(table):
            ids = stock["item_id"].to_numpy()[table["item_id"]]
            write_table(table.assign(item_id=ids), folder / f"{name}.csv")
    credit = "A synthetic shop, generated from a seed. Its scores say nothing about real products."
    Manifest(credit=credit, synthetic=True).write(folder)
    return folder


def _stock(size: int, rng: np.random.Generator) -> pd.DataFrame:
    stock = pd.DataFrame(
        {
            "item_id": [f"P{number}" for number in 100_000 + rng.choice(900_000, size, replace=False)],
            "kind": rng.permutation(size) % len(KINDS),
            "colour": rng.choice(list(COLOURS), size),
            "pattern": rng.choice(PATTERNS, size),
            "appeal": rng.lognormal(sigma=0.4, size=size),
        }
    )
    colours = (stock["colour"] + " ").where(rng.random(size) < _COLOUR_IN_TITLE, "")
    titles = pd.Series(rng.choice(STYLES, size)) + " " + colours + [KINDS[kind].name for kind in stock["kind"]]
    stock["title"] = titles.mask(_few(size, rng), "")
    stock["category"] = [KINDS[kind].category for kind in stock["kind"]]
    return stock


def _few(size: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(size) < max(1, round(size * _WITHOUT_CONTENT))


def _write_pictures(stock: pd.DataFrame, folder: Path, rng: np.random.Generator) -> pd.Series:
    (folder / "images").mkdir(exist_ok=True)
    names = ("images/" + stock["item_id"] + ".png").mask(_few(len(stock), rng), "")
    for name, kind, colour, pattern in zip(names, stock["kind"], stock["colour"], stock["pattern"], strict=True):
        if name:
            draw_product(KINDS[kind], colour, pattern, rng).save(folder / name, compress_level=1)
    return names


class _Tastes:
    """Draws sets of items that go together."""

    def __init__(self, stock: pd.DataFrame) -> None:
        self.items = len(stock)
        self.of_kind = [np.flatnonzero(stock["kind"] == kind) for kind in range(len(KINDS))]
        self.looks = [
            stock["appeal"].to_numpy()
            * np.where(stock["colour"] == colour, _SAME_COLOUR_ODDS, 1)
            * np.where(stock["pattern"] == pattern, _SAME_PATTERN_ODDS, 1)
            for colour in COLOURS
            for pattern in PATTERNS
        ]

    def draw(self, at_least: int, rng: np.random.Generator) -> list[int]:
        size = rng.integers(at_least, KIT_SIZE + 1)
        odds = self.looks[rng.integers(len(self.looks))]
        kinds = rng.integers(len(KITS)) * KIT_SIZE + rng.permutation(KIT_SIZE)[:size]
        # The largest of odds over exponential noise is a draw in proportion to the odds.
        luck = odds / rng.exponential(size=self.items)
        return [int(self.of_kind[kind][luck[self.of_kind[kind]].argmax()]) for kind in kinds]


def _purchases(tastes: _Tastes, users: int, rng: np.random.Generator) -> pd.DataFrame:
    rows = []
    for user in range(users):
        # Visits are days apart, so that only the purchases of one visit are related.
        for day in 3 * rng.choice(120, rng.integers(1, 4), replace=False):
            basket = tastes.draw(2, rng)
            if rng.random() < _STRAY_PURCHASE:
                basket.append(int(rng.integers(tastes.items)))
            start = _OPENING_DAY + day * _DAY + rng.integers(8 * 3600, 20 * 3600)
            rows += [(f"U{user + 1}", item, start + 60 * step) for step, item in enumerate(dict.fromkeys(basket))]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"]).sort_values("timestamp", kind="stable")


def _bundles(tastes: _Tastes, log: pd.DataFrame, wanted: int, rng: np.random.Generator) -> pd.DataFrame:
    """Distinct bundles that no shopper has bought whole. A tiny shop may have fewer of them than are wanted."""
    buyers = log.groupby("item_id")["user_id"].agg(set).to_dict()
    found: dict[frozenset[int], list[int]] = {}
    for _ in range(100 * wanted):
        bundle = tastes.draw(3, rng)
        if not set.intersection(*(buyers.get(item, set()) for item in bundle)):
            found[frozenset(bundle)] = bundle
        if len(found) == wanted:
            break
    rows = [(f"B{number}", item) for number, bundle in enumerate(found.values(), 1) for item in bundle]
    return pd.DataFrame(rows, columns=["bundle_id", "item_id"])
