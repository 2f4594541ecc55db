"""Writes every page from the stored results, or checks that the written ones are up to date."""

import re
from contextlib import nullcontext
from pathlib import Path

from bench.report.dataset_page import dataset_page
from bench.report.figures import Picture, cost_picture
from bench.report.frame import as_csv, latest_frame
from bench.report.overview import grouped, latex_tables, overview_page
from bench.report.ownership import STAMP, write_own
from bench.report.standings import FLOOR, Standings
from bench.report.study_page import study_files
from bench.report.tables import Grid
from bench.results.store import Store, current, slug, write_file
from methods.errors import UserError

START, END = "<!-- leaderboard:start -->", "<!-- leaderboard:end -->"
HEADLINE_ROWS = 12
"""Of several datasets' table, the headline keeps the best by mean rank, so that it fits a screen."""


def leaderboard(out: str | Path = "leaderboard", *, check: bool = False, embed: str | Path | None = None) -> list[Path]:
    """Regenerate the pages, and return those that were out of date. With `check`, nothing is written.

    `embed` names a Markdown file whose marked region holds the headline table.
    """
    store = Store(Path(out))
    if not any(store.root.glob("*/**/*.json")):
        raise UserError(f"'{out}' holds no stored results. Make some with `bench run`, or give another --out.")
    return write_pages(store, check=check, embed=Path(embed) if embed else None)


def write_pages(store: Store, *, check: bool = False, embed: Path | None = None) -> list[Path]:
    with nullcontext() if check else store.lock():
        files, shown = _render(store)
        stale = {path: content for path, content in files.items() if not _is_at(content, path)}
        if not check:
            write_own(store, {path: _as_bytes(content) for path, content in stale.items()})
        if embed and not _is_at(embedded := _embedded(embed, shown), embed):
            stale[embed] = embedded
            if not check:
                write_file(embed, embedded)
    return list(stale)


def _render(store: Store) -> tuple[dict[Path, str | bytes | Picture], list[Standings]]:
    tables, studies = store.tables(), store.studies()
    shown = [Standings(table) for table in current(tables)]
    keys = {(each.board.dataset, each.board.key) for each in shown}
    earlier = [Standings(table) for table in reversed(tables) if (table.board.dataset, table.board.key) not in keys]
    files: dict[str, str | bytes | Picture] = {}
    study_pages = {}
    for dataset in sorted({study.dataset for study in studies}):
        made = study_files([study for study in studies if study.dataset == dataset])
        study_pages[dataset] = next(iter(made))
        files |= made
    for dataset in sorted({each.board.dataset for each in shown}):
        own = [each for group in grouped(shown) for each in group if each.board.dataset == dataset]
        figure = f"figures/{slug(dataset)}.cost.png" if own[0].scored else ""
        if figure:
            files[figure] = cost_picture(own[0])
        others = [each for each in earlier if each.board.dataset == dataset]
        files[f"{slug(dataset)}.md"] = dataset_page(own, others, figure, study_pages.get(dataset, ""))
    files["README.md"] = overview_page(shown, study_pages)
    files["tables.tex"] = latex_tables(shown)
    files["results.csv"] = as_csv(latest_frame(tables))
    stamped = {name: STAMP + str(content) if name.endswith(".md") else content for name, content in files.items()}
    return {store.out / name: content for name, content in stamped.items()}, shown


def _embedded(path: Path, shown: list[Standings]) -> str:
    before, region = path.read_text("utf-8"), re.compile(f"{START}.*{END}", re.DOTALL)
    if not region.search(before) or not shown:
        raise UserError(f"{path} needs the lines {START} and {END}, and a run's results to put between them.")
    grid = Grid(grouped(shown)[0])
    if grid.ranked:
        grid.lines = [line for place, line in enumerate(grid.lines) if place < HEADLINE_ROWS or line.label == FLOOR]
    return region.sub(lambda _: f"{START}\n{grid.markdown()}\n{END}", before)


def _is_at(content: str | bytes | Picture, path: Path) -> bool:
    if isinstance(content, Picture):
        return content.is_at(path)
    return path.is_file() and path.read_bytes() == _as_bytes(content)


def _as_bytes(content: str | bytes | Picture) -> bytes:
    if isinstance(content, Picture):
        return content.render()
    return content.encode() if isinstance(content, str) else content
