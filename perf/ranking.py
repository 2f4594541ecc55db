"""Evaluation and completion, against the plain ways to write them."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from bench.evaluate.best import best_candidates
from bench.evaluate.ranking import rank
from bench.serving.search import search_with_faiss
from methods import Embeddings, Queries
from methods.corpus import Array
from perf.comparison import Comparison, best_of, warm_trial

WIDTH = 512
CATALOGUE, BUNDLES, SEEDS, K = 470_000, 1_000, 3, 10


def compare_evaluation(data_dir: Path) -> list[Comparison]:
    trial, rng = warm_trial("food", data_dir), np.random.default_rng(0)
    queries, count = trial.queries, len(trial.embedded)
    # Noise around a centre for each bundle, so that the metrics are far from 0 and from 1.
    vectors = rng.standard_normal((count, WIDTH), dtype=np.float32)
    vectors[queries.targets] += 0.35 * rng.standard_normal((queries.groups.max() + 1, WIDTH))[queries.groups]

    def one_hot() -> float:
        seeds, table = torch.zeros(len(queries), count), torch.from_numpy(vectors)
        seeds[queries.owners, queries.seeds] = 1
        scores = functional.normalize(seeds @ table) @ functional.normalize(table).T
        best = scores.masked_fill_(seeds > 0, -torch.inf).topk(20).indices
        return float((best == torch.from_numpy(queries.targets)[:, None]).any(dim=1).float().mean())

    theirs, baseline_seconds = best_of(5, one_hot)
    ours, seconds = best_of(5, lambda: rank(Embeddings(vectors).checked(count), queries).means()["recall@20"])
    quality = f"R@20 {ours:.4f} against {theirs:.4f}"
    baseline = "one-hot queries, product and `topk` in torch"
    return [Comparison(f"evaluating food, {WIDTH} wide", baseline, seconds, baseline_seconds, 4, quality)]


def compare_completion(data_dir: Path) -> list[Comparison]:
    return [_completion(width) for width in (64, WIDTH)]


def _completion(width: int) -> Comparison:
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((CATALOGUE, width), dtype=np.float32)
    seeds = rng.choice(CATALOGUE, (BUNDLES, SEEDS), replace=False)
    queries = Queries(seeds.ravel(), SEEDS * np.arange(BUNDLES + 1), np.full(BUNDLES, -1), np.arange(BUNDLES))

    def brute_force() -> Array:
        unit, found = vectors / np.linalg.norm(vectors, axis=1, keepdims=True), []
        for block in np.split(seeds, BUNDLES // 250):
            scores = vectors[block].mean(axis=1) @ unit.T
            np.put_along_axis(scores, block, -np.inf, axis=1)
            best = np.argpartition(scores, -K, axis=1)[:, -K:]
            found.append(np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, axis=1)), axis=1))
        return np.concatenate(found)

    def search() -> Array:
        return best_candidates(Embeddings(vectors), queries, np.arange(CATALOGUE), K, search_with_faiss)[0]

    theirs, baseline_seconds = best_of(2, brute_force)
    ours, seconds = best_of(2, search)
    work = f"completing {BUNDLES:,} bundles from {CATALOGUE:,} items, {width} wide"
    quality = f"{(ours == theirs).mean():.2%} of answers the same"
    return Comparison(work, "NumPy product and `argpartition`", seconds, baseline_seconds, 2, quality)
