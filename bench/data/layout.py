"""The names of a dataset folder's files."""

from pathlib import Path

MANIFEST = "dataset.toml"
IMAGES = "images"
TABLES = ("items", "bundles", "interactions", "later_interactions")
SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")


def table_files(folder: Path, table: str) -> list[Path]:
    """The files that could hold one of a dataset folder's tables. There should be one."""
    names = {table + suffix for suffix in SUFFIXES}
    return sorted(path for path in folder.glob("*") if path.name.lower() in names)
