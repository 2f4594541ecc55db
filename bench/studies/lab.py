"""Trains and scores the models of a study on one dataset, reusing whatever `bench run` has cached."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench.evaluate.metrics import Ranks
from bench.evaluate.ranking import rank
from bench.evaluate.uncertainty import LEVEL, paired_p_values
from bench.protocol.trial import Trial
from bench.runs.prepare import TrialSpec, load_trial
from bench.runs.progress import Display
from bench.runs.records import Claim
from bench.runs.setup import Setup
from bench.runs.task import Task, without_paths
from methods.corpus import Array
from methods.embeddings import Embeddings
from methods.errors import Skip, UserError


@cache
def design() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("arms.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Measured:
    embeddings: Embeddings
    ranks: Ranks
    clusters: Array
    details: dict[str, Any]

    @property
    def hits(self) -> Array:
        return self.ranks.recall(20)

    def scores(self) -> dict[str, float]:
        return {"R@20": round(float(self.hits.mean()), 6), "N@20": round(float(self.ranks.ndcg(20).mean()), 6)}


class Lab:
    def __init__(self, setup: Setup, warm: TrialSpec, cold: TrialSpec, seed: int, display: Display) -> None:
        self.setup, self.specs, self.seed, self.display = setup, {"warm": warm, "cold": cold}, seed, display
        self.subject = setup.plan(setup.registry(), design()["subject"])
        self.notes: list[str] = []

    @property
    def trial(self) -> Trial:
        return load_trial(self.specs["warm"])

    def measure(
        self, arm: str, settings: Mapping[str, Any] | None = None, trained: str = "warm", asked: str = "warm"
    ) -> Measured:
        """Train under one setting, and score on the queries and candidates of one."""
        recipe, subject = design()["arms"][arm], self.subject.name
        encoder = self.subject.config[design()["encoder_setting"]]
        changed = {**self.setup.overrides.get(subject, {}), **recipe.get("settings", {}), **(settings or {})}
        setup = replace(self.setup, overrides={**self.setup.overrides, subject: changed})
        task = Task(setup, self.specs[trained], recipe.get("method", subject).format(encoder=encoder), self.seed)
        label = " ".join([task.spec.source.name, trained, arm, *map(str, (settings or {}).values())])
        self.display.start(label)
        trial, model = load_trial(task.spec), task.model(self.display.report)
        try:
            embeddings = model.embed(trial.items(trial.embedded))
        except Skip as skip:
            raise UserError(f"The study cannot run on {task.spec.source.name}: {task.method} {skip}") from None
        provenance = model.context.provenance
        trained_here = provenance.details.get("training_pairs") and task.method == subject
        said = [f"backbone {provenance.backbone}", *provenance.notes] if trained_here else []
        self.notes += [note for note in map(without_paths, said) if note not in self.notes]
        test = load_trial(self.specs[asked])
        ranks = rank(embeddings, test.queries, test.candidates)
        self.display.say(f"{label}: R@20 {ranks.recall(20).mean():.4f}")
        return Measured(embeddings, ranks, self.setup.board(self.specs[asked]).clusters, provenance.details)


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
