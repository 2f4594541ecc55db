"""HTTP downloads with bounded retries, time and size."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic, sleep

import httpx
from filelock import FileLock

from bench.data.progress import progress_bar
from bench.errors import DataError


@dataclass(frozen=True)
class Patience:
    attempts: int = 4
    stall_seconds: float = 20
    """How long a server may stay silent."""
    image_seconds: float = 60
    """How long one attempt at an image may take, however steadily it trickles in."""
    first_wait_seconds: float = 1
    """The wait before the second attempt. It doubles each time, unless the server asks for longer."""
    longest_wait_seconds: float = 60


class TransferError(Exception):
    """A download failed. The message says how, and names no address."""


class Gone(TransferError):
    """The address is wrong, or the server refuses it for good."""


class TooLarge(TransferError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"it is larger than the limit of {limit:,} bytes")


class Unreachable(TransferError):
    """A later attempt may succeed."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


class Downloader:
    """One pool of connections, which threads may share."""

    def __init__(self, patience: Patience | None = None) -> None:
        self.patience = patience or Patience()
        self._client = httpx.Client(
            follow_redirects=True,
            timeout=self.patience.stall_seconds,
            # Byte ranges and size limits both count the bytes as stored.
            headers={"Accept-Encoding": "identity", "User-Agent": "bundle-bench"},
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
        )

    def __enter__(self) -> Downloader:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def read(self, url: str, limit: int) -> bytes:
        """A small file's content."""

        def attempt() -> bytes:
            content, deadline = bytearray(), monotonic() + self.patience.image_seconds
            with self._get(url, limit) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > limit:
                        raise TooLarge(limit)
                    if monotonic() > deadline:
                        raise Unreachable("the server is too slow")
            return bytes(content)

        return self._retry(attempt)

    def save(self, url: str, target: Path, limit: int, verify: Callable[[Path], bool]) -> None:
        """Download a large file, going on from where any earlier attempt stopped. `target` appears once verified."""
        partial = target.with_name(f".{target.name}.part")

        def size() -> int:
            return partial.stat().st_size if partial.exists() else 0

        def attempt() -> None:
            start = size()
            with self._get(url, limit, start) as response:
                # 416 means that nothing lies beyond what is already here.
                if response.status_code != httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                    _append(response, partial, start if response.status_code == 206 else 0, limit, show)
            if not partial.exists() or not verify(partial):
                partial.unlink(missing_ok=True)
                raise Unreachable("what the server sent is not the expected file")

        with progress_bar(f"Downloading {target.name}") as show:
            self._retry(attempt, size)
        partial.replace(target)

    def _retry[Result](self, attempt: Callable[[], Result], progress: Callable[[], int] = lambda: 0) -> Result:
        """An attempt that gets a megabyte further than any before it does not count as a failure."""
        failures, furthest = 0, progress()
        while True:
            try:
                return attempt()
            except Unreachable as error:
                failures += progress() < furthest + (1 << 20)
                furthest = max(furthest, progress())
                if failures >= self.patience.attempts:
                    raise
                backoff = self.patience.first_wait_seconds * 2 ** (failures - 1) * random.uniform(1, 1.5)
                sleep(min(max(backoff, error.wait), self.patience.longest_wait_seconds))

    @contextmanager
    def _get(self, url: str, limit: int, start: int = 0) -> Iterator[httpx.Response]:
        try:
            with self._client.stream("GET", url, headers={"Range": f"bytes={start}-"} if start else {}) as response:
                status = response.status_code
                if status in {408, 425, 429} or status >= 500:
                    raise Unreachable(f"the server answers {status}", _number(response, "Retry-After"))
                if not response.is_success and not (start and status == 416):
                    raise Gone(f"the server answers {status}")
                if _number(response, "Content-Length") > limit:
                    raise TooLarge(limit)
                yield response
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects, UnicodeError) as error:
            raise Gone(f"the address leads nowhere: {error}") from error
        except httpx.HTTPError as error:
            raise Unreachable(str(error) or type(error).__name__) from error


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Hold a folder against other processes that would fetch into it, and explain a full or read-only disk."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".fetch.lock"):
            yield
    except OSError as error:
        raise DataError(f"Cannot write to {folder}: {error}. Free some space, or choose another folder.") from error


def _append(
    response: httpx.Response, partial: Path, done: int, limit: int, show: Callable[[int, int | None], None]
) -> None:
    length = _number(response, "Content-Length")
    total = done + length if length else None
    with partial.open("ab" if done else "wb") as file:
        for chunk in response.iter_raw():
            done += len(chunk)
            if done > limit:
                partial.unlink()
                raise TooLarge(limit)
            file.write(chunk)
            show(done, total)


def _number(response: httpx.Response, header: str) -> int:
    value = response.headers.get(header, "")
    return int(value) if value.isdecimal() else 0
