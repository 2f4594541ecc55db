"""Which method to use, how much better it is than best-sellers, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from bench.evaluate.uncertainty import LEVEL, holm, intervals, paired_p_values
from bench.report.standings import FLOOR, Row, Standings, tells_methods_apart
from bench.results.records import EXTERNAL
from methods.errors import UserError

CUT_OFFS = (20, 10, 5, 3, 1)


@dataclass(frozen=True)
class Line:
    """A row of the leaderboard. `found` is the share of tests whose hidden product was suggested."""

    row: Row
    found: float
    low: float
    high: float
    found_first: float
    close_to_best: bool


@dataclass(frozen=True)
class Gain:
    """The best method's share less that of best-sellers, with its 95% interval."""

    best_sellers: Line
    low: float
    high: float
    is_clear: bool


@dataclass(frozen=True)
class Verdict:
    k: int
    """How many suggestions count: 20, or fewer where 20 would hold every product."""
    lines: list[Line]
    """Best first. Vectors made elsewhere are left out, since they cannot be served."""
    gain: Gain | None

    @classmethod
    def of(cls, standings: Standings) -> Verdict:
        board = standings.board
        k = next((k for k in CUT_OFFS if tells_methods_apart(board, f"recall@{k}")), 1)
        metric = f"recall@{k}"
        rows = [row for row in standings.scored if row.latest.family != EXTERNAL]
        if not rows:
            raise UserError(f"No method has a score on '{board.dataset}'. Make some with `bench run`.")
        rows.sort(key=lambda row: (-row.mean(metric), row.seconds))
        values = np.array([row.values(metric) for row in rows])
        close = np.append(True, holm(paired_p_values(values[0], values[1:], board.clusters)) >= LEVEL)
        lines = [
            Line(row, row.mean(metric), low, high, row.mean("recall@1"), bool(is_close))
            for row, (low, high), is_close in zip(rows, intervals(values, board.clusters), close, strict=True)
        ]
        floor = next((line for line in lines if line.row.label == FLOOR), None)
        if floor is None:
            return cls(k, lines, None)
        ((low, high),) = intervals((values[0] - floor.row.values(metric))[None], board.clusters)
        return cls(k, lines, Gain(floor, low, high, low > 0 and not floor.close_to_best))

    @property
    def best(self) -> Line:
        return self.lines[0]

    @property
    def rivals(self) -> list[Line]:
        """Those that the test cannot tell from the best, the quickest first."""
        return sorted((line for line in self.lines[1:] if line.close_to_best), key=lambda line: line.row.seconds)
