"""Keeps a row's cost the same whether or not its parts came from the cache."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

Bill: TypeAlias = dict[str, float]
"""Seconds by piece of work. A cache entry stores its bill, which lists the entries that it drew on as well."""


@dataclass
class Ledger:
    _charged: Bill = field(default_factory=dict)
    _billed_seconds: float = 0.0

    @contextmanager
    def measure(self, work: str) -> Iterator[Bill]:
        """When the block ends, the yielded bill holds its own seconds under `work`, and all that it was charged."""
        outer, self._charged = self._charged, {}
        began, billed = time.perf_counter(), self._billed_seconds
        try:
            yield self._charged
        finally:
            elapsed = time.perf_counter() - began
            self._charged[work] = elapsed - (self._billed_seconds - billed)
            self._charged, self._billed_seconds = outer, billed + elapsed

    def charge(self, bill: Bill) -> None:
        """Work that is used twice is paid once, at its largest use."""
        for work, seconds in bill.items():
            self._charged[work] = max(seconds, self._charged.get(work, 0))
