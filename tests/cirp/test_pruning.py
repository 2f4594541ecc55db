import numpy as np
import pytest
import torch
from torch_geometric.nn import LightGCN

from cirp import CirpError, GraphSettings, prune, pruning
from cirp.autoencoder import AutoEncoder
from cirp.pairs import distinct_edges, keep_best


def random_edges(seed, nodes=60, edges=300):
    return distinct_edges(np.random.default_rng(seed).integers(nodes, size=(edges, 2)))


def communities():
    """Ten groups of 30 items, with a few stray edges between groups."""
    random = np.random.default_rng(0)
    inside = random.integers(30, size=(2_000, 2)) + 30 * random.integers(10, size=(2_000, 1))
    return distinct_edges(np.concatenate([inside, random.integers(300, size=(200, 2))]))


def test_loss_and_gradient_equal_torch_geometrics():
    edges = torch.from_numpy(random_edges(0))
    ours, stock = AutoEncoder(edges, 60, GraphSettings(graph_dim=8), 0), LightGCN(60, 8, 2, alpha=1.0)
    stock.embedding.weight.data.copy_(ours.weight)
    items, related = edges.T
    others = torch.from_numpy(np.random.default_rng(1).integers(60, size=len(edges)))
    both = torch.cat([edges, edges.flip(1)])
    linked = {*map(tuple, both.tolist()), *((item, item) for item in range(60))}
    valid = torch.tensor([pair not in linked for pair in zip(items.tolist(), others.tolist(), strict=True)])
    margins = stock(both.T, edges.T) - stock(both.T, torch.stack([items, others]))
    expected, loss = -margins[valid].sigmoid().log().sum() / len(edges), ours.loss(items, related, others)
    torch.testing.assert_close(loss, expected)
    gradients = torch.autograd.grad(loss, ours.weight), torch.autograd.grad(expected, stock.embedding.weight)
    torch.testing.assert_close(*gradients)


def test_recall_equals_a_loop():
    train, held_out, _ = pruning.split_edges(torch.from_numpy(random_edges(0)), 0)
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
    parts = pruning.split_edges(torch.from_numpy(edges), 0)
    assert [len(part) / len(edges) for part in parts] == pytest.approx([0.8, 0.1, 0.1], abs=0.01)
    np.testing.assert_array_equal(distinct_edges(torch.cat(parts)), edges)
    monkeypatch.setattr(pruning, "PAPER_GRID", {"graph_dim": (1, 16)})
    _, choice = pruning.score_edges(edges, GraphSettings(graph_search=True, graph_steps=30))
    assert choice.settings.graph_dim == 16 and choice.test_recall > 0.5


def test_edge_cases():
    assert prune([], 0.5).shape == prune([[3, 3]], 0.5).shape == (0, 2)
    assert sorted(prune([[5, 2], [2, 5]], 0).tolist()) == [[2, 5], [5, 2]]
    assert len(prune([[0, 1], [1, 2], [0, 2]], 0.5, GraphSettings(graph_steps=2))) == 3
    with pytest.raises(CirpError, match="share to drop"):
        prune([[0, 1]], 30)
