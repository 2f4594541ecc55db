"""A table's results as ranked rows, with their uncertainty."""

import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from bench.evaluate.uncertainty import LEVEL, holm, intervals, paired_p_values
from bench.report.quoted import quoted
from bench.results.records import EXTERNAL, Board, Result
from bench.results.store import Table
from methods.corpus import Array
from methods.method import Family

HEADLINE = "recall@20"
FAMILIES = [*Family, EXTERNAL]
FLOOR: str = tomllib.loads(Path(__file__).with_name("rows.toml").read_text("utf-8"))["floor"]


def tells_methods_apart(board: Board, metric: str) -> bool:
    """Recall@k is 1 for any method where no query has more than k candidates besides its seeds."""
    name, _, k = metric.partition("@")
    seeds = 0 if board.conditions.setting == "cold" else int(board.bundle_sizes.min(initial=2**31)) - 1
    return name != "recall" or board.candidates - seeds > int(k)


def few_candidates_warning(board: Board) -> str:
    if tells_methods_apart(board, HEADLINE):
        return ""
    wider = {
        ("warm", "bundles"): " --candidates catalogue ranks all items, and not only those of the bundles.",
        ("warm", "catalogue"): " These are all the items that there are (--candidates catalogue).",
    }.get((board.conditions.setting, board.conditions.candidates), "")
    return (
        f"{board.dataset} {board.conditions.setting}: with only {board.candidates} candidates, R@20 is 1 for every "
        f"method, so no leader is named. Go by N@20 or by a smaller cut-off such as --k 3.{wider}"
    )


def label_of(result: Result) -> str:
    """The method's name, with what sets this variant apart from the profile's settings."""
    changes = [f"{key.removeprefix(f'{result.method}.')}={value}" for key, value in sorted(result.changes.items())]
    if result.tuning:
        changes.append(f"tuned in {result.tuning.trials} trials on {result.tuning.dataset}")
    return f"{result.method} ({', '.join(changes)})" if changes else result.method


@dataclass(eq=False)
class Row:
    """One variant of one method, over all its seeds."""

    results: list[Result]
    _metrics: dict[str, Array] = field(default_factory=dict)

    @property
    def latest(self) -> Result:
        return self.results[-1]

    @cached_property
    def label(self) -> str:
        return label_of(self.latest)

    @cached_property
    def scored(self) -> list[Result]:
        return sorted((result for result in self.results if result.outcome.status == "ok"), key=lambda r: r.seed)

    def values(self, metric: str) -> Array:
        """The metric for each query, averaged over the seeds."""
        return self._by_seed(metric).mean(axis=0)

    def mean(self, metric: str) -> float:
        return float(self._by_seed(metric).mean())

    def spread(self, metric: str) -> float | None:
        """The standard deviation over seeds."""
        return float(self._by_seed(metric).mean(axis=1).std(ddof=1)) if len(self.scored) > 1 else None

    def _by_seed(self, metric: str) -> Array:
        if metric not in self._metrics:
            name, _, k = metric.partition("@")
            self._metrics[metric] = np.array([getattr(result.outcome.ranks, name)(int(k)) for result in self.scored])
        return self._metrics[metric]

    @property
    def seconds(self) -> float:
        return float(np.mean([result.outcome.seconds for result in self.scored]))

    @property
    def order(self) -> tuple[int, int, str]:
        """By family, then as in the paper's table, then by name."""
        in_paper, method = list(quoted()["main"].rows), self.latest.method
        place = in_paper.index(method) if method in in_paper else len(in_paper)
        return FAMILIES.index(self.latest.family), place, self.label


class Standings:
    def __init__(self, table: Table) -> None:
        self.board = table.board
        self.ks = tuple(sorted({k for result in table.results for k in result.ks}))
        self.metrics = [f"{name}@{k}" for k in self.ks for name in ("recall", "ndcg")]
        variants: dict[tuple[str, str], list[Result]] = defaultdict(list)
        for result in table.latest():
            variants[result.method, result.variant].append(result)
        self.rows = sorted(map(Row, variants.values()), key=lambda row: row.order)
        self.scored = [row for row in self.rows if row.scored]
        self.has_leader = tells_methods_apart(self.board, HEADLINE)

    @cached_property
    def leader(self) -> Row:
        return max(self.scored, key=lambda row: row.mean(HEADLINE))

    def place(self, row: Row, metric: str) -> int | None:
        """0 for the best value as printed, and 1 for the runner-up."""
        values = sorted({round(other.mean(metric), 4) for other in self.scored}, reverse=True)
        place = values.index(round(row.mean(metric), 4))
        return place if place < 2 and tells_methods_apart(self.board, metric) else None

    def at_floor(self, row: Row) -> bool:
        """Whether a paired test fails to find the row above the floor's, where the table has that."""
        floor = next((other for other in self.scored if other.label == FLOOR), row)
        if floor is row:
            return False
        (p_value,) = paired_p_values(row.values(HEADLINE), floor.values(HEADLINE)[None], self.board.clusters)
        return bool(p_value >= LEVEL or row.mean(HEADLINE) < floor.mean(HEADLINE))

    def interval(self, row: Row) -> Array:
        return self._intervals[id(row)]

    def p_value(self, row: Row) -> float | None:
        """Holm-adjusted, for the difference from the leader. None for the leader."""
        return self._p_values.get(id(row))

    def ties_leader(self, row: Row) -> bool:
        return (self.p_value(row) or 0) >= LEVEL

    @cached_property
    def _intervals(self) -> dict[int, Array]:
        values = np.array([row.values(HEADLINE) for row in self.scored])
        return dict(zip(map(id, self.scored), intervals(values, self.board.clusters), strict=True))

    @cached_property
    def _p_values(self) -> dict[int, float]:
        others = [row for row in self.scored if row is not self.leader]
        if not others:
            return {}
        values = np.array([row.values(HEADLINE) for row in others])
        adjusted = holm(paired_p_values(self.leader.values(HEADLINE), values, self.board.clusters))
        return dict(zip(map(id, others), adjusted.tolist(), strict=True))
