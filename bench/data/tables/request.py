"""What the reader of each format is asked for, and what it hands back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa

from bench.data.options import ReadOptions
from bench.data.tables.header import Wanted
from bench.errors import DataError

_BATCH_ROWS = 4096


@dataclass(frozen=True)
class Cells:
    """The wanted columns as raw text, blank rows included."""

    columns: dict[str, pa.ChunkedArray]
    headers: dict[str, str]
    """What the file calls each of them."""
    first_row: int
    """The number of the first of these rows, as a spreadsheet would show it."""


@dataclass(frozen=True)
class Request:
    path: Path
    wanted: Wanted
    options: ReadOptions
    flags: Mapping[str, str]
    allow_extra_cells: bool

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        if not any(cell.strip() for cell in header):
            raise DataError(
                f"{self.path} is empty. It needs a header with {', '.join(self.wanted.required)}, and rows."
            )
        return self.wanted.check(header, self.path, self.flags)

    def collect(self, header: Sequence[str], rows: Iterable[list[str]], first_row: int) -> Cells:
        """Gather rows that may stop short of the header's width."""
        places, width = self.locate(header), len(header)
        chunks: dict[str, list[pa.Array]] = {column: [] for column in places}
        remaining, start, padded = iter(rows), first_row, 0
        while batch := list(islice(remaining, _BATCH_ROWS)):
            padded = padded or len(batch[0])
            for number, row in enumerate(batch, start):
                if len(row) < width:
                    row.extend([""] * (width - len(row)))
                elif len(row) > width and not self.allow_extra_cells and _shifted(row, width, padded, places):
                    raise DataError(
                        f"{self.path}, row {number}: it has {len(row)} cells and the header has {width}. "
                        "Put quotes around any value that contains the separator, or remove the extra cells."
                    )
            for column, place in places.items():
                chunks[column].append(pa.array([row[place] for row in batch], pa.string()))
            start += len(batch)
        columns = {column: pa.chunked_array(parts, pa.string()) for column, parts in chunks.items()}
        return Cells(columns, {column: header[place] for column, place in places.items()}, first_row)


def _shifted(row: list[str], width: int, padded: int, places: Mapping[str, int]) -> bool:
    """Whether a row that is longer than the header may have a value that was cut in two.

    Blank extra cells are harmless if every row has them, or if there is no title to hold a bare separator.
    """
    unusual = len(row) != padded and "title" in places
    return bool("".join(row if unusual else row[width:]).strip())
