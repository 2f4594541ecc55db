"""One method on one trial with one seed. Local and Ray workers both run `execute`."""

import re
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from bench.evaluate.metrics import Ranks
from bench.evaluate.ranking import rank
from bench.protocol.trial import corpus_key
from bench.protocol.validation import Validator, without_purchases
from bench.runs.environment import hardware, libraries
from bench.runs.prepare import TrialSpec, load_trial
from bench.runs.records import Outcome
from bench.runs.setup import Setup
from bench.vectors import read_vectors
from cirp.files import atomic_path
from methods.cache import Cache
from methods.context import Provenance, Report
from methods.corpus import CONTENT
from methods.device import Device
from methods.errors import Skip, UserError, explain
from methods.model import Model, TrainingData
from methods.registry import discover
from methods.storage import digest

LONGEST_REASON = 400
LOCAL_PATH = re.compile(r"(?<![\w.:/])(?:[A-Za-z]:\\|/)(?:[^\s/\\'\":]+[/\\])+")


@dataclass(frozen=True)
class Task:
    setup: Setup
    spec: TrialSpec
    method: str
    seed: int = 0
    vectors: Path | None = None
    on_validation: bool = False
    """Train without the held-out baskets and score those. The test bundles play no part."""
    unlogged: float = 0
    """The share of the validation items whose purchases are hidden too."""
    after: tuple[str, ...] = ()
    """The methods that this one builds on. Their tasks on the same trial go first."""

    @property
    def label(self) -> str:
        seed = f" seed {self.seed}" if self.seed else ""
        return f"{self.spec.source.name} {self.spec.footing.setting} {self.method}{seed}"

    @property
    def log_file(self) -> Path:
        return self.setup.cache_dir / "failures" / f"{self.method}-{digest(self.label)[:8]}.txt"

    def model(self, report: Report, data: TrainingData | None = None, cache: Cache | None = None) -> Model:
        setup, trial = self.setup, load_trial(self.spec)
        plan = setup.plan(discover(setup.loaded_plugins, known_to_load=True), self.method)
        data = data or TrainingData(trial.corpus, trial.corpus_key, trial.validator)
        device = Device("cpu", setup.devices, plan.precision)
        return Model(plan, lambda _: data, self.seed, device, cache or Cache(setup.cache_dir), report)


def execute(task: Task, report: Report) -> Outcome:
    """Whatever the method raises becomes the outcome's reason."""
    try:
        ranks, provenance, seconds = _score_file(task) if task.vectors else _score_method(task, report)
        return Outcome(
            status="ok",
            seconds=round(seconds, 2),
            inputs=provenance.inputs or [],
            backbone=without_paths(provenance.backbone),
            notes=[without_paths(note) for note in provenance.notes],
            details=provenance.details,
            libraries=libraries(),
            hardware=hardware(),
            above=ranks.above,
            tied=ranks.tied,
        )
    except Skip as skip:
        return unscored("skipped", str(skip))
    except UserError as error:
        return unscored("failed", str(error))
    except (Exception, SystemExit) as error:
        with suppress(OSError), atomic_path(task.log_file) as scratch:
            scratch.write_text(traceback.format_exc(), "utf-8")
        return unscored("failed", explain(error))


def unscored(status: Literal["skipped", "failed"], reason: str) -> Outcome:
    return Outcome(status=status, reason=" ".join(without_paths(reason).split())[:LONGEST_REASON])


def without_paths(text: str) -> str:
    """Stored results are shared, so a local path keeps only its last part."""
    return LOCAL_PATH.sub("", text)


def _score_method(task: Task, report: Report) -> tuple[Ranks, Provenance, float]:
    trial, cache = load_trial(task.spec), Cache(task.setup.cache_dir)
    model = task.model(report, cache=cache)
    items, queries, candidates = trial.items(trial.embedded), trial.queries, trial.candidates
    if task.on_validation:
        reads = model.reads & trial.corpus.inputs
        validation = trial.validator(reads & CONTENT or reads)
        if validation is None:
            raise Skip("the log gives too few validation queries for this method's inputs")
        items, queries = validation.items, validation.queries
        train = without_purchases(validation.train, items.ids, task.unlogged)
        model = task.model(report, TrainingData(train, corpus_key(train), Validator(train)), cache)
        candidates = np.arange(len(items))
    context = model.context
    with cache.stopwatch.measure("embedding") as bill:
        embeddings = model.embed(items)
    with context.progress("ranking", len(queries)) as advance:
        ranks = rank(embeddings, queries, candidates, advance)
    context.record(without_vector=int((~embeddings.present[candidates]).sum()))
    return ranks, context.provenance, sum(bill.values())


def _score_file(task: Task) -> tuple[Ranks, Provenance, float]:
    assert task.vectors is not None
    trial, file = load_trial(task.spec), read_vectors(task.vectors)
    embeddings = file.select(trial.catalogue.item_ids[trial.embedded])
    details = {"without_vector": int((~embeddings.present[trial.candidates]).sum())}
    notes = ["made elsewhere, so what it was trained on is not audited", *filter(None, [file.note])]
    return rank(embeddings, trial.queries, trial.candidates), Provenance(notes=notes, details=details), 0.0
