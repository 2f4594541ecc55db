"""`bench data fetch` as a function."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.data.fetch.amazon import fetch_content
from bench.data.fetch.domain import fetch_domain
from bench.data.fetch.images import WORKERS
from bench.data.options import ImageScope
from bench.data.published import BUNDLEREC
from bench.errors import DataError
from methods.errors import unknown


def fetch_datasets(
    names: Sequence[str],
    data_dir: Path,
    *,
    images: ImageScope | None = None,
    replace: bool = False,
    retry_failed: bool = False,
    workers: int = WORKERS,
) -> list[str]:
    """Fetch these BundleRec domains (or `all`), and return a report. One that fails does not stop the others."""
    for name in names:
        if name not in (*BUNDLEREC, "all"):
            raise unknown("BundleRec domain", name, BUNDLEREC)

    def fetch(domain: str) -> Iterator[str]:
        yield from fetch_domain(domain, data_dir, replace=replace)
        if images is not None:
            yield from fetch_content(domain, data_dir, images, workers=workers, retry_failed=retry_failed)

    report, failed = [], False
    for domain in BUNDLEREC if "all" in names else dict.fromkeys(names):
        try:
            for line in fetch(domain):
                report.append(f"{domain}: {line}")
        except DataError as error:
            report.append(f"{domain}: {error}")
            failed = True
    if failed:
        raise DataError("\n".join(report))
    return report
