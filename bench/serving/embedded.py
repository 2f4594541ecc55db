"""A catalogue with a served model's vectors, which the cache keeps so that the next command need not embed it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, fields
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.runs.progress import say
from bench.runs.stamps import stamp, written_since
from bench.runs.watching import images_and_their_folders, packed, state_of, tables_digest, unpacked
from bench.serving.mapped import load_mapped, save_mapped
from bench.serving.training import Served
from methods.cache import Cache
from methods.context import Context
from methods.corpus import Array, Interactions, Items
from methods.embeddings import Embeddings, Matrix
from methods.fingerprint import PROJECT_PACKAGES, PROJECT_ROOT
from methods.plan import Plan
from methods.storage import digest

TEXTS = ("titles", "categories", "images", "image_digests")


@dataclass(frozen=True)
class Embedded:
    """`item_ids`, `items` and `embeddings` have a row for each product."""

    item_ids: pd.Index
    items: Items
    embeddings: Embeddings
    log: Interactions
    """What the model was trained on."""


class EmbeddedFile:
    """Make it before any data is loaded, so that it notices a change during the load."""

    def __init__(self, served: Served) -> None:
        self._served, self._began, self._key = served, time.time_ns(), _key(served)
        experiment = served.experiment
        training = served.training.name if experiment.plan.reads_log else ""
        # One file for each use of a method, so that new orders or settings replace it. It is cleared with the models.
        use = digest(str(experiment.task.source), experiment.setup.profile, experiment.seed, training)
        self._path = experiment.setup.cache_dir / "models" / f"{experiment.method}-{use}" / "embedded.arrow"

    def read(self, most_bytes: float = inf) -> Embedded | None:
        """What was written, unless something that it came from has changed."""
        if self._served.experiment.setup.rerun_since:
            return None
        head = load_mapped(self._path, ["key", "watched", "state"])
        if not head or head["key"] != self._key or head["state"] != state_of(unpacked(head["watched"])):
            return None
        arrays = load_mapped(self._path) if self._path.stat().st_size <= most_bytes else None
        if not arrays or (arrays["key"], arrays["state"]) != (head["key"], head["state"]):  # replaced meanwhile
            return None
        if warning := arrays["warning"].item():
            say(warning)
        return _restored(arrays)

    def write(self, embedded: Embedded, context: Context) -> None:
        """Nothing is written for a method that ranks with code of its own, or if the data has changed meanwhile."""
        experiment, embeddings = self._served.experiment, embedded.embeddings
        if embeddings.reorder or embeddings.encode_seeds:
            return
        images = images_and_their_folders(experiment.task)
        watched = images + sorted(map(str, _fitted_files(experiment.plan, context)))
        head = {"key": self._key, "watched": packed(watched), "state": state_of(watched)}
        if self._key != _key(self._served) or written_since(images, self._began):
            return
        try:
            folder = Cache(experiment.setup.cache_dir).folder("models", self._path.parent.name)
            for outdated in folder.glob(f"*{self._path.stem}.*"):  # also the parts that interrupted commands left
                outdated.unlink(missing_ok=True)
            save_mapped(self._path, head | {"warning": self._served.warning} | _flattened(embedded))
        except OSError as error:
            say(f"The cache could not keep the vectors ({error.strerror}), so the next command embeds them again.")


def _key(served: Served) -> str:
    # Parsing the project's code would take longer than the answer, so any edit of it counts.
    code = [stamp(str(path)) for package in PROJECT_PACKAGES for path in sorted((PROJECT_ROOT / package).rglob("*.py"))]
    plans = [(plan.name, plan.choices, _plugin_code(plan)) for plan in served.experiment.plan.family_tree]
    return digest(plans, tables_digest(served.experiment.task), code)


def _plugin_code(plan: Plan) -> str:
    return "" if type(plan.method).__module__.partition(".")[0] in PROJECT_PACKAGES else plan.code


def _fitted_files(plan: Plan, context: Context) -> Iterator[Path]:
    """Of a model and all that it builds on. `--rerun` may fit them again, under the same key."""
    yield from (path for path in context.work_dir.rglob("[!.]*") if path.suffix != ".lock")
    for name, prerequisite in plan.prerequisites.items():
        yield from _fitted_files(prerequisite, context.of(name).context)


def _flattened(embedded: Embedded) -> dict[str, Any]:
    embeddings, items = embedded.embeddings, embedded.items
    arrays = {name: packed(getattr(items, name).tolist()) for name in TEXTS}
    arrays |= {"item_ids": packed(embedded.item_ids.tolist()), "ids": items.ids, "missing": ~embeddings.present}
    arrays |= {f"log.{name}": values for name, values in vars(embedded.log).items()}
    for name, matrix in {"vectors": embeddings.vectors, "queries": embeddings.queries}.items():
        if sparse.issparse(matrix):
            arrays |= {f"{name}.{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
        elif matrix is not None:
            arrays[name] = matrix
    return {**arrays, "similarity": embeddings.similarity}


def _restored(arrays: dict[str, Array]) -> Embedded:
    def matrix(name: str) -> Matrix:
        if f"{name}.data" not in arrays:
            return arrays.get(name)
        parts = tuple(arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
        return sparse.csr_array(parts, shape=tuple(arrays[f"{name}.shape"]))

    return Embedded(
        pd.Index(unpacked(arrays["item_ids"]), dtype=object),
        Items(arrays["ids"], *(np.array(unpacked(arrays[name]), dtype=object) for name in TEXTS)),
        Embeddings(matrix("vectors"), arrays["missing"], matrix("queries"), similarity=arrays["similarity"].item()),
        Interactions(*(arrays[f"log.{each.name}"] for each in fields(Interactions))),
    )
