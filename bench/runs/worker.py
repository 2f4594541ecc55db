"""The worker process. It reads tasks on standard input and answers on standard output."""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO

REPORT_SECONDS = 0.1


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever a method prints or reads must not touch the pipes.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path[:] = pickle.load(inbox)

    from bench.runs.environment import calm_torch
    from bench.runs.task import execute

    calm_torch()
    tasks: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(inbox, tasks), daemon=True).start()
    sending, last_report = threading.Lock(), 0.0

    def send(message: Any) -> None:
        with sending:
            outbox.write(pickle.dumps(message))
            outbox.flush()

    def report(description: str, done: int, total: int) -> None:
        nonlocal last_report
        if done in (0, total) or time.monotonic() - last_report > REPORT_SECONDS:
            last_report = time.monotonic()
            send((description, done, total))

    while True:
        send(execute(tasks.get(), report))
        gc.collect()


def _listen(inbox: BinaryIO, tasks: "queue.Queue[Any]") -> None:
    """Ends the worker and all that it started as soon as the parent is gone, even if that was killed."""
    import psutil

    try:
        while True:
            tasks.put(pickle.load(inbox))
    finally:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        os._exit(0)


if __name__ == "__main__":
    main()
