"""A table's results as ranked rows, with their uncertainty."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.evaluate.uncertainty import LEVEL, holm, intervals, paired_p_values
from bench.report.quoted import quoted
from bench.runs.records import EXTERNAL, Result
from bench.runs.store import Table
from methods.corpus import Array
from methods.method import Family

HEADLINE = "recall@20"
FAMILIES = [*Family, EXTERNAL]


def label_of(result: Result) -> str:
    """The method's name, with what sets this variant apart from the profile's settings."""
    if result.tuning:
        return f"{result.method} (tuned in {result.tuning.trials} trials on {result.tuning.dataset})"
    changes = [f"{key.removeprefix(f'{result.method}.')}={value}" for key, value in sorted(result.changes.items())]
    return f"{result.method} ({', '.join(changes)})" if changes else result.method


@dataclass
class Row:
    """One variant of one method, over all its seeds."""

    results: list[Result]
    ks: tuple[int, ...]

    @property
    def latest(self) -> Result:
        return self.results[-1]

    @cached_property
    def label(self) -> str:
        return label_of(self.latest)

    @cached_property
    def scored(self) -> list[Result]:
        return sorted((result for result in self.results if result.outcome.status == "ok"), key=lambda r: r.seed)

    @cached_property
    def per_query(self) -> dict[str, Array]:
        """Each metric for each query, averaged over the seeds."""
        by_seed = [result.outcome.ranks.per_query(self.ks) for result in self.scored]
        return {metric: np.mean([values[metric] for values in by_seed], axis=0) for metric in by_seed[0]}

    @cached_property
    def means(self) -> dict[str, float]:
        return {metric: float(values.mean()) for metric, values in self.per_query.items()}

    @property
    def spread(self) -> float | None:
        """The headline metric's standard deviation over seeds."""
        means = [result.outcome.ranks.means()[HEADLINE] for result in self.scored]
        return float(np.std(means, ddof=1)) if len(means) > 1 else None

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
        variants: dict[tuple[str, str], dict[int, Result]] = defaultdict(dict)
        for result in table.results:
            variants[result.method, result.variant][result.seed] = result
        self.rows = sorted((self._row(list(seeds.values())) for seeds in variants.values()), key=lambda row: row.order)
        self.scored = [row for row in self.rows if row.scored]

    def _row(self, results: list[Result]) -> Row:
        """Seeds are averaged only if the same code and settings made them."""
        results.sort(key=lambda result: result.asked_at)
        return Row([result for result in results if result.key == results[-1].key], self.ks)

    @cached_property
    def leader(self) -> Row:
        return max(self.scored, key=lambda row: row.means[HEADLINE])

    def place(self, row: Row, metric: str) -> int:
        """0 for the best value as printed, 1 for the runner-up, and so on."""
        values = sorted({round(other.means[metric], 4) for other in self.scored}, reverse=True)
        return values.index(round(row.means[metric], 4))

    def interval(self, row: Row) -> Array:
        return self._intervals[id(row)]

    def p_value(self, row: Row) -> float | None:
        """Holm-adjusted, for the difference from the leader. None for the leader."""
        return self._p_values.get(id(row))

    def ties_leader(self, row: Row) -> bool:
        return (self.p_value(row) or 0) >= LEVEL

    @cached_property
    def _intervals(self) -> dict[int, Array]:
        values = np.array([row.per_query[HEADLINE] for row in self.scored])
        return dict(zip(map(id, self.scored), intervals(values, self.board.clusters), strict=True))

    @cached_property
    def _p_values(self) -> dict[int, float]:
        others = [row for row in self.scored if row is not self.leader]
        if not others:
            return {}
        values = np.array([row.per_query[HEADLINE] for row in others])
        adjusted = holm(paired_p_values(self.leader.per_query[HEADLINE], values, self.board.clusters))
        return dict(zip(map(id, others), adjusted.tolist(), strict=True))
