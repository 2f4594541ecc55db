"""BundleRec as published: where its files are, and their git blob ids at the pinned commit."""

import hashlib
from pathlib import Path

BUNDLEREC = ("clothing", "electronic", "food")
CREDIT = "BundleRec (Sun et al., 2022), with bundles labelled by its crowd workers, on Amazon data (McAuley et al.)."
BUNDLEREC_URL = (
    "https://raw.githubusercontent.com/BundleRec/bundle_recommendation/087da2e2b4d8738ef23f3f6f2005505e8685edde/dataset"
)

CATALOGUE = "item_idx_mapping.csv"
TITLES = "item_titles.csv"
CATEGORIES = "item_categories.csv"
BUNDLES = "bundle_item.csv"
BUNDLE_USERS = "user_bundle.csv"
LOG = "user_item_pretrain.csv"
# user_item.csv and session_item.csv hold the test bundles' own purchases, so they are neither fetched nor read.
FILES = (CATALOGUE, TITLES, CATEGORIES, BUNDLES, BUNDLE_USERS, LOG)

FETCHED_ITEMS = "amazon/items.csv"
"""What `bench data fetch --images` adds to a domain's folder, beside the images themselves."""

BLOB_IDS = {
    "clothing": {
        CATALOGUE: "23f9e683291aa712b08218f8e1949c208a2214c1",
        TITLES: "7b84197c0e05db52c379c689da2624ca974dcdde",
        CATEGORIES: "54c6ab172190323b51026b98d790687ff0bb98ac",
        BUNDLES: "0e6a4f85bb48ac9a0955a661212f2879a9bccd76",
        BUNDLE_USERS: "bc3d44b6b1eeb62991ea78623046dddeb3e25512",
        LOG: "382c47cd263d66564a8ab36249ea25e1e37ef4e7",
    },
    "electronic": {
        CATALOGUE: "76d261d0079d30618f0fbecb7f813f1efb7b9558",
        TITLES: "29f336b82e61c9480a4c82646dd4272b6ebbc331",
        CATEGORIES: "cab4e213cbf6426f9df3915222f5518014c8d8b1",
        BUNDLES: "4b2d1235ef7ab4736c812d5a77f53c40b66ef4b9",
        BUNDLE_USERS: "1c98eaca2e1bc6f25af31aeabd8d21f0ea3f2ee2",
        LOG: "67602f2b9953f00d0411ebc58cc4572187914d3a",
    },
    "food": {
        CATALOGUE: "c10b2d78020bbe6b1e6eba29887ecbc74dabf4ef",
        TITLES: "c2cb90dd95ec6fb93091b0132829a604046cdc8c",
        CATEGORIES: "6749f299781670fec72fdb938d0f9c59932ea5da",
        BUNDLES: "a90e1ba2f76a37d2ff6a772f295756b9265ddfec",
        BUNDLE_USERS: "049699da81c71896b694e3be08bc8a5b542055f5",
        LOG: "e97bf27e29e05c7c330a8e577adb033b1c9fc484",
    },
}


def bundlerec_folder(domain: str, data_dir: Path) -> Path:
    return (data_dir / "bundlerec" / domain).resolve()


def git_blob_id(path: Path) -> str:
    prefix = f"blob {path.stat().st_size}\0".encode()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(prefix, usedforsecurity=False)).hexdigest()


def is_published(path: Path) -> bool:
    """Whether this file is, byte for byte, the published file of its name in any domain."""
    return git_blob_id(path) in {files[path.name] for files in BLOB_IDS.values()}
