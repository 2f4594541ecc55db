import numpy as np
import pytest
import torch
from torch_geometric.nn import LightGCN
from torch_geometric.utils import to_undirected

from cirp import CirpError, GraphSettings, prune, pruning
from cirp.autoencoder import AutoEncoder
from cirp.lightgcn import Graph, propagate
from cirp.pairs import distinct_edges, keep_best
from cirp.stopping import stop_early


def random_edges(seed, nodes=60, edges=300):
    return distinct_edges(np.random.default_rng(seed).integers(nodes, size=(edges, 2)))


def communities():
    """Ten groups of 30 items, with a few stray edges between groups."""
    random = np.random.default_rng(0)
    inside = random.integers(30, size=(2_000, 2)) + 30 * random.integers(10, size=(2_000, 1))
    return distinct_edges(np.concatenate([inside, random.integers(300, size=(200, 2))]))


def test_propagation_equals_torch_geometrics_lightgcn_in_value_and_gradient():
    graph, stock, weights = Graph(random_edges(0), 60), LightGCN(60, 8, 3, alpha=1.0), torch.randn(60, 8)
    table = stock.embedding.weight
    outputs = propagate(graph.normalised(), table, 3), stock.get_embedding(to_undirected(graph.edges))
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad((output * weights).sum(), table) for output in outputs))


def test_an_edge_is_dropped_in_both_directions():
    torch.manual_seed(0)
    edges = random_edges(0)
    dropped = Graph(edges, 60).normalised(dropout=0.25).to_dense()
    assert dropped.count_nonzero() == pytest.approx(0.75 * 2 * len(edges), rel=0.1)
    assert torch.equal(dropped, dropped.T)


def test_loss_and_gradient_are_those_of_equations_1_to_3():
    edges = random_edges(0)
    model, linked = AutoEncoder(edges, 60, GraphSettings(graph_dim=8), 0), torch.zeros(60, 60)
    items, related = torch.from_numpy(edges).T
    linked[items, related] = linked[related, items] = 1
    mean = linked / linked.sum(1, keepdim=True)
    vectors = model.table + mean @ model.table + mean @ mean @ model.table
    scores, others = vectors @ vectors.T, torch.from_numpy(np.random.default_rng(1).integers(60, size=len(edges)))
    valid = (linked[items, others] == 0) & (items != others)
    expected = -(scores[items, related] - scores[items, others])[valid].sigmoid().log().sum() / len(edges)
    loss = model.loss(items, related, others)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, model.table) for each in (loss, expected)))


def test_early_stopping_reads_no_further_than_its_patience():
    scores = iter([0.1, 0.3, 0.3001, 0.2, 0.9])
    assert stop_early(scores, patience=2) == (2, 0.3)
    assert list(scores) == [0.9]
    assert stop_early([0.0, 0.0, 0.0], patience=5) == (1, 0.0)


def test_recall_equals_a_loop():
    train, held_out, _ = pruning.split_edges(random_edges(0), 0)
    model, hits = AutoEncoder(train, 60, GraphSettings(), 0), []
    vectors = model.embeddings()
    for item, target in held_out.tolist():
        known = {item, *train[(train == item).any(1)].flatten().tolist()}
        ranked = [other for other in (vectors @ vectors[item]).argsort(descending=True).tolist() if other not in known]
        hits.append(target in ranked[:20])
    assert model.recall(held_out) == pytest.approx(np.mean(hits))


@pytest.mark.parametrize("seed", range(8))
def test_each_item_keeps_its_best_neighbours(seed):
    edges, random = random_edges(seed), np.random.default_rng(seed)
    scores, ratio = random.normal(size=len(edges)), random.random()
    pairs = keep_best(edges, scores, ratio, seed)
    for item in np.unique(edges):
        touching = (edges == item).any(1)
        best_first = (edges[touching].sum(1) - item)[np.argsort(-scores[touching])]
        kept = pairs[pairs[:, 0] == item, 1]
        assert abs(len(kept) - (1 - ratio) * len(best_first)) < 1
        assert set(kept) == set(best_first[: len(kept)])


def test_the_ratio_holds_for_items_with_one_neighbour():
    edges = np.arange(10_000).reshape(-1, 2)
    assert len(keep_best(edges, np.zeros(5_000), 0)) == 10_000
    assert len(keep_best(edges, np.zeros(5_000), 0.9)) == pytest.approx(1_000, rel=0.1)


def test_pruning_drops_stray_edges_first():
    edges = communities()
    pairs = prune(edges, 0.3, GraphSettings(graph_dim=16))
    before, after = ((each[:, 0] // 30 != each[:, 1] // 30).mean() for each in (edges, pairs))
    assert after < before / 4
    np.testing.assert_array_equal(pairs, prune(edges[::-1, ::-1], 0.3, GraphSettings(graph_dim=16)))


def test_held_out_edges_choose_the_settings(monkeypatch):
    edges = communities()
    parts = pruning.split_edges(edges, 0)
    assert [len(part) / len(edges) for part in parts] == pytest.approx([0.8, 0.1, 0.1], abs=0.01)
    np.testing.assert_array_equal(distinct_edges(np.concatenate(parts)), edges)
    monkeypatch.setattr(pruning, "PAPER_GRID", {"graph_dim": (1, 16)})
    _, choice = pruning.score_edges(edges, GraphSettings(graph_search=True, graph_steps=30))
    assert choice.settings.graph_dim == 16 and choice.test_recall > 0.5


def test_edge_cases():
    assert prune([], 0.5).shape == prune([[3, 3]], 0.5).shape == (0, 2)
    assert sorted(prune([[5, 2], [2, 5]], 0).tolist()) == [[2, 5], [5, 2]]
    assert len(prune([[0, 1], [1, 2], [0, 2]], 0.5, GraphSettings(graph_steps=2))) == 3
    with pytest.raises(CirpError, match="share to drop"):
        prune([[0, 1]], 30)
