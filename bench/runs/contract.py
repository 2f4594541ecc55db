"""The contract tests, which every method must pass, built in or not."""

import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
from scipy import sparse

from bench.data.source import DEMO
from bench.evaluate.best import best_candidates
from bench.protocol.queries import leave_one_out
from bench.runs.experiment import Experiment
from bench.runs.setup import Options, make_setup
from bench.runs.task import make_tasks
from methods.context import Report
from methods.corpus import Array, Items
from methods.embeddings import Embeddings, row_norms
from methods.errors import Skip, UserError, explain

TOLERANCE = 1e-3
"""How far a row may move, relative to its length, when batches differ."""


def check_method(name: str, **options: Unpack[Options]) -> dict[str, str]:
    """Each check's problem, or the empty string where it passes. It trains twice on `demo`, in scratch caches."""
    return demo_experiment(name, **options).do(run_checks)


def demo_experiment(name: str, **options: Unpack[Options]) -> Experiment:
    options["profile"] = options.get("profile") or "smoke"
    setup = make_setup(**options)
    (task,) = make_tasks(setup, DEMO, "cold", cold_fraction=0.1)
    return Experiment(setup, task, setup.registry[name].name)


def run_checks(experiment: Experiment, report: Report) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(experiment, report, Path(scratch))
        if problem := checks.attempt(lambda: checks.embed_everything()):
            return {"one finite row per item": problem}
        return {"one finite row per item": ""} | {name: checks.attempt(check) for name, check in checks.named().items()}


class Checks:
    """Each returns its problem, or the empty string."""

    def __init__(self, experiment: Experiment, report: Report, scratch: Path) -> None:
        self.experiment, self.report, self.scratch = experiment, report, scratch
        trial = experiment.task.trial
        self.items = trial.items(np.arange(len(trial.numbers)))
        self.unseen = np.flatnonzero(self.items.ids >= len(trial.corpus))
        self.shuffled = np.random.default_rng(0).permutation(len(self.items))

    def named(self) -> dict[str, Callable[[], str]]:
        everything = np.arange(len(self.items))
        return {
            "row order": lambda: self.same_rows(self.shuffled, "rows must follow the order of `items`"),
            "other items": lambda: self.same_rows(self.shuffled[:7], "vectors depend on other items; fit on `corpus`"),
            "missing content": self.without_content,
            "unseen items": self.unseen_items,
            "queries one by one": self.queries_one_by_one,
            "fitted once": lambda: "a later call fitted again" * (self.saved_models() != self.saved),
            "same seed, same output": lambda: self.same_rows(everything, "draw from `context.seed` alone", "second"),
        }

    def attempt(self, check: Callable[[], str]) -> str:
        try:
            return check()
        except Skip as skip:
            raise UserError(f"'{self.experiment.method}' cannot be checked on the demo data: {skip}") from None
        except Exception as error:
            own_file = getattr(sys.modules[type(self.experiment.plan.method).__module__], "__file__", None)
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own_file]
            where = [f"\n      {Path(frame.filename).name}, line {frame.lineno}: {frame.line}" for frame in frames]
            return explain(error) + "".join(where[-1:])

    def embed(self, items: Items, cache: str = "first") -> Embeddings:
        setup = replace(self.experiment.setup, cache_dir=self.scratch / cache)
        return replace(self.experiment, setup=setup).model(self.report).embed(items)

    def embed_everything(self) -> str:
        self.whole, self.saved = self.embed(self.items), self.saved_models()
        return ""

    def saved_models(self) -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in self.scratch.glob("first/models/*/*.npz")}

    def same_rows(self, rows: Array, cure: str, cache: str = "first") -> str:
        return "" if _agree(self.whole, rows, self.embed(self.items[rows], cache)) else cure

    def without_content(self) -> str:
        blank = np.full(3, "", dtype=object)
        self.embed(Items(len(self.items) + np.arange(3), blank, blank, blank, blank))
        self.embed(replace(self.items[:3], titles=blank, categories=blank))
        self.embed(replace(self.items[:3], images=blank, image_digests=blank))
        return ""

    def unseen_items(self) -> str:
        if self.experiment.plan.entry.cold and not self.whole.present[self.unseen].any():
            return "no unseen item has a vector; register the method with cold=False"
        return self.same_rows(self.unseen, "unseen items get other vectors when they come alone")

    def queries_one_by_one(self) -> str:
        """Runs `encode_seeds` and `reorder`, where the method has them."""
        queries, candidates = leave_one_out(np.repeat([0, 1], [2, 4]), self.shuffled[:6]), np.arange(len(self.items))
        _, together = best_candidates(self.whole, queries, candidates, 1)
        _, alone = best_candidates(self.whole, queries[:1], candidates, 1)
        same = np.allclose(together[0], alone[0], rtol=TOLERANCE, atol=1e-6)
        return "" if same else "a query's scores depend on the other queries, or on their padding"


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
