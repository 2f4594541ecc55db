import itertools

import numpy as np
import pytest
import pytrec_eval
from scipy import sparse

from bench.evaluate import counting, ranking
from bench.evaluate.metrics import Ranks
from bench.evaluate.ranking import rank, reordered
from bench.evaluate.scoring import Scorer
from bench.protocol.queries import leave_one_out
from methods import Embeddings, UserError


@pytest.fixture(params=["one table", "tiles", "blocks"])
def any_tiling(request, monkeypatch):
    if request.param != "one table":
        monkeypatch.setattr(counting, "TABLE_SCORES", 700)
        monkeypatch.setattr(counting, "PIECE_NUMBERS", 300)
        monkeypatch.setattr(ranking, "TABLE_SCORES", 700)
        in_tiles = request.param == "tiles"
        monkeypatch.setattr(
            ranking,
            "_go_together",
            lambda scorer, queries: in_tiles and not scorer.embeddings.reorder and scorer.can_sum_seeds(queries),
        )


def random_queries(rng, items, bundles=60):
    members = [rng.choice(items, rng.integers(2, 6), replace=False) for _ in range(bundles)]
    return leave_one_out(np.repeat(np.arange(bundles), list(map(len, members))), np.concatenate(members))


def plain_scores(vectors, seed_side, missing, similarity, seeds, candidates):
    """Eq. 9 and 10, one query and one candidate at a time."""
    known = [seed for seed in seeds if not missing[seed]]
    mean = seed_side[known].mean(axis=0) if known else np.zeros(vectors.shape[1])
    scores = {}
    for item in set(candidates) - set(seeds):
        lengths = np.linalg.norm(mean) * np.linalg.norm(vectors[item]) if similarity == "cosine" else 1
        scores[item] = -np.inf if missing[item] else mean @ vectors[item] / (lengths or 1)
    return scores


def test_leave_one_out_by_hand():
    queries = leave_one_out(np.array([0, 0, 0, 1, 1]), np.array([5, 6, 7, 6, 8]))
    assert queries.targets.tolist() == [5, 6, 7, 6, 8]
    assert [part.tolist() for part in np.split(queries.seeds, queries.offsets[1:-1])] == [
        [6, 7],
        [5, 7],
        [5, 6],
        [8],
        [6],
    ]


def test_metrics_agree_with_trec_eval():
    rng = np.random.default_rng(0)
    vectors, queries = rng.normal(size=(80, 6)), random_queries(rng, 80)
    run, truth = {}, {}
    for number, seeds in enumerate(np.split(queries.seeds, queries.offsets[1:-1])):
        scores = plain_scores(vectors, vectors, np.zeros(80, bool), "cosine", seeds, range(80))
        run[str(number)] = {str(item): float(score) for item, score in scores.items()}
        truth[str(number)] = {str(queries.targets[number]): 1}
    expected = pytrec_eval.RelevanceEvaluator(truth, {"recall.5,10,20", "ndcg_cut.5,10,20"}).evaluate(run)
    found = rank(Embeddings(vectors).checked(80), queries).per_query((5, 10, 20))
    for metric, values in found.items():
        name = metric.replace("recall@", "recall_").replace("ndcg@", "ndcg_cut_")
        assert values == pytest.approx([expected[str(number)][name] for number in range(len(queries))])


@pytest.mark.parametrize(
    ("width", "is_sparse", "similarity", "asymmetric"),
    list(itertools.product([12, 150], [False, True], ["cosine", "dot"], [False, True])),
)
@pytest.mark.usefixtures("any_tiling")
def test_every_path_gives_the_plain_ranks(width, is_sparse, similarity, asymmetric):
    rng = np.random.default_rng(width)
    filled = rng.random((2, 50, width)) < rng.choice([0.05, 0.7], width)
    vectors, other = rng.normal(size=(2, 50, width)) * filled * rng.uniform(0.2, 5, (50, 1))
    vectors[1] = vectors[0]
    missing, candidates = rng.random(50) < 0.15, np.flatnonzero(rng.random(50) < 0.8)
    queries = random_queries(rng, 50)
    queries = queries[np.isin(queries.targets, candidates)]
    convert = sparse.csr_matrix if is_sparse else np.asarray
    embeddings = Embeddings(convert(vectors), missing, convert(other) if asymmetric else None, similarity=similarity)
    found = rank(embeddings.checked(50), queries, candidates)
    for number, seeds in enumerate(np.split(queries.seeds, queries.offsets[1:-1])):
        scores = plain_scores(vectors, other if asymmetric else vectors, missing, similarity, seeds, candidates)
        own, values = scores[queries.targets[number]], np.array(list(scores.values()))
        assert (found.above[number], found.tied[number]) == ((values > own).sum(), (values == own).sum())


def test_ties_give_the_mean_over_their_orders():
    ranks = Ranks(np.array([1, 0, 5]), np.array([3, 1, 2]))
    assert ranks.recall(3) == pytest.approx([2 / 3, 1, 0])
    assert ranks.ndcg(3) == pytest.approx([(1 / np.log2(3) + 1 / 2) / 3, 1, 0])


@pytest.mark.parametrize("width", [1, 7, 384, 513, 1500])
@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.usefixtures("any_tiling")
def test_constant_vectors_score_exactly_at_chance(width, is_flat, convert):
    rng = np.random.default_rng(1)
    queries = random_queries(rng, 203)
    vector = np.ones(width) if is_flat else rng.normal(size=width)
    ranks = rank(Embeddings(convert(np.tile(vector, (203, 1)))).checked(203), queries)
    assert ranks.recall(20) == pytest.approx(20 / (203 - queries.sizes))


def test_wide_flat_vectors_tie_with_their_copies_in_other_tiles(monkeypatch):
    """As those of a collapsed model. Their sums show how a product's rounding depends on its shape."""
    monkeypatch.setattr(counting, "TABLE_SCORES", 2**19)
    monkeypatch.setattr(ranking, "TABLE_SCORES", 2**19)
    vectors, queries = np.ones((1599, 1000)), leave_one_out(np.arange(4800) // 3, np.arange(4800) % 1599)
    vectors[798:, 750:] = 3
    found = rank(Embeddings(sparse.csr_array(vectors)).checked(1599), queries)
    assert not found.above.any() and set(found.tied) == {798 - 2, 801 - 2}


@pytest.mark.parametrize(("seeds_per_query", "together"), [(4, True), (400, False)])
def test_tiles_are_used_only_where_they_save_work(monkeypatch, seeds_per_query, together):
    monkeypatch.setattr(ranking, "TABLE_SCORES", 700)
    members = np.arange(10 * 401 * 5) % 500
    queries = leave_one_out(np.arange(len(members)) // (seeds_per_query + 1), members)
    assert ranking._go_together(Scorer(Embeddings(np.ones((500, 256))), np.arange(500)), queries) == together


@pytest.mark.parametrize("width", [12, 150])
@pytest.mark.usefixtures("any_tiling")
def test_progress_counts_each_query_once(width):
    rng, steps = np.random.default_rng(0), []
    queries = random_queries(rng, 50)
    rank(Embeddings(rng.normal(size=(50, width))).checked(50), queries, advance=steps.append)
    assert sum(steps) == len(queries)


def test_a_seed_encoder_replaces_the_mean():
    queries = leave_one_out(np.array([0, 0, 0, 1, 1]), np.array([0, 1, 2, 2, 3]))
    seen = []

    def always_item_three(seeds):
        seen.append(seeds.tolist())
        return np.tile(np.eye(4)[3], (len(seeds), 1))

    ranks = rank(Embeddings(np.eye(4), encode_seeds=always_item_three).checked(4), queries)
    assert seen == [[[1, 2], [0, 2], [0, 1], [3, -1], [2, -1]]]
    assert ranks.above.tolist() == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("shortlist", [1, 7, 100])
@pytest.mark.usefixtures("any_tiling")
def test_a_second_stage_sorts_the_shortlist_and_leaves_the_rest(shortlist):
    rng = np.random.default_rng(shortlist)
    vectors, liking, missing = rng.normal(size=(40, 5)), rng.normal(size=(40, 40)), rng.random(40) < 0.1
    candidates, queries = np.flatnonzero(rng.random(40) < 0.8), random_queries(rng, 40)
    queries = queries[np.isin(queries.targets, candidates) & ~missing[queries.targets]]
    embeddings = Embeddings(
        vectors, missing, reorder=lambda seeds, rows: liking[seeds[:, :1], rows], shortlist=shortlist
    )
    found = rank(embeddings.checked(40), queries, candidates)
    for number, seeds in enumerate(np.split(queries.seeds, queries.offsets[1:-1])):
        scores = plain_scores(vectors, vectors, missing, "cosine", seeds, candidates[~missing[candidates]])
        if missing[seeds].all():
            continue
        first = sorted(scores, key=scores.get, reverse=True)
        final = sorted(first[:shortlist], key=lambda item: -liking[seeds[0], item]) + first[shortlist:]
        assert (found.above[number], found.tied[number]) == (final.index(queries.targets[number]), 1)
        padded = np.array([[*first, -1]]), np.array([[*map(scores.get, first), -np.inf]])
        rows, values = reordered(embeddings, queries[number : number + 1], *padded)
        assert rows[0].tolist() == [*final, -1]
        assert (np.diff(values[0, :-1]) <= 0).all()


def test_a_second_stage_that_knows_nothing_scores_at_chance():
    queries = leave_one_out(np.arange(50) // 2, np.arange(50))
    blind = Embeddings(np.ones((50, 1)), reorder=lambda _, rows: np.zeros(rows.shape), shortlist=10)
    ranks = rank(blind.checked(50), queries)
    assert set(zip(ranks.above, ranks.tied, strict=True)) == {(0, 10), (10, 39)}
    assert ranks.recall(5).mean() == pytest.approx(5 / 49, abs=0.01)


@pytest.mark.parametrize("answer", [lambda _, rows: rows[:, :1], lambda _, rows: rows * np.nan])
def test_a_bad_second_stage_names_the_cause(answer):
    with pytest.raises(UserError, match="Give finite scores of shape"):
        rank(Embeddings(np.eye(4), reorder=answer).checked(4), leave_one_out(np.zeros(2, int), np.arange(2)))


@pytest.mark.parametrize(
    ("embeddings", "cause"),
    [
        (Embeddings(np.ones((2, 3))), r"shape \(2, 3\)"),
        (Embeddings(np.ones(3)), r"shape \(3,\)"),
        (Embeddings(np.array([[1.0], [np.nan], [1e300]])), "2 of the vectors hold NaN"),
        (Embeddings(sparse.csr_array(np.array([[1.0], [np.inf], [0]]))), "1 of the vectors hold NaN"),
        (Embeddings(np.ones((3, 2)), queries=np.ones((3, 4))), "query vectors have shape"),
        (Embeddings(np.ones((3, 2)), missing=np.array([0, 2])), "one boolean"),
        (Embeddings([["a"], ["b"], ["c"]]), "not a matrix of numbers"),
    ],
)
def test_bad_embeddings_name_the_cause(embeddings, cause):
    with pytest.raises(UserError, match=cause):
        embeddings.checked(3)
