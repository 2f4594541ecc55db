"""What the harness offers a method while it runs."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from cirp.devices import Precision
from cirp.files import digest_path
from methods.cache import Cache
from methods.corpus import Array, Corpus, Input, Items, describe
from methods.embeddings import Embeddings
from methods.errors import UserError
from methods.storage import digest
from methods.validation import Validation

type Report = Callable[[str, int, int], None]
"""Hears a stage's description, the steps done and the steps in all."""


@dataclass
class Provenance:
    """What a row says about how its vectors came about."""

    inputs: list[str] | None = None
    backbone: str = ""
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)


class Prerequisite(Protocol):
    """A method that another builds on, with the same corpus and seed."""

    method: Any
    context: Context
    reads: frozenset[Input]

    def embed(self, items: Items) -> Embeddings: ...


@dataclass(frozen=True)
class Context:
    """The seed, the device, progress, caches, validation queries and other methods' output."""

    corpus: Corpus
    seed: int
    device: str
    """`cpu`, `cuda` or `mps`, as torch names it."""
    devices: int
    """How many processes a distributed trainer should use."""
    precision: Precision
    """The quickest that the device has natively. One with `int8` has `bf16` too."""
    key: str
    """Covers the method's code, its settings and all that it builds on, but neither the corpus nor the seed."""
    code: str
    """Covers the method's code alone."""
    report: Report
    _cache: Cache
    _folder_name: str
    _validator: Callable[[frozenset[Input]], Validation | None]
    _prerequisites: Mapping[str, Prerequisite]
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def work_dir(self) -> Path:
        """A folder for this corpus, config, seed and code alone. It outlives the run, so checkpoints go here."""
        return self._cache.model_folder(self._folder_name)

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

    def record_use_of(self, *used: Prerequisite, backbone: str = "") -> None:
        """Give this row the precisions and notes of methods that it has called, and by default their backbones."""
        abouts = [each.context.provenance for each in used]
        self.record(backbone=backbone or " + ".join(about.backbone for about in abouts if about.backbone))
        if precisions := [str(about.details["precision"]) for about in abouts if "precision" in about.details]:
            self.record(precision=" + ".join(dict.fromkeys(precisions)))
        self._record_notes(note for about in abouts for note in about.notes)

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

        self._once(name, make, lambda stored: folder.is_dir() and str(stored["digest"]) == digest_path(folder))
        return folder

    def by_content(self, space: str, keys: Sequence[str], compute: Callable[[Array], Array]) -> Array:
        """A row for each key (one at least), cached across datasets, settings and seeds.

        `space` must name all that the rows depend on, besides the key and this method's code.
        `compute` gets the positions in `keys` that the cache lacks.
        """
        return self._cache.rows(digest(space, self.code), keys, compute)

    def validation(self, *inputs: Input) -> Validation | None:
        """Validation queries among the items that have any of `inputs`, or None where the log gives too few."""
        validation = self._validator(frozenset(inputs))
        if validation is None:
            self.record(note="too few validation queries, so the configured defaults apply")
        return validation

    def of(self, method: str) -> Prerequisite:
        if method not in self._prerequisites:
            raise UserError(f"The method asks for '{method}'. Return that name from its builds_on().")
        return self._prerequisites[method]

    def _once(
        self, name: str, make: Callable[[], Mapping[str, Any]], sound: Callable[[dict[str, Array]], bool]
    ) -> dict[str, Array]:
        """What was recorded while fitting is stored with the arrays, so that a row from the cache says the same."""
        stored = self._cache.arrays(
            self.work_dir / f"{name}.npz", lambda: {**make(), "__about__": json.dumps(vars(self.provenance))}, sound
        )
        about = Provenance(**json.loads(str(stored.pop("__about__"))))
        self.record(inputs=None if about.inputs is None else map(Input, about.inputs), backbone=about.backbone)
        self.provenance.details.update(about.details)
        self._record_notes(about.notes)
        return stored

    def _record_notes(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.record(note=note)
