"""Titles, categories and image addresses from the Amazon product metadata."""

import ast
import gzip
import html
import json
import os
import re
import warnings
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bench.data.bundlerec import category_text
from bench.data.fetch.transfer import Downloader, TransferError
from bench.data.progress import progress_bar
from bench.errors import DataError

MIRRORS = (
    "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles",
    "https://mcauleylab.ucsd.edu/public_datasets/data/amazon/categoryFiles",
)
FILE_NAMES = {
    "clothing": "meta_Clothing_Shoes_and_Jewelry.json.gz",
    "electronic": "meta_Electronics.json.gz",
    "food": "meta_Grocery_and_Gourmet_Food.json.gz",
}
MAX_METADATA_BYTES = 4 << 30
MAX_LINE_BYTES = 4 << 20

_ASIN = re.compile(rb"""["']asin["']: *["']([^"']+)""")


class Product(NamedTuple):
    asin: str
    title: str
    category: str
    url: str


def download_metadata(downloader: Downloader, target: Path, mirrors: Sequence[str] | None = None) -> None:
    mirrors = mirrors or os.environ.get("BENCH_AMAZON_URL", "").split() or MIRRORS
    failures = []
    for mirror in mirrors:
        url = f"{mirror.rstrip('/')}/{target.name}"
        try:
            return downloader.save(url, target, MAX_METADATA_BYTES, _is_whole)
        except TransferError as error:
            failures.append(f"{url}: {error}")
    raise DataError(
        f"Cannot download {'; nor '.join(failures)}. Run the command again to go on from where it stopped, "
        f"or get {target.name} by other means and put it in {target.parent}."
    )


def read_metadata(path: Path, asins: Collection[str]) -> tuple[pd.DataFrame, int]:
    """One `Product` row for each of these ASINs that the file has, and the number of lines that could not be read."""
    products: dict[str, Product] = {}
    unreadable = 0
    # Old Python literals hold escapes that the parser now warns of.
    with warnings.catch_warnings(action="ignore"):
        for line in _lines(path):
            # Most lines are of other products, and parsing is a hundred times slower than this look.
            mentioned = [asin.decode("latin-1") for asin in _ASIN.findall(line)]
            if not line.strip() or (mentioned and not any(asin in asins for asin in mentioned)):
                continue
            product = parse_product(line)
            if product is None:
                unreadable += 1
            elif product.asin in asins:
                earlier = products.get(product.asin, product)
                products[product.asin] = Product(*(old or new for old, new in zip(earlier, product, strict=True)))
    return pd.DataFrame(products.values(), columns=list(Product._fields), dtype=str), unreadable


def parse_product(line: bytes) -> Product | None:
    """A line of the 2014 edition (a Python literal) or of the 2018 one (JSON). Any field but the ASIN may be absent."""
    try:
        record = json.loads(line) if line.startswith(b'{"') else ast.literal_eval(line.decode())
        paths = record.get("categories") or [record.get("category") or []]
        url = record.get("imUrl") or next(iter(record.get("imageURLHighRes") or record.get("image") or []), "")
        title = html.unescape(record.get("title") or "")
        return Product(*map(_text, (record["asin"], title, category_text(paths), url)))
    except ValueError, SyntaxError, TypeError, AttributeError, KeyError, RecursionError, MemoryError:
        return None


def _text(value: Any) -> str:
    # An escape can spell half a surrogate pair, which no file can store.
    return value.encode(errors="replace").decode().strip()


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as packed, gzip.open(packed) as file, progress_bar(f"Reading {path.name}") as show:
            size = path.stat().st_size
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b"")):
                if number % 1000 == 0:
                    show(packed.tell(), size)
                yield line
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path} is damaged ({error}). Delete it, and it will be downloaded again.") from error


def _is_whole(path: Path) -> bool:
    """These files have no published digest, but gzip ends with a checksum."""
    try:
        with gzip.open(path) as file:
            return sum(map(len, iter(lambda: file.read(1 << 20), b""))) > 0
    except gzip.BadGzipFile, EOFError, zlib.error:
        return False
