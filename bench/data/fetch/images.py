"""Many images by address: concurrent, and resumable after any interruption."""

import io
import random
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from enum import StrEnum
from pathlib import Path

from bench.data.fetch.transfer import Downloader, Gone, TooLarge, Unreachable
from bench.data.parallel import in_parallel
from bench.data.pictures import MAX_IMAGE_BYTES, picture_name, store_picture
from cirp.images import BadImage, open_image

WORKERS = 16
GIVE_UP_AFTER = 100
"""This many unreachable addresses in a row mean that the network is down, or the host has shut us out.

The rest then count as unreachable without being tried.
"""
JOURNAL = ".failed"

_PLACEHOLDER_NAME = re.compile(r"(?i)/(no[-_]?(img|image)|placeholder|transparent-pixel)[^/]*$")
_PLACEHOLDER_SIDE = 8


class Outcome(StrEnum):
    STORED = "stored"
    DEAD = "dead link"
    PLACEHOLDER = "placeholder"
    BROKEN = "broken image"
    TOO_LARGE = "too large"
    UNREACHABLE = "unreachable"


def image_file(url: str) -> str:
    """Where the image at this address is stored, relative to the folder of images."""
    return picture_name(url.encode())


def fetch_images(
    urls: Iterable[str], folder: Path, downloader: Downloader, *, workers: int = WORKERS, retry_failed: bool = False
) -> dict[str, Outcome]:
    """Store each address's image under `folder`. What an earlier call stored, or found hopeless, is not asked again."""
    folder.mkdir(parents=True, exist_ok=True)
    failed = {} if retry_failed else _read_journal(folder / JOURNAL)
    earlier = {
        url: Outcome.STORED if (folder / image_file(url)).is_file() else failed.get(image_file(url)) for url in urls
    }
    outcomes = {url: outcome for url, outcome in earlier.items() if outcome}
    # Shuffled, the addresses of one dead host do not come in a row, nor first on every later call.
    pending = [url for url in earlier if url not in outcomes]
    random.shuffle(pending)
    results = in_parallel(lambda url: _fetch_image(url, folder, downloader), pending, "Downloading images", workers)
    in_a_row = 0
    with closing(results), (folder / JOURNAL).open("a", encoding="ascii", buffering=1) as journal:
        for url, outcome in results:
            outcomes[url] = outcome
            if outcome not in {Outcome.STORED, Outcome.UNREACHABLE}:
                journal.write(f"{image_file(url)} {outcome}\n")
            in_a_row = in_a_row + 1 if outcome is Outcome.UNREACHABLE else 0
            if in_a_row >= GIVE_UP_AFTER:
                break
    return {url: outcomes.get(url, Outcome.UNREACHABLE) for url in earlier}


def summarise(outcomes: Iterable[Outcome]) -> str:
    counts = Counter(outcomes)
    return ", ".join(f"{kind}: {counts[kind]:,}" for kind in Outcome if counts[kind] or kind is Outcome.STORED)


def _fetch_image(url: str, folder: Path, downloader: Downloader) -> Outcome:
    if _PLACEHOLDER_NAME.search(url):
        return Outcome.PLACEHOLDER
    try:
        image = open_image(io.BytesIO(downloader.read(url, MAX_IMAGE_BYTES)))
    except Gone:
        return Outcome.DEAD
    except TooLarge:
        return Outcome.TOO_LARGE
    except Unreachable:
        return Outcome.UNREACHABLE
    except BadImage:
        return Outcome.BROKEN
    # Amazon answers for a removed image with a one-pixel GIF.
    if max(image.size) <= _PLACEHOLDER_SIDE:
        return Outcome.PLACEHOLDER
    store_picture(image, folder / image_file(url))
    return Outcome.STORED


def _read_journal(path: Path) -> dict[str, Outcome]:
    lines = path.read_text(encoding="latin-1").splitlines() if path.exists() else []
    entries = (line.partition(" ") for line in lines)
    # A crash may have cut a line short.
    return {name: Outcome(outcome) for name, _, outcome in entries if outcome in tuple(Outcome)}
