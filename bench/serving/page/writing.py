"""From stored results and a served model to the page."""

from functools import partial
from pathlib import Path
from typing import Unpack

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bench.data.source import Source
from bench.report.standings import FLOOR, Row, Standings
from bench.results.store import Store, current
from bench.runs.boards import board_of
from bench.runs.experiment import Experiment
from bench.runs.setup import Options, make_setup
from bench.runs.task import make_tasks
from bench.serving.files import check_target
from bench.serving.page.examples import make_examples
from bench.serving.page.verdict import Verdict
from bench.serving.shop import Assortment, Stock
from bench.serving.training import Training
from cirp.files import atomic_path
from methods.errors import UserError

SUFFIXES = (".html", ".htm")


def write_report(
    dataset: str | Path,
    to: str | Path,
    *,
    out: str | Path = "leaderboard",
    method: str | None = None,
    in_stock: Stock | None = None,
    with_bundles: bool = False,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Path:
    """Write the page for the results stored in `out`. Its examples come from the best method, or from `method`."""
    check_target(to, overwrite, SUFFIXES)
    setup = make_setup(**options)
    (task,) = make_tasks(setup, [dataset])
    tables = _tables(Path(out), task.source, board_of(setup, task).facts.fingerprint)
    standings = tables["supervised" if with_bundles and "supervised" in tables else "warm"]
    verdict, board = Verdict.of(standings), standings.board
    options["profile"] = options.get("profile") or board.conditions.profile
    best = verdict.best.row
    experiment = Experiment.warm(method or best.latest.method, dataset, **options)
    if method is None:
        experiment = _with_settings_of(best, experiment)
    assortment = Assortment.read(experiment, Training.of(False, with_bundles), in_stock)
    examples = experiment.do(partial(make_examples, assortment=assortment))

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": "{:.1%}".format, "number": "{:,.0f}".format, "duration": _duration}
    cold = tables.get("cold")
    page = templates.get_template("report.html.jinja").render(
        board=board,
        verdict=verdict,
        floor=FLOOR,
        with_bundles=with_bundles,
        best_for_new=cold.leader if cold and cold.scored and cold.has_leader else None,
        examples=examples,
        examples_by=experiment.method if method else best.label,
    )
    with atomic_path(Path(to)) as scratch:
        scratch.write_text(page, "utf-8")
        check_target(to, overwrite, SUFFIXES)  # the file may have appeared during the work
    return Path(to)


def _tables(out: Path, source: Source, fingerprint: str) -> dict[str, Standings]:
    """The latest results on this very data, by setting. Of two warm tables, that of the dataset's own candidates."""
    named = [table for table in current(Store(out).tables()) if table.board.dataset == source.name]
    fresh = [table for table in named if table.board.facts.fingerprint == fingerprint]
    fresh.sort(key=lambda table: table.board.conditions.candidates == source.candidates)
    tables = {str(table.board.conditions.setting): Standings(table) for table in fresh}
    if "warm" not in tables:
        cause = "its results are for other data of that name" if len(fresh) < len(named) else "it has none"
        raise UserError(
            f"A report needs warm results for '{source.name}' in '{out}', and {cause}. "
            "Make them with `bench run`, or give another --out."
        )
    return tables


def _with_settings_of(row: Row, experiment: Experiment) -> Experiment:
    setup = experiment.setup
    for name, value in row.latest.changes.items():
        method, _, setting = name.rpartition(".")
        setup = setup.with_settings(method, **{setting: value})
    return Experiment(setup, experiment.task, experiment.method)


def _duration(seconds: float) -> str:
    if seconds < 1:
        return "under 1 s"
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
