"""What the harness offers a method while it runs."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from cirp.files import digest_path
from methods.corpus import Array, Corpus, Input, Items, describe
from methods.embeddings import Embeddings
from methods.errors import Skip, UserError
from methods.ledger import Ledger
from methods.storage import digest, load_arrays, rows_by_content, save_arrays
from methods.validation import Validation

if TYPE_CHECKING:
    from methods.plan import Plan

Report: TypeAlias = Callable[[str, int, int], None]
"""Hears a stage's description, the steps done and the steps in all."""

ABOUT = "__about__"


@dataclass
class Provenance:
    """What a row says about how its vectors came about."""

    inputs: list[str] | None = None
    backbone: str = ""
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)


@dataclass
class Context:
    """The seed, the device, progress, caches, validation queries and other methods' output."""

    plan: Plan
    corpus: Corpus
    corpus_key: str
    cache_dir: Path
    validator: Callable[[frozenset[Input]], Validation | None]
    report: Report
    seed: int = 0
    devices: int = 1
    """How many processes a distributed trainer should use."""
    provenance: Provenance = field(default_factory=Provenance)
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def device(self) -> str:
        """`cuda` where torch sees a GPU, else `cpu`."""
        import torch

        return "cuda" if torch.cuda.is_available() else "cpu"

    @property
    def work_dir(self) -> Path:
        """A folder for this corpus, config, seed and code alone. It outlives the run, so checkpoints go here."""
        folder = self.cache_dir / "models" / f"{self.plan.name}-{digest(self.plan.key, self.corpus_key, self.seed)}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @contextmanager
    def progress(self, description: str, total: int) -> Iterator[Callable[[int], None]]:
        """Show a bar. Call the yielded function with the number of steps just made."""
        done = 0

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            self.report(description, done, total)

        advance(0)
        yield advance
        self.report(description, total, total)

    def record(
        self, *, inputs: Iterable[Input] | None = None, backbone: str = "", note: str = "", **details: Any
    ) -> None:
        """Say what was really used. A note is shown with the row; details (JSON values) are stored with it."""
        if inputs is not None:
            self.provenance.inputs = describe(inputs)
        self.provenance.backbone = backbone or self.provenance.backbone
        if note and note not in self.provenance.notes:
            self.provenance.notes.append(note)
        self.provenance.details.update(details)

    def fitted(self, name: str, fit: Callable[[], Mapping[str, Any]]) -> dict[str, Array]:
        """The arrays that `fit` returns. It runs once; later calls and later runs read them from the cache."""
        return self._once(name, fit, lambda _: True)

    def fitted_folder(self, name: str, fit: Callable[[Path], None]) -> Path:
        """A folder that `fit` fills once, such as a saved model. It is made again if its content is damaged."""
        folder = self.work_dir / name

        def make() -> dict[str, Any]:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fit(folder)
            return {"digest": digest_path(folder)}

        self._once(name, make, lambda stored: folder.is_dir() and stored["digest"] == digest_path(folder))
        return folder

    def by_content(self, space: str, keys: Sequence[str], compute: Callable[[Array], Array]) -> Array:
        """A row for each key (one at least), cached across datasets, settings and seeds.

        `space` must name all that the rows depend on, besides the key and this method's code.
        `compute` gets the positions in `keys` that the cache lacks.
        """
        folder = self.cache_dir / "features" / digest(space, self.plan.code)
        with _locked(folder):
            return rows_by_content(folder, keys, compute, self.ledger)

    def validation(self, *inputs: Input) -> Validation | None:
        """Validation queries among the items that have any of `inputs`, or None where the log gives too few."""
        validation = self.validator(frozenset(inputs))
        if validation is None:
            self.record(note="too few validation queries, so the configured defaults apply")
        return validation

    def of(self, method: str) -> Context:
        """The context of a method that this one builds on. Its `plan.method` is that method."""
        if method not in self.plan.prerequisites:
            raise UserError(f"'{self.plan.name}' asks for '{method}'. Return that name from its builds_on().")
        return replace(self, plan=self.plan.prerequisites[method], provenance=Provenance())

    def embed(self, items: Items) -> Embeddings:
        """This context's method applied to `items`, with its needs and its output checked."""
        entry, offered = self.plan.entry, self.corpus.inputs | items.inputs
        if reason := entry.lacks(offered):
            raise Skip(reason)
        embeddings = self.plan.method.embed(self.corpus, items, self)
        if not isinstance(embeddings, Embeddings):
            raise UserError(f"embed() returned {type(embeddings).__name__}. Return Embeddings(vectors).")
        if self.provenance.inputs is None:
            self.record(inputs=(entry.needs | entry.any_of) & offered)
        return embeddings.checked(len(items))

    def _once(
        self, name: str, make: Callable[[], Mapping[str, Any]], sound: Callable[[dict[str, Array]], bool]
    ) -> dict[str, Array]:
        path = self.work_dir / f"{name}.npz"
        with _locked(path):
            stored = load_arrays(path)
            if stored is None or not sound(stored):
                with self.ledger.measure(f"{path.parent.name}/{name}") as bill:
                    arrays = make()
                save_arrays(path, {**arrays, ABOUT: json.dumps({"bill": bill, **vars(self.provenance)})})
                stored = load_arrays(path)
        assert stored is not None
        about = json.loads(str(stored.pop(ABOUT)))
        self.ledger.charge(about["bill"])
        self.record(inputs=about["inputs"], backbone=about["backbone"], **about["details"])
        for note in about["notes"]:
            self.record(note=note)
        return stored


def _locked(path: Path) -> AbstractContextManager[Any]:
    """Makes a second run wait for a cache entry and not compute it too."""
    from filelock import FileLock

    return FileLock(path.with_suffix(".lock"))
