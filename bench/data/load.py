"""Load a located dataset."""

from bench.data.bundlerec import load_bundlerec
from bench.data.dataset import Dataset
from bench.data.folder import load_folder
from bench.data.source import Source


def load(source: Source) -> Dataset:
    return load_bundlerec(source) if source.layout == "bundlerec" else load_folder(source)
