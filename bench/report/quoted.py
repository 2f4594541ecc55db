"""The paper's published figures. They are shown beside ours and never ranked with them."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

DIFFERENCE = (
    "The paper trained BLIP on four GPUs, on the titles and images of 469,153 items and the published logs of "
    "all three domains together. Scores from other data or another backbone are not comparable with its own."
)


@dataclass(frozen=True)
class Quoted:
    source: str
    columns: list[str]
    rows: dict[str, dict[str, list[float]]]

    def value(self, row: str, dataset: str, column: str) -> str:
        values = self.rows.get(row, {}).get(dataset)
        return f"{values[self.columns.index(column)]:.4f}" if values else ""


@cache
def quoted() -> dict[str, Quoted]:
    tables = tomllib.loads(Path(__file__).with_name("paper.toml").read_text("utf-8"))
    return {name: Quoted(**table) for name, table in tables.items()}
