"""The contract tests, which every method must pass, built in or not."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
from scipy import sparse

from bench.data.source import DEMO
from bench.runs.prepare import load_trial
from bench.runs.setup import Options, make_setup
from bench.runs.task import Task
from methods.corpus import Array, Items
from methods.embeddings import Embeddings, row_norms
from methods.errors import Skip, UserError, explain

TOLERANCE = 1e-3
"""How far a row may move, relative to its length, when batches differ."""


def check_method(name: str, **options: Unpack[Options]) -> dict[str, str]:
    """Each check's problem, or the empty string where it passes. It trains twice on `demo`, in scratch caches."""
    options.setdefault("profile", "smoke")
    setup = make_setup(**options)
    (spec,) = setup.specs([DEMO], ["cold"], cold_fraction=0.1)
    plan, trial = setup.plan(setup.registry(), name), load_trial(spec)
    items = trial.items(np.arange(len(trial.numbers)))
    problems = {}
    with tempfile.TemporaryDirectory() as scratch:

        def embed(asked: Items, cache: str = "first") -> Embeddings:
            task = Task(replace(setup, cache_dir=Path(scratch, cache)), spec, name)
            return task.model(lambda *_: None).embed(asked)

        def attempt(check: str, problem: Callable[[], str]) -> None:
            try:
                problems[check] = problem()
            except Skip as skip:
                raise UserError(f"'{name}' cannot be checked on the demo data: {skip}") from None
            except Exception as error:
                problems[check] = explain(error)

        first: list[Embeddings] = []
        attempt("one finite row per item", lambda: first.append(embed(items)) or "")  # type: ignore[func-returns-value]
        if not first:
            return problems
        (whole,) = first
        saved = _saved_models(Path(scratch, "first"))
        everything, unseen = np.arange(len(items)), items.ids >= len(trial.corpus)
        shuffled = np.random.default_rng(0).permutation(len(items))

        def same_rows(rows: Array, cure: str, cache: str = "first") -> str:
            return "" if _agree(whole, rows, embed(items[rows], cache)) else cure

        def without_content() -> str:
            blank = np.full(3, "", dtype=object)
            bare = Items(len(trial.numbers) + np.arange(3), blank, blank, blank, blank)
            embed(bare)
            embed(replace(items[:3], titles=blank, categories=blank))
            embed(replace(items[:3], images=blank, image_digests=blank))
            return ""

        def unseen_items() -> str:
            if plan.entry.cold and not whole.present[unseen].any():
                return "no unseen item has a vector; register the method with cold=False"
            return same_rows(np.flatnonzero(unseen), "unseen items get other vectors when they come alone")

        def fitted_once() -> str:
            return "" if _saved_models(Path(scratch, "first")) == saved else "a later call fitted again"

        attempt("row order", lambda: same_rows(shuffled, "rows must follow the order of `items`"))
        attempt("other items", lambda: same_rows(shuffled[:7], "vectors depend on the other items; fit on `corpus`"))
        attempt("missing content", without_content)
        attempt("unseen items", unseen_items)
        attempt("fitted once", fitted_once)
        attempt("same seed, same output", lambda: same_rows(everything, "draw from `context.seed` alone", "second"))
    return problems


def _agree(whole: Embeddings, rows: Array, part: Embeddings) -> bool:
    if not np.array_equal(whole.present[rows], part.present):
        return False
    for expected, found in ((whole.vectors, part.vectors), (whole.queries, part.queries)):
        if expected is None or found is None:
            if expected is not found:
                return False
        elif (
            expected[rows].shape != found.shape
            or (row_norms(sparse.csr_array(expected[rows] - found)) > TOLERANCE * row_norms(found) + 1e-7).any()
        ):
            return False
    return True


def _saved_models(cache_dir: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in cache_dir.glob("models/*/*.npz")}
