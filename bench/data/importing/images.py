"""Copies a catalogue's images into the dataset, whether they are files or web addresses."""

import io
import shutil
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.data.catalogue import URL, existing_images
from bench.data.fetch.images import JOURNAL, Outcome, fetch_images, image_file, summarise
from bench.data.fetch.transfer import Downloader, Patience
from bench.data.layout import IMAGES
from bench.data.parallel import in_parallel
from bench.data.pictures import MAX_IMAGE_BYTES, picture_name, store_picture
from bench.data.wording import count, examples
from bench.errors import DataError
from cirp.images import BadImage, open_image

_FURTHER_IMAGES = r"(?is)[,;|>\s]+https?://.*|(\.(?:jpe?g|png|gif|webp|tiff?|bmp|avif))\s*[,;|>!].*"


def anchored(table: pd.DataFrame, files: Sequence[Path]) -> pd.DataFrame:
    """Take the first of several images, and make its path independent of the file that lists it, since two may."""
    if "image" not in table:
        return table
    images = table["image"].str.replace(r"""^\[\s*['"]([^'"]*).*|^\[\]$""", r"\1", regex=True)
    images = images.str.replace(_FURTHER_IMAGES, r"\1", regex=True)
    names = images.str.replace("\\", "/")
    relative = (names != "") & ~names.str.match(f"{URL}|/|[A-Za-z]:/")
    folder, *others = {file.parent.resolve() for file in files}
    if others and relative.any():
        raise DataError(
            f"{' and '.join(map(str, files))} lie in different folders, and give their images' paths from there. "
            "Put them in one folder, make the paths absolute, or pass --image ''."
        )
    return table.assign(image=images.mask(relative, f"{folder}/" + names))


def download_images(items: pd.DataFrame, staging: Path, patience: Patience | None, report: list[str]) -> pd.Series:
    """The stored name of each image given by address. `staging` outlives a failed import, so the next one resumes."""
    urls = items["image"][items["image"].str.match(URL)]
    if urls.empty:
        return urls
    with Downloader(patience) as downloader:
        outcomes = urls.map(fetch_images(urls, staging, downloader))
    summary = f"Images by address: {summarise(outcomes)}."
    if (outcomes == Outcome.UNREACHABLE).mean() > 0.5:
        raise DataError(
            f"{summary} Check the connection, and run the command again to go on from where it stopped, "
            "or pass --image '' to import without images."
        )
    failed = outcomes != Outcome.STORED
    report.append(
        f"{summary} Without one: {examples(items['item_id'][urls.index[failed]])}." if failed.any() else summary
    )
    return urls[~failed].map(image_file).astype(str)


def place_images(
    items: pd.DataFrame, downloaded: pd.Series, staging: Path, folder: Path, report: list[str]
) -> pd.Series:
    """Fill the folder's `images/`, and return the `image` column."""
    if len(downloaded):
        shutil.copytree(staging, folder / IMAGES, ignore=shutil.ignore_patterns(JOURNAL, ".partial-*"))
    files = existing_images(items[~items["image"].str.match(URL)], folder, report)
    files = files[files != ""]
    copies = dict(
        in_parallel(lambda path: _copy(Path(path), folder / IMAGES), files.unique().tolist(), "Copying images")
    )
    copied = files.map(copies).astype(str)
    if len(bad := copied.index[copied == ""]):
        ids = examples(items["item_id"][bad])
        report.append(f"The image file is damaged or too large for {count(len(bad), 'item')}: {ids}.")
    return (f"{IMAGES}/" + pd.concat([downloaded, copied.drop(bad)])).reindex(items.index, fill_value="")


def _copy(path: Path, folder: Path) -> str:
    try:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            return ""
        content = path.read_bytes()
        image = open_image(io.BytesIO(content))
    except BadImage, OSError:
        return ""
    store_picture(image, folder / picture_name(content))
    return picture_name(content)
