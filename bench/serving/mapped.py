"""Arrays in an Arrow file that is mapped into memory. Copying a catalogue's vectors takes longer than an answer."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64

from cirp.files import atomic_path
from methods.corpus import Array


def save_mapped(path: Path, arrays: Mapping[str, Any]) -> None:
    """A table of one row, with each array's bytes in a column. The column's metadata says how to read them."""
    fields, columns = [], []
    for name, value in arrays.items():
        array = np.asarray(value, order="C")
        layout, data = json.dumps([array.dtype.str, array.shape]).encode(), pa.py_buffer(array.ravel().view(np.uint8))
        fields.append(pa.field(name, pa.large_binary(), metadata={"layout": layout, "sum": _sum(name, layout, data)}))
        columns.append(
            pa.Array.from_buffers(pa.large_binary(), 1, [None, pa.py_buffer(np.array([0, data.size])), data])
        )
    schema = pa.schema(fields)
    with atomic_path(path) as scratch, scratch.open("wb") as file, pa.ipc.new_file(file, schema) as writer:
        writer.write(pa.record_batch(columns, schema))


def load_mapped(path: Path, names: Iterable[str] | None = None) -> dict[str, Array] | None:
    """The arrays, read-only, or None where the file is absent or fails its checksums."""
    try:
        with pa.memory_map(str(path)) as file:
            row = pa.ipc.open_file(file).get_batch(0)
        row.validate(full=True)
        return {name: _array(row.field(name), row[name]) for name in names or row.schema.names}
    except OSError, LookupError, TypeError, ValueError, pa.ArrowException:
        return None


def _array(field: pa.Field, column: pa.Array) -> Array:
    _, _, data = column.buffers()  # asking for the column's value would copy it
    layout, data = field.metadata[b"layout"], data[: column.total_values_length]
    if field.metadata[b"sum"] != _sum(field.name, layout, data):
        raise ValueError("the checksum differs")
    dtype, shape = json.loads(layout)
    return np.frombuffer(data, dtype).reshape(shape)


def _sum(name: str, layout: bytes, data: pa.Buffer) -> bytes:
    total = xxh3_64(name.encode() + layout)
    total.update(data)
    return total.hexdigest().encode()
