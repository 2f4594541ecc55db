"""Trains and scores the models of a study on one dataset, reusing whatever `bench run` has cached."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.evaluate.metrics import Ranks
from bench.evaluate.ranking import rank
from bench.evaluate.uncertainty import LEVEL, paired_p_values
from bench.protocol.trial import Trial
from bench.results.records import Claim
from bench.runs.boards import board_of
from bench.runs.experiment import Experiment
from bench.runs.jobs import Runner, without_paths
from bench.runs.progress import say
from bench.runs.setup import Setup
from bench.runs.task import Task
from methods.context import Provenance, Report
from methods.corpus import Array
from methods.embeddings import Embeddings


@cache
def design() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("arms.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Measured:
    embeddings: Embeddings
    ranks: Ranks
    clusters: Array
    provenance: Provenance

    @property
    def hits(self) -> Array:
        return self.ranks.recall(20)

    def cells(self) -> dict[str, Any]:
        start = design()["choice_note"]
        chosen = [note.removeprefix(start) for note in self.provenance.notes if note.startswith(start)]
        scores = {"R@20": round(float(self.hits.mean()), 6), "N@20": round(float(self.ranks.ndcg(20).mean()), 6)}
        return scores | {"chosen on validation queries": "; ".join(chosen)}


@dataclass
class Lab:
    setup: Setup
    runner: Runner
    tasks: Mapping[str, Task]
    """By setting: `warm` and `cold`."""
    seed: int
    notes: list[str] = field(default_factory=list)

    @property
    def trial(self) -> Trial:
        return self.tasks["warm"].trial

    def measure(
        self, arm: str, settings: Mapping[str, Any] | None = None, trained: str = "warm", asked: str = "warm"
    ) -> Measured:
        """Train under one setting, and score on the queries and candidates of one."""
        recipe, subject = design()["arms"][arm], design()["subject"]
        encoder = self.setup.plan(subject).config[design()["encoder_setting"]]
        setup = self.setup.with_settings(subject, **recipe.get("settings", {}) | dict(settings or {}))
        method = recipe.get("method", subject).format(encoder=encoder)
        label = " ".join([self.tasks[trained].label, arm, *map(str, (settings or {}).values())])
        work = partial(_measure, asked=self.tasks[asked], clusters=board_of(setup, self.tasks[asked]).clusters)
        measured = self.runner.call(
            replace(Experiment(setup, self.tasks[trained], method, self.seed).job(work), label=label)
        )
        if method == subject and (about := measured.provenance).details.get("training_pairs"):
            said = map(without_paths, [f"backbone {about.backbone}", *about.notes])
            self.notes += [
                note for note in said if note not in self.notes and not note.startswith(design()["choice_note"])
            ]
        say(f"{label}: R@20 {measured.hits.mean():.4f}")
        return measured


def _measure(experiment: Experiment, report: Report, asked: Task, clusters: Array) -> Measured:
    trial, model = experiment.task.trial, experiment.model(report)
    embeddings = model.embed(trial.items(trial.embedded))
    ranks = rank(embeddings, asked.trial.queries, asked.trial.candidates)
    return Measured(embeddings, ranks, clusters, model.context.provenance)


def claim_higher(statement: str, higher: Array, lower: Array, clusters: Array, what: str = "R@20") -> Claim:
    """Whether the mean of `higher` exceeds that of `lower`, by a paired test."""
    (p_value,) = paired_p_values(higher, lower[None], clusters)
    verdict: Any = "not settled" if p_value >= LEVEL else "held" if np.mean(higher - lower) > 0 else "did not hold"
    chance = "p<0.001" if p_value < 0.001 else f"p={p_value:.3f}"
    return Claim(
        statement=statement,
        verdict=verdict,
        evidence=f"{what} {higher.mean():.4f} against {lower.mean():.4f}, {chance}",
    )


def claim_beats(statement: str, better: Measured, worse: Measured) -> Claim:
    return claim_higher(statement, better.hits, worse.hits, better.clusters)
