"""Work on many images at once, with a progress bar and a bounded queue."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from bench.data.progress import progress_bar


def in_parallel[Result](
    work: Callable[[str], Result], keys: Sequence[str], description: str, workers: int | None = None
) -> Generator[tuple[str, Result]]:
    """Yield each key with its result, as they finish. Closing the generator abandons the keys not yet started."""
    if not keys:
        return
    waiting, done = iter(keys), 0
    running: dict[Future[Result], str] = {}
    pool = ThreadPoolExecutor(workers)
    try:
        with progress_bar(description) as show:
            while done < len(keys):
                # A future for each of half a million keys would take a gigabyte.
                running.update({pool.submit(work, key): key for key in islice(waiting, 256 - len(running))})
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    done += 1
                    show(done, len(keys))
                    yield running.pop(future), future.result()
    finally:
        pool.shutdown(cancel_futures=True)
