"""Questions to the stored results: the difference of two rows, and a table of chosen ones."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.arguments import choice, words
from bench.evaluate.uncertainty import intervals, paired_p_values
from bench.report.overview import grouped
from bench.report.standings import Row, Standings
from bench.report.tables import Grid, column_title
from bench.results.records import SETTINGS
from bench.results.store import Store, Table, current
from methods.errors import UserError, unknown

FORMATS = ("markdown", "latex")
KINDS = ["bundles", "catalogue"]


@dataclass(frozen=True)
class Comparison:
    """The first row's mean less the second's, over the same queries."""

    table: str
    metric: str
    first: str
    second: str
    first_mean: float
    second_mean: float
    difference: float
    low: float
    high: float
    """With `low`, the difference's 95% bootstrap interval."""
    p_value: float
    queries: int


def compare(
    first: str,
    second: str,
    dataset: str | Path,
    *,
    metric: str = "R@20",
    setting: str = "warm",
    candidates: str | None = None,
    out: str | Path = "leaderboard",
) -> Comparison:
    """The paired difference of two rows, named as the pages name them, such as `lightgcn (layers=2)`."""
    metric, tables = _metric(metric), _tables(out, [dataset], setting, candidates)
    if len(tables) > 1:
        raise UserError(f"'{dataset}' has a table for each kind of candidates. Give --candidates bundles or catalogue.")
    (standings,) = tables
    one, other = (_row(standings.scored, name) for name in (first, second))
    ones, others, clusters = one.values(metric), other.values(metric), standings.board.clusters
    ((low, high),) = intervals((ones - others)[None], clusters).tolist()
    return Comparison(
        table=f"{column_title(standings.board)}, {standings.board.conditions.setting}",
        metric=metric,
        first=one.label,
        second=other.label,
        first_mean=one.mean(metric),
        second_mean=other.mean(metric),
        difference=one.mean(metric) - other.mean(metric),
        low=low,
        high=high,
        p_value=float(paired_p_values(ones, others[None], clusters)[0]),
        queries=len(clusters),
    )


def table(
    datasets: str | Path | Iterable[str | Path] | None = None,
    methods: str | Iterable[str] | None = None,
    metrics: str | Iterable[str] = "R@20",
    *,
    setting: str = "warm",
    candidates: str | None = None,
    format: str = "markdown",
    out: str | Path = "leaderboard",
) -> str:
    """Stored rows as a table, with standard deviations where there are several seeds. A method brings its variants."""
    tables, as_latex = _tables(out, words(datasets), setting, candidates), choice("format", format, FORMATS) == "latex"
    rows = [row for standings in tables for row in standings.scored]
    # A label's own commas stand within its brackets.
    names = re.split(r",(?![^(]*\))", methods) if isinstance(methods, str) else list(methods or ())
    labels = []
    for name in filter(None, map(str.strip, names)):
        labels += [row.label for row in rows if row.latest.method == name.lower()] or [_row(rows, name).label]
    if labels:  # the marks then hold among the chosen rows
        chosen = [[result for row in each.rows if row.label in labels for result in row.results] for each in tables]
        tables = [Standings(Table(each.board, results)) for each, results in zip(tables, chosen, strict=True)]
    grid = Grid(tables, [_metric(name) for name in words(metrics) or ["R@20"]], with_spread=True)
    return grid.latex() if as_latex else grid.markdown()


def _metric(name: str) -> str:
    found = re.fullmatch(r"(r|recall|n|ndcg)@([1-9]\d{0,8})", name.strip().lower())
    if not found:
        raise UserError(f"Unknown metric '{name}'. Give R@k or N@k, such as R@20.")
    return f"{'recall' if found[1][0] == 'r' else 'ndcg'}@{found[2]}"


def _tables(out: str | Path, datasets: Sequence[str | Path], setting: str, candidates: str | None) -> list[Standings]:
    setting = choice("setting", setting, SETTINGS)
    kinds = [choice("choice of candidates", candidates, KINDS)] if candidates else KINDS
    stored = [each for each in current(Store(Path(out)).tables()) if each.board.conditions.setting == setting]
    shown = [Standings(each) for each in stored if each.board.conditions.candidates in kinds]
    shown = [each for group in grouped(shown) for each in group]
    if not shown:
        raise UserError(f"'{out}' holds no such {setting} results. Make some with `bench run`, or give another --out.")
    chosen = []
    for name in (Path(dataset).name for dataset in datasets):
        if not (own := [each for each in shown if each.board.dataset == name]):
            raise unknown(f"dataset in '{out}'", name, {each.board.dataset for each in shown})
        chosen += own
    return chosen or shown


def _row(rows: Sequence[Row], name: str) -> Row:
    def plain(label: str) -> str:
        return "".join(label.lower().split())

    for row in rows:
        if plain(row.label) == plain(name):
            return row
    raise unknown("scored row", name, {row.label for row in rows})
