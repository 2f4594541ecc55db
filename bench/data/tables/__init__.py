"""Users' tables, read as text in one place, whatever their format."""

from bench.data.tables.reading import read_table
from bench.data.tables.values import clean_ids
from bench.data.tables.writing import write_table

__all__ = ["clean_ids", "read_table", "write_table"]
