"""What a task's data came from, so that work on it can be taken from the cache without loading it."""

import json
import os

import numpy as np

from bench.runs.stamps import stamp
from bench.runs.task import Task
from cirp.files import digest_path
from methods.corpus import Array
from methods.storage import digest


def tables_digest(task: Task) -> str:
    """Covers every file but the images, and the task's conditions."""
    tables = [[str(each), [(path.name, digest_path(path)) for path in each.tables()]] for each in task.trained_on]
    return digest(task.source.name, tables, task.conditions.model_dump())


def images_and_their_folders(task: Task) -> list[str]:
    """The folders are where an absent image would appear."""
    images = [
        path for each in task.trained_on for path in task.catalogue_of(each).dataset.items["image"].tolist() if path
    ]
    folders = {str(each.folder) for each in task.trained_on}
    # A walk lists linked folders, though it does not enter them.
    folders |= {f"{parent}{os.sep}{name}" for top in folders for parent, names, _ in os.walk(top) for name in names}
    return images + sorted(folders | set(map(os.path.dirname, images)))


def state_of(paths: list[str]) -> str:
    """Changes when any of them is written to."""
    return digest([stamp(path) for path in paths])


def packed(texts: list[str]) -> Array:
    """As bytes. NumPy's own text arrays pad every entry to the longest."""
    return np.frombuffer(json.dumps(texts).encode(), np.uint8)


def unpacked(array: Array) -> list[str]:
    return json.loads(array.tobytes())
