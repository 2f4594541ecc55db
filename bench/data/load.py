"""Load a located dataset."""

import pyarrow as pa

from bench.data.bundlerec import load_bundlerec
from bench.data.folder import load_folder
from bench.data.source import Source
from bench.dataset import Dataset


def load(source: Source) -> Dataset:
    read = load_bundlerec if source.layout == "bundlerec" else load_folder
    dataset = read(source.name, source.folder)
    # Arrow would keep the text columns' memory for itself, and what follows needs it for NumPy.
    pa.default_memory_pool().release_unused()
    return dataset
