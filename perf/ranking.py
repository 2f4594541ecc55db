"""Evaluation and the search behind `complete`, against the quickest plain ways to write them."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from bench.evaluate.best import best_candidates
from bench.evaluate.ranking import rank
from bench.runs.setup import Setup
from bench.serving.search import search_with_faiss
from methods import Embeddings, Queries
from methods.corpus import Array
from methods.embeddings import unit_rows
from perf.comparison import Comparison, race, warm_trial

WIDTH = 512
CATALOGUE, BUNDLES, SEEDS, K = 470_000, 1_000, 3, 10


def compare_evaluation(setup: Setup) -> Iterator[Comparison]:
    trial, rng = warm_trial("food", setup), np.random.default_rng(0)
    queries, count = trial.queries, len(trial.embedded)
    # Noise around a centre for each bundle, so that the metrics are far from 0 and from 1.
    vectors = rng.standard_normal((count, WIDTH), dtype=np.float32)
    vectors[queries.targets] += 0.35 * rng.standard_normal((queries.groups.max() + 1, WIDTH))[queries.groups]

    def plain() -> float:
        ones = np.ones(len(queries.seeds), np.float32)
        seeds = sparse.csr_array((ones, queries.seeds, queries.offsets), (len(queries), count))
        scores = (seeds @ vectors) @ unit_rows(vectors).T
        scores[queries.owners, queries.seeds] = -np.inf
        own = scores[np.arange(len(queries)), queries.targets]
        return float(((scores > own[:, None]).sum(axis=1) < 20).mean())

    def ours() -> float:
        return rank(Embeddings(vectors).checked(count), queries).means()["recall@20"]

    quality = f"R@20 {ours():.4f} against {plain():.4f}"
    yield Comparison(f"evaluating food, {WIDTH} wide", "sparse queries in NumPy", *race(ours, plain), quality)


def compare_completion(setup: Setup) -> Iterator[Comparison]:
    return (_completion(width) for width in (64, WIDTH))


def _completion(width: int) -> Comparison:
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((CATALOGUE, width), dtype=np.float32)
    seeds = rng.choice(CATALOGUE, (BUNDLES, SEEDS), replace=False)
    queries = Queries(seeds.ravel(), SEEDS * np.arange(BUNDLES + 1), np.full(BUNDLES, -1), np.arange(BUNDLES))

    def plain() -> Array:
        unit, found = functional.normalize(torch.from_numpy(vectors)).numpy(), []
        for block in np.split(seeds, BUNDLES // 250):
            scores = vectors[block].mean(axis=1) @ unit.T  # NumPy's BLAS is quicker than torch's and faiss's
            np.put_along_axis(scores, block, -np.inf, axis=1)
            found.append(torch.from_numpy(scores).topk(K).indices.numpy())
        return np.concatenate(found)

    def ours() -> Array:
        return best_candidates(Embeddings(vectors), queries, np.arange(CATALOGUE), K, search_with_faiss)[0]

    quality = f"{(ours() == plain()).mean():.2%} of answers the same"
    work = f"searching {CATALOGUE:,} items for {BUNDLES:,} bundles, {width} wide"
    return Comparison(work, "NumPy's product and torch's `topk`", *race(ours, plain), quality)
