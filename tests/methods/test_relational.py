import numpy as np
import pytest
import torch
from recbole.model.general_recommender import SGL, LightGCN
from recbole.model.loss import BPRLoss
from torch_geometric.nn import GCNConv

import bench
from methods.fused.gcn_learner import SymmetricConv
from methods.learning import pairwise
from methods.learning.graph import Graph
from methods.registry import discover
from methods.relational.adapter import build
from methods.relational.sequence_learners import GRU4Rec, SASRec, histories, make_model
from methods.relational.table_learners import ItemLightGCN

PAIRS = np.array([[0, 1], [0, 2], [1, 2], [2, 3], [3, 5]])


def test_importing_recbole_leaves_anomaly_detection_off():
    assert not torch.is_anomaly_enabled()


def test_the_graph_is_normalised_by_hand_and_stays_symmetric_under_dropout():
    graph = Graph(PAIRS, 6, "cpu")
    assert graph.normalised().to_dense()[2].tolist() == pytest.approx([6**-0.5, 6**-0.5, 0, 6**-0.5, 0, 0])
    torch.manual_seed(0)
    dropped = graph.normalised(0.5).to_dense()
    assert 0 < dropped.count_nonzero() < 10
    assert torch.equal(dropped, dropped.T)


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_propagation_equals_recboles_in_value_and_gradient(layers):
    model = build(ItemLightGCN, 0, 6, "cpu", embedding_size=4, n_layers=layers, reg_weight=0, require_pow=True)
    adjacency, weights = Graph(PAIRS, 6, "cpu").normalised(), torch.randn(6, 4)
    model.norm_adj_matrix = adjacency.to_sparse_coo()
    outputs = [model(adjacency), LightGCN.forward(model)[1], SGL.forward(model, model.norm_adj_matrix)[1]]
    gradients = [torch.autograd.grad((output * weights).sum(), model.item_embedding.weight)[0] for output in outputs]
    for stock in (1, 2):
        torch.testing.assert_close((outputs[0], gradients[0]), (outputs[stock], gradients[stock]))


def test_the_convolution_equals_torch_geometrics():
    ours, stock, features = SymmetricConv(4, 4, normalize=False), GCNConv(4, 4), torch.randn(6, 4, requires_grad=True)
    ours.load_state_dict(stock.state_dict())
    edges = torch.from_numpy(np.concatenate([PAIRS, PAIRS[:, ::-1]]).T.copy())
    outputs = [ours(features, Graph(PAIRS, 6, "cpu", self_loops=True).normalised()), stock(features, edges)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(output.square().sum(), features) for output in outputs))


def test_shared_negatives_give_recboles_bpr_loss_over_their_triples():
    anchors, positives, negatives = torch.randn(5, 3), torch.randn(5, 3), torch.randn(6, 3)
    triples = [(row, other) for row in range(5) for other in range(6) if row // 2 == other // 2]
    rows, others = map(list, zip(*triples, strict=True))
    expected = BPRLoss()((anchors * positives)[rows].sum(1), (anchors[rows] * negatives[others]).sum(1))
    torch.testing.assert_close(pairwise.bpr_loss(*pairwise.pair_scores(anchors, positives, negatives, 2)), expected)


@pytest.mark.parametrize("kind", ["gru4rec", "sasrec", "caser"])
def test_one_pass_equals_recboles_forward_on_every_prefix(kind, monkeypatch):
    model = make_model(kind, 9, discover()[kind].method.Config(dim=8), "cpu").eval()
    if kind == "caser":
        torch.nn.init.zeros_(model.user_embedding.weight)
    history = torch.tensor([[3, 1, 4, 1, 5, 9]])
    outputs = model.after_each(history)
    if kind != "caser":
        monkeypatch.setattr(type(model), "gather_indexes", {"gru4rec": GRU4Rec, "sasrec": SASRec}[kind].gather_indexes)
    for length in range(1, 7):
        prefix = history[0, :length].tolist()
        if kind == "caser":
            expected = model(torch.tensor([0]), torch.tensor([([0] * 4 + prefix)[-4:]]))
        else:
            expected = model(torch.tensor([prefix + [0] * (20 - length)]), torch.tensor([length]))
        torch.testing.assert_close(outputs[:, length - 1], expected)


def test_long_histories_are_cut_so_that_every_step_is_trained_once():
    pieces = histories(np.arange(1, 11), np.array([0] * 8 + [1] * 2), longest=3)
    assert [group.tolist() for group in pieces] == [[[7, 8], [9, 10]], [[1, 2, 3, 4], [4, 5, 6, 7]]]


def test_each_model_learns_and_stops_on_validation(shop, tmp_path):
    results = bench.run("random,REL-only", shop, settings="warm", out=tmp_path).set_index("method")
    assert (results["recall@20"].drop("random") > 1.5 * results["recall@20"]["random"]).all()
    assert (results["notes"] == "").all()
