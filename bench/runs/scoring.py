"""The jobs that turn an experiment, or a file of vectors, into ranks."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bench.evaluate.ranking import rank
from bench.evaluate.suggestions import describe_suggestions
from bench.protocol.trial import Trial, corpus_key
from bench.protocol.validation import Validator, without_purchases
from bench.results.records import Outcome
from bench.runs.environment import hardware, libraries
from bench.runs.experiment import Experiment, training_data
from bench.runs.jobs import Stopped, without_paths
from bench.runs.task import Task
from bench.vectors import read_vectors
from methods.context import Provenance, Report
from methods.corpus import CONTENT
from methods.embeddings import Embeddings
from methods.errors import Skip
from methods.model import TrainingData

LONGEST_REASON = 400


def score(experiment: Experiment, report: Report) -> Outcome:
    """The ranks of the test queries."""
    folds = []
    for trial in experiment.task.trials():
        model = experiment.model(report, training_data(trial))
        embeddings, seconds = model.timed_embed(trial.items(trial.embedded))
        with model.context.progress("ranking", len(trial.queries)) as advance:
            folds.append(_tested(trial, embeddings, model.context.provenance, seconds, advance))
    return _joined(folds)


def score_file(task: Task, path: Path, _: Report) -> Outcome:
    file = read_vectors(path)
    notes = ["made elsewhere, so what it was trained on is not audited", *filter(None, [file.note])]
    return _tested(task.trial, file.select(task.trial.catalogue.item_ids[task.trial.embedded]), Provenance(notes=notes))


def score_validation(experiment: Experiment, report: Report, unlogged: float = 0) -> Outcome:
    """The ranks of the validation queries, after training without them. The test bundles play no part.

    The share `unlogged` of the validation items have their purchases hidden too.
    """
    trial = experiment.task.trial
    reads = experiment.plan.entry.reads & trial.corpus.inputs
    validation = trial.validator(reads & CONTENT or reads)
    if validation is None:
        raise Skip("the log gives too few validation queries for this method's inputs")
    train = without_purchases(validation.train, validation.items.ids, unlogged)
    model = experiment.model(report, TrainingData(train, corpus_key(train), Validator(train)))
    embeddings, seconds = model.timed_embed(validation.items)
    ranks = rank(embeddings, validation.queries)
    return Outcome(status="ok", seconds=round(seconds, 2), above=ranks.above, tied=ranks.tied)


def outcome_of(answer: Outcome | Stopped) -> Outcome:
    if isinstance(answer, Outcome):
        return answer
    reason = " ".join(without_paths(str(answer).split("\n  The traceback")[0]).split())[:LONGEST_REASON]
    return Outcome(status="skipped" if isinstance(answer, Skip) else "failed", reason=reason)


def _tested(
    trial: Trial,
    embeddings: Embeddings,
    provenance: Provenance,
    seconds: float = 0,
    advance: Callable[[int], None] = lambda _: None,
) -> Outcome:
    ranks = rank(embeddings, trial.queries, trial.candidates, advance)
    return Outcome(
        status="ok",
        seconds=round(seconds, 2),
        inputs=provenance.inputs or [],
        backbone=without_paths(provenance.backbone),
        notes=[without_paths(note) for note in provenance.notes],
        details=provenance.details | {"without_vector": int((~embeddings.present[trial.candidates]).sum())},
        libraries=libraries(),
        hardware=hardware(),
        above=ranks.above,
        tied=ranks.tied,
        suggestions=describe_suggestions(embeddings, trial.items(trial.embedded), trial.queries, trial.candidates),
    )


def _joined(folds: Sequence[Outcome]) -> Outcome:
    """All folds' ranks, with the cost and the details of the first fold."""
    if len(folds) == 1:
        return folds[0]
    return folds[0].model_copy(
        update={
            "above": np.concatenate([fold.ranks.above for fold in folds]),
            "tied": np.concatenate([fold.ranks.tied for fold in folds]),
            "notes": list(dict.fromkeys(note for fold in folds for note in fold.notes)),
            "suggestions": None,
        }
    )
