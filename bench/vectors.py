"""Vector files: what `export` writes and `--vectors` reads."""

import json
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from bench.data.tables import clean_ids
from bench.errors import DataError
from bench.seen import Seen
from cirp.files import atomic_path
from methods.corpus import Array
from methods.embeddings import Embeddings, Matrix, scale_rows
from methods.errors import UserError
from methods.storage import save_arrays

SUFFIXES = (".npz", ".parquet")
SIDES = ("vectors", "query_vectors")
METADATA_KEY = b"bundle-bench"


@dataclass(frozen=True)
class VectorFile:
    item_ids: Array
    embeddings: Embeddings
    note: str = ""
    seen: Seen = field(default_factory=Seen)

    def select(self, item_ids: Array) -> Embeddings:
        """The rows of these items. Those that the file lacks are missing."""
        rows, whole = pd.Index(self.item_ids).get_indexer(item_ids), self.embeddings
        present = (rows >= 0) & whole.present[rows]
        if not present.any():
            raise DataError(
                f"The file has no vector for any candidate: its ids look like '{self.item_ids[0]}', "
                f"the dataset's like '{item_ids[0]}'. Use the dataset's own item ids."
            )
        queries = None if whole.queries is None else scale_rows(whole.queries[rows], present)
        return replace(whole, vectors=scale_rows(whole.vectors[rows], present), queries=queries, missing=~present)


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise DataError(f"'{path.name}' is not a kind of vector file. Use a name that ends in .npz or .parquet.")


def read_vectors(path: Path) -> VectorFile:
    check_suffix(path)
    try:
        fields = _read_npz(path) if path.suffix.lower() == ".npz" else _read_parquet(path)
        if absent := [name for name in ("item_id", "vectors") if name not in fields]:
            raise UserError(f"It has no '{absent[0]}', only {sorted(fields)}. Give `item_id` and `vectors`.")
        item_ids = _as_text(fields["item_id"])
        if not len(item_ids):
            raise UserError("It holds no items. Give one row per item.")
        if (repeated := pd.Index(item_ids).duplicated()).any():
            raise UserError(f"The id '{item_ids[repeated][0]}' occurs twice. Give one row per item.")
        vectors, queries = (_matrix(fields, side) for side in SIDES)
        similarity: Any = str(fields.get("similarity", "cosine"))
        embeddings = Embeddings(vectors, fields.get("missing"), queries, similarity=similarity)
        seen = Seen.model_validate_json(str(fields.get("seen", "{}")))
        return VectorFile(item_ids, embeddings.checked(len(item_ids)), str(fields.get("note", "")), seen)
    except UserError as error:
        raise DataError(f"{path.name}: {error}") from None
    except (ValueError, TypeError, KeyError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error) as error:
        cause = "it holds pickled objects" if "pickle" in str(error) and zipfile.is_zipfile(path) else "it is malformed"
        raise DataError(
            f"{path.name} cannot be read: {cause}. Save `item_id` as text (`np.array(ids, dtype=str)`) "
            "and `vectors` as rows of numbers, all of one length."
        ) from error


def write_vectors(path: Path, file: VectorFile) -> None:
    check_suffix(path)
    embeddings = file.embeddings
    about: dict[str, Any] = {"similarity": embeddings.similarity, "note": file.note}
    about["seen"] = file.seen.model_dump_json()
    columns: dict[str, Any] = {"item_id": file.item_ids.astype(str), "missing": ~embeddings.present}
    as_npz = path.suffix.lower() == ".npz"
    for side, matrix in zip(SIDES, (embeddings.vectors, embeddings.queries), strict=True):
        if matrix is None:
            continue
        if sparse.issparse(matrix):
            about["width"] = int(matrix.shape[1])
            for name, values in ((side, matrix.data), (f"{side}_indices", matrix.indices)):
                columns[name] = values if as_npz else pa.LargeListArray.from_arrays(matrix.indptr, values)
            columns |= {f"{side}_indptr": matrix.indptr} if as_npz else {}
        else:
            columns[side] = matrix if as_npz else pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
    if as_npz:
        save_arrays(path, columns | about)
    else:
        with atomic_path(path) as scratch:
            pq.write_table(pa.table(columns, metadata={METADATA_KEY: json.dumps(about)}), scratch)


def _read_npz(path: Path) -> dict[str, Any]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return {name: stored[name] for name in stored.files}


def _read_parquet(path: Path) -> dict[str, Any]:
    table = pq.read_table(path)
    fields = json.loads((table.schema.metadata or {}).get(METADATA_KEY, b"{}"))
    for name, column in zip(table.column_names, table.columns, strict=True):
        name, column = name.strip().lower(), column.combine_chunks()
        if name.startswith(SIDES):
            lengths = column.value_lengths().fill_null(0).to_numpy() if hasattr(column, "value_lengths") else None
            if lengths is None:
                raise UserError(f"The column '{name}' holds {column.type}. Give a list of numbers in each row.")
            fields[name] = column.flatten().to_numpy(zero_copy_only=False)
            if f"{name}_indices" in table.column_names:
                fields[f"{name}_indptr"] = np.append(0, np.cumsum(lengths))
            elif name in SIDES:
                if len(set(lengths)) > 1:
                    raise UserError(f"Its rows hold {lengths.min()} to {lengths.max()} numbers. Give all one length.")
                fields[name] = fields[name].reshape(len(lengths), lengths.max(initial=0))
        else:
            fields[name] = column.to_numpy(zero_copy_only=False)
    return fields


def _matrix(fields: dict[str, Any], side: str) -> Matrix | None:
    if f"{side}_indices" not in fields:
        return fields.get(side)
    bounds = fields[f"{side}_indptr"]
    matrix = sparse.csr_array(
        (fields[side], fields[f"{side}_indices"], bounds), (len(bounds) - 1, int(fields["width"]))
    )
    matrix.check_format()
    return matrix


def _as_text(ids: Array) -> Array:
    if ids.ndim != 1:
        raise UserError(f"`item_id` has shape {ids.shape}. Give one id per row.")
    return clean_ids(pd.Series(ids.astype(str)).str.strip()).to_numpy(object)
