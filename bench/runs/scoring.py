"""The jobs that turn an experiment, or a file of vectors, into ranks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bench.evaluate.ranking import rank
from bench.protocol.assessment import Assessment, assess, joined
from bench.protocol.trial import Trial, corpus_key
from bench.protocol.validation import Validator, without_purchases
from bench.results.records import Outcome
from bench.runs.environment import hardware, libraries
from bench.runs.experiment import Experiment, training_data
from bench.runs.jobs import Stopped, without_paths
from bench.runs.task import Task, protocol_code
from bench.vectors import read_vectors
from cirp.files import digest_path
from methods.context import Provenance, Report
from methods.corpus import CONTENT
from methods.errors import Skip, UserError
from methods.model import TrainingData

LONGEST_REASON = 400


@dataclass(frozen=True)
class Promise:
    """The keys that a score will be stored under. A worker reads the files later, and may find them edited."""

    table_key: str
    depends_on: Mapping[str, str]

    def trials(self, task: Task) -> list[Trial]:
        trials = task.trials()
        if task.conditions.protocol != protocol_code() or task.key(trials) != self.table_key:
            raise UserError("the data or the protocol's code changed during the run; run it again")
        return trials

    def check(self, found: Mapping[str, str]) -> None:
        if changed := [part for part, value in found.items() if self.depends_on.get(part, value) != value]:
            raise UserError(f"{changed[0]} changed during the run; run it again")


def score(experiment: Experiment, report: Report, promised: Promise) -> Outcome:
    """The ranks of the test queries. In the supervised setting, the cost and the details are the last fold's."""
    trials, folds, notes = promised.trials(experiment.task), [], []
    promised.check(experiment.plan.depends_on)
    for trial in trials:
        model = experiment.model(report, training_data(trial))
        embeddings, seconds = model.timed_embed(trial.items(trial.embedded))
        with model.context.progress("ranking", len(trial.queries)) as advance:
            folds.append(assess(trial, embeddings, advance))
        notes += model.context.provenance.notes
    if len(trials) > 1 and not experiment.plan.reads_log:
        notes.append("declares no input from the log, so it was fitted once, without the training bundles")
    return _outcome(joined(folds), replace(model.context.provenance, notes=list(dict.fromkeys(notes))), seconds)


def score_file(task: Task, path: Path, promised: Promise, _: Report) -> Outcome:
    (trial,), file = promised.trials(task), read_vectors(path)
    promised.check({"the file": digest_path(path)[:12]})
    notes = ["made elsewhere, so what it was trained on is not audited", *filter(None, [file.note])]
    return _outcome(assess(trial, file.select(trial.catalogue.item_ids[trial.embedded])), Provenance(notes=notes), 0)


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


def _outcome(assessment: Assessment, provenance: Provenance, seconds: float) -> Outcome:
    return Outcome(
        status="ok",
        seconds=round(seconds, 2),
        inputs=provenance.inputs or [],
        backbone=without_paths(provenance.backbone),
        notes=[without_paths(note) for note in provenance.notes],
        details=provenance.details | {"without_vector": assessment.without_vector},
        libraries=libraries(),
        hardware=hardware(),
        above=assessment.ranks.above,
        tied=assessment.ranks.tied,
        suggestions=assessment.suggestions,
    )
