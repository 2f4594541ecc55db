"""Methods by datasets, as Markdown and as LaTeX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bench.report.markup import latex_text, metric_label, table, text
from bench.report.standings import HEADLINE, Row, Standings
from bench.results.records import Board


@dataclass(frozen=True)
class Score:
    """A printed value and its marks."""

    value: float
    spread: float | None
    place: int | None
    ties_leader: bool
    at_floor: bool

    @classmethod
    def of(cls, standings: Standings, row: Row, metric: str, with_spread: bool = False) -> Score:
        tested = metric == HEADLINE and standings.has_leader
        return cls(
            row.mean(metric),
            row.spread(metric) if with_spread else None,
            standings.place(row, metric),
            tested and standings.ties_leader(row),
            tested and standings.at_floor(row),
        )

    def markdown(self) -> str:
        number = {0: "**{:.4f}**", 1: "_{:.4f}_", None: "{:.4f}"}[self.place].format(self.value)
        spread = "" if self.spread is None else f" ± {self.spread:.4f}"
        return number + "†" * self.ties_leader + "↓" * self.at_floor + spread

    def latex(self) -> str:
        number = {0: r"\textbf{{{:.4f}}}", 1: r"\underline{{{:.4f}}}", None: "{:.4f}"}[self.place].format(self.value)
        spread = "" if self.spread is None else rf"{{\tiny$\pm${self.spread:.4f}}}"
        return number + r"$^\dagger$" * self.ties_leader + r"$^\downarrow$" * self.at_floor + spread


@dataclass(frozen=True)
class Line:
    family: str
    label: str
    scores: list[Score | None]
    mean_rank: float | None


class Grid:
    """A column for each table and metric. With several tables, the lines go by their mean rank."""

    def __init__(
        self,
        tables: Sequence[Standings],
        metrics: Sequence[str] = (HEADLINE,),
        with_spread: bool = False,
    ) -> None:
        self.tables, self.metrics = tables, metrics
        by_label = [{row.label: row for row in each.scored} for each in tables]
        rows = sorted({row.order: row for each in tables for row in each.scored}.values(), key=lambda row: row.order)
        ranks = _mean_ranks([row.label for row in rows], by_label, metrics[0]) if len(tables) > 1 else {}
        self.ranked = bool(ranks)
        self.lines = [
            Line(
                row.latest.family,
                row.label,
                [
                    Score.of(each, found[row.label], metric, with_spread) if row.label in found else None
                    for each, found in zip(tables, by_label, strict=True)
                    for metric in metrics
                ],
                ranks.get(row.label),
            )
            for row in sorted(rows, key=lambda row: ranks.get(row.label, np.inf))
        ]

    def markdown(self) -> str:
        headers = [
            text(column_title(each.board)) + f" {metric_label(metric)}" * (len(self.metrics) > 1)
            for each in self.tables
            for metric in self.metrics
        ]
        rows = [[text(line.label), line.family, *self._cells(line, Score.markdown, "-")] for line in self.lines]
        return table(["Method", "Family", *headers, *["Mean rank"] * self.ranked], rows)

    def latex(self) -> str:
        titles = [rf"\multicolumn{{{len(self.metrics)}}}{{c}}{{{_stacked(each.board)}}}" for each in self.tables]
        metrics = [metric_label(metric) for _ in self.tables for metric in self.metrics]
        heads = [["", *titles, *["Mean"] * self.ranked], ["Method", *metrics, *["rank"] * self.ranked]]
        rows = [[latex_text(line.label), *self._cells(line, Score.latex, "--")] for line in self.lines]
        head, body = ([" & ".join(cells) + r" \\" for cells in part] for part in (heads, rows))
        begin = rf"\begin{{tabular}}{{l{'r' * (len(metrics) + self.ranked)}}}"
        return "\n".join([begin, r"\toprule", *head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])

    def _cells(self, line: Line, show: Callable[[Score], str], dash: str) -> list[str]:
        rank = dash if line.mean_rank is None else f"{line.mean_rank:.1f}"
        return [show(score) if score else dash for score in line.scores] + [rank] * self.ranked


def dataset_title(board: Board) -> str:
    return board.dataset + (" (synthetic)" if board.facts.synthetic else "")


def column_title(board: Board) -> str:
    return dataset_title(board) + (" (catalogue)" if board.conditions.candidates == "catalogue" else "")


def _stacked(board: Board) -> str:
    """The title with its remarks on lines of their own, to keep the column narrow."""
    remarks = column_title(board).removeprefix(board.dataset).split()
    return r"\shortstack{" + r"\\".join(map(latex_text, [board.dataset, *remarks])) + "}"


def _mean_ranks(labels: Sequence[str], tables: Sequence[dict[str, Row]], metric: str) -> dict[str, float]:
    """Among the rows that every table has. Equal scores share their ranks."""
    everywhere = [label for label in labels if all(label in rows for rows in tables)]
    values = np.array([[round(rows[label].mean(metric), 4) for rows in tables] for label in everywhere])
    return {
        label: float(((values > own).sum(axis=0) + ((values == own).sum(axis=0) + 1) / 2).mean())
        for label, own in zip(everywhere, values, strict=True)
    }
