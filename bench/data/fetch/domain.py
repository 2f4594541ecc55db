"""A BundleRec domain's own files, from the pinned commit."""

import os
from pathlib import Path

from bench.data import published
from bench.data.fetch.transfer import Downloader, Patience, TransferError, writing_to
from bench.data.published import bundlerec_folder
from bench.errors import DataError

MAX_TABLE_BYTES = 512 << 20


def fetch_domain(
    domain: str, data_dir: Path, *, replace: bool = False, base_url: str | None = None, patience: Patience | None = None
) -> list[str]:
    """Download and verify the files that are missing, and return a report.

    A file that differs from the published one stays, unless `replace`; then it is kept beside the new one.
    """
    folder, expected = bundlerec_folder(domain, data_dir), published.BLOB_IDS[domain]
    base = f"{(base_url or os.environ.get('BENCH_BUNDLEREC_URL') or published.BUNDLEREC_URL).rstrip('/')}/{domain}"

    def wanted() -> list[str]:
        return [name for name in expected if not (folder / name).is_file() or (replace and differs(name))]

    def differs(name: str) -> bool:
        return published.git_blob_id(folder / name) != expected[name]

    report = []
    if wanted():
        with writing_to(folder), Downloader(patience) as downloader:
            for name in wanted():
                try:
                    report.append(_fetch_file(downloader, f"{base}/{name}", folder / name, expected[name]))
                except TransferError as error:
                    raise DataError(
                        f"Cannot download {base}/{name}: {error}. Try again, or get these files from {base}/ by other "
                        f"means and put them in {folder}: {', '.join(wanted())}. "
                        "If you have BundleRec already, --data-dir names the folder that holds bundlerec/."
                    ) from error
    others = [f"{name} is not the published file; --replace downloads that one." for name in expected if differs(name)]
    return report + (others or [f"All {len(expected)} BundleRec files are the published ones."])


def _fetch_file(downloader: Downloader, url: str, target: Path, blob_id: str) -> str:
    fresh = target.with_name(f"{target.name}.new") if target.exists() else target
    downloader.save(url, fresh, MAX_TABLE_BYTES, lambda path: published.git_blob_id(path) == blob_id)
    if fresh == target:
        return f"Downloaded {target.name}."
    old = target.replace(target.with_name(f"{target.name}.{published.git_blob_id(target)[:8]}.old"))
    fresh.replace(target)
    return f"Replaced {target.name}; the earlier file is now {old.name}."
