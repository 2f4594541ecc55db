"""The page of one dataset's studies."""

import base64
from collections.abc import Sequence
from typing import Any

from bench.report.figures import Picture, draw_projection, draw_pruning
from bench.report.markup import bullets, page, table, text
from bench.report.overview import SMOKE_WARNING
from bench.report.quoted import DIFFERENCE, quoted
from bench.results.records import Study
from bench.results.store import slug
from methods.storage import digest

HEADINGS = {
    "ablation": "Ablation (the paper's Table 3)",
    "cold": "Cold start (Table 4)",
    "pruning": "Pruning (Figure 3)",
    "similarity": "Similarity (Table 5)",
    "projection": "Projection (Figure 4)",
    "cases": "Cases (Table 6)",
}
DRAWINGS = {"pruning": draw_pruning, "projection": draw_projection}


def study_files(studies: Sequence[Study]) -> dict[str, str | bytes | Picture]:
    """The page, first, and the pictures that it shows."""
    name = slug(studies[0].dataset)
    title = studies[0].dataset + (" (synthetic)" if studies[0].facts.synthetic else "")
    pictures: dict[str, str | bytes | Picture] = {}
    blocks = [f"# Studies on {text(title)}", DIFFERENCE * studies[0].facts.bundlerec]
    for study in sorted(studies, key=lambda each: list(HEADINGS).index(each.name)):
        changes = "".join(f", {key}={value}" for key, value in sorted(study.changes.items()))
        blocks += [f"## {HEADINGS[study.name]}", SMOKE_WARNING * (study.profile == "smoke")]
        blocks += [f"Profile `{study.profile}`{text(changes)}. Data fingerprint `{study.facts.fingerprint}`."]
        blocks += [bullets(map(text, study.notes))]
        if study.name in DRAWINGS:
            path = f"figures/{name}.{study.name}.png"
            pictures[path] = Picture(DRAWINGS[study.name], title, study.rows)
            blocks += [f"![{study.name}]({path})"]
        if study.name != "projection":
            rows = [_cells(study, row, pictures) for row in study.rows]
            blocks += [table(list(map(text, rows[0])), [list(row.values()) for row in rows])]
        if study.claims:
            claims = [[text(claim.statement), claim.verdict, text(claim.evidence)] for claim in study.claims]
            blocks += [table(["Claim", "Here it", "Evidence"], claims)]
    return {f"{name}.studies.md": page(*blocks), **pictures}


def _cells(study: Study, row: dict[str, Any], pictures: dict[str, str | bytes | Picture]) -> dict[str, str]:
    def cell(column: str, value: Any) -> str:
        if isinstance(value, dict):  # a product: its title, and a thumbnail if it has an image
            if not value["thumbnail"]:
                return text(value["title"])
            path = f"figures/{slug(study.dataset)}.item-{digest(value['thumbnail'])[:8]}.jpg"
            pictures[path] = base64.b64decode(value["thumbnail"])
            return f"![]({path}) {text(value['title'])}"
        digits = 1 if column == "ratio" or "seconds" in column else 4
        return f"{value:.{digits}f}" if isinstance(value, float) else text(value)

    cells = {column: cell(column, value) for column, value in row.items()}
    if study.facts.bundlerec and (paper := quoted().get(study.name)):
        cells |= {
            f"paper's {column} (quoted)": paper.value(row["model"], study.dataset, column) for column in paper.columns
        }
    return cells
