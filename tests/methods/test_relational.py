from importlib import import_module

import numpy as np
import pytest
import torch
from recbole.data.interaction import Interaction
from scipy import sparse

import bench
from bench.runs.experiment import model_of
from cirp.lightgcn import propagate
from methods import Input, Skip, UserError
from methods.corpus import Relations
from methods.learning import graph, pairwise
from methods.registry import discover
from methods.relational import adapter, data, learner, models
from methods.relational.quick import pieces

NEGATIVES = 3
SEQUENTIAL, PAIRWISE = ("caser", "gru4rec", "sasrec"), {"loss": "pairwise", "popular_share": 0}


def quick_learner(name, shop, **settings):
    model = model_of(name, shop, overrides={name: {"dim": 8, "negatives": NEGATIVES, **settings}})
    return model.method.learner(model.context.corpus, model.context)


def any_model(name, shop, **settings):
    return model_of("recbole", shop, profile="smoke", overrides={"recbole": {"model": name, **settings}})


def as_recbole_samples(quick, batch):
    """The positive pairs of a quick batch, one to a row."""
    if quick.name == "Caser":
        return batch
    if quick.name == "BPR":
        return Interaction({"user_id": batch[0], "item_id": batch[1]})
    if quick.name in ("LightGCN", "SGL"):
        return Interaction({"user_id": batch[0] + 1, "item_id": batch[1] + 1})
    steps = [(row[:length], row[length]) for row in batch.tolist() for length in range(1, len(row))]
    histories = [history + [0] * (20 - len(history)) for history, _ in steps]
    return adapter.history_samples(np.array([item for _, item in steps]), np.array(histories))


@pytest.mark.parametrize("name", ["mfbpr", "lightgcn", "sgl", "caser", "gru4rec", "sasrec"])
def test_quick_training_has_recboles_loss_and_gradients(name, shop):
    pairwise_alone = {"sgl": {"contrast_weight": 0}} | dict.fromkeys(SEQUENTIAL, PAIRWISE)
    quick = quick_learner(name, shop, **pairwise_alone.get(name, {}))
    quick.train_epoch()
    model, batch = quick.model.train(), max(quick.batches(), key=lambda batch: getattr(batch, "shape", [0])[-1])
    samples = as_recbole_samples(quick, batch)
    torch.manual_seed(1)
    shared = pairwise.draw_negatives(samples["item_id"], 1, model.n_items, NEGATIVES).view(-1, NEGATIVES)
    triples = samples.repeat_interleave(NEGATIVES)
    triples["neg_item_id"] = shared[torch.arange(len(samples)) // NEGATIVES].flatten()
    expected = model.calculate_loss(triples).sum() / (len(triples) if name == "sgl" else 1)  # SGL sums over its batch
    torch.manual_seed(1)
    loss = quick.loss(batch)
    torch.testing.assert_close(loss, expected)
    gradients = [torch.autograd.grad(each, model.parameters(), materialize_grads=True) for each in (loss, expected)]
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-3)
    if name in ("lightgcn", "sgl"):
        torch.testing.assert_close(quick.item_vectors()[1:], models.ITEM_VECTORS[quick.name](model)[1:])


@pytest.mark.parametrize("name", SEQUENTIAL)
def test_the_quick_softmax_is_recboles_when_every_item_is_a_negative(name, shop, monkeypatch):
    items = quick_learner(name, shop).model.n_items
    quick = quick_learner(name, shop, negatives=items)
    quick.train_epoch()
    model, batch = quick.model.train(), max(quick.batches(), key=lambda batch: getattr(batch, "shape", [0])[-1])
    samples = as_recbole_samples(quick, batch)
    monkeypatch.setattr(pairwise, "draw_negatives", lambda *_: torch.arange(items).repeat(-(-len(samples) // items)))
    losses = quick.loss(batch), model.calculate_loss(samples).sum()
    torch.testing.assert_close(*losses)
    gradients = [torch.autograd.grad(each, model.parameters(), materialize_grads=True) for each in losses]
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-3)


def test_the_stated_share_of_each_groups_negatives_follows_popularity():
    negatives = pairwise.draw_negatives(torch.full((25,), 7), 10, 20, each=10, popular_share=0.4).view(3, 10)
    assert (negatives == 7).sum(1).tolist() == [4, 4, 4]
    assert ((negatives >= 10) & (negatives < 20)).sum(1).tolist() == [6, 6, 6]


def test_the_quick_contrast_is_recboles_when_the_batch_holds_every_item(shop):
    quick = quick_learner("sgl", shop, edge_dropout=0.3)
    quick.batches()
    model, nodes = quick.model, torch.arange(quick.model.n_items - 1)
    table = model.item_embedding.weight[1:]
    first, second = (propagate(view, table, model.n_layers) for view in quick.links.views)
    both_sides = model.calc_ssl_loss(nodes, nodes, first, second, first, second) / model.ssl_weight
    torch.testing.assert_close(quick.links.contrast(table, nodes), both_sides / 2 / len(nodes))


@pytest.mark.parametrize("name", ["mfbpr", "lightgcn", "sgl", "caser", "gru4rec", "sasrec"])
def test_the_paper_profile_trains_through_recboles_loss(name, shop, monkeypatch):
    model = model_of(name, shop, profile="paper")
    stock = model.method.learner(model.context.corpus, model.context)
    batch = next(iter(stock.batches()))[:8]
    stock.loss(batch).backward()
    assert stock.model.item_embedding.weight.grad[batch["neg_item_id"]].any()
    embeddings = model.method.apply(stock.state(), model.context.corpus.items).checked(len(model.context.corpus))
    assert bool(embeddings.encode_seeds) == (name in SEQUENTIAL)  # as in section 4.1.2
    assert not embeddings.encode_seeds or embeddings.encode_seeds(np.array([stock.purchases.owners[:2]])).any()
    monkeypatch.setattr(stock.model, "calculate_loss", lambda _: "RecBole's")
    assert stock.loss(batch) == "RecBole's"


@pytest.mark.parametrize(
    ("name", "builder"), [("LightGCN", "get_norm_adj_mat"), ("SpectralCF", "get_laplacian_matrix")]
)
def test_the_mended_graphs_equal_recboles(name, builder, shop, monkeypatch):
    model = any_model(name, shop)
    mended = model.method.learner(model.context.corpus, model.context).model
    monkeypatch.setattr(sparse.dok_matrix, "_update", sparse.dok_matrix.update, raising=False)
    expected = getattr(adapter.get_model(name), builder)(mended)
    torch.testing.assert_close(getattr(mended, builder)().to_dense(), expected.to_dense())


def test_every_model_of_recbole_works_or_is_refused():
    with torch.autograd.set_detect_anomaly(False):
        packages = [import_module(f"recbole.model.{kind}_recommender") for kind in ("general", "sequential")]
    names = {name for package in packages for name, value in vars(package).items() if isinstance(value, type)}
    assert names <= {*models.WORKING, *models.REFUSED}
    assert not set(models.WORKING) & set(models.REFUSED)
    assert models.default_settings("LightGCN") == {"embedding_size": 64, "n_layers": 2, "reg_weight": 1e-5}


@pytest.mark.parametrize(
    ("name", "settings"),
    [("NGCF", {"hidden_size_list": [16]}), ("EASE", {}), ("MultiDAE", {"mlp_hidden_size": [64]}), ("SHAN", {})],
)
def test_a_model_of_each_kind_learns(name, settings, shop):
    model = any_model(name, shop, settings=settings, learning_rate=0.01)
    validation = model.context.validation(Input.RELATIONS)
    trained = model.method.learner(validation.train, model.context)
    for _ in range(3):
        trained.train_epoch()
    chance = validation.score(model_of("random", shop).embed(validation.items))
    assert validation.score(model.method.apply(trained.state(), validation.items)) > 2 * chance
    assert not torch.is_anomaly_enabled()
    np.testing.assert_equal(trained.state(), trained.state())  # no dropout is left on


def test_settings_that_recbole_refuses_are_the_users_mistake(shop):
    model = any_model("SASRec", shop, settings={"n_heads": 3})
    with pytest.raises(UserError, match="SASRec refuses these settings: The hidden size"):
        model.method.learner(model.context.corpus, model.context)


def test_a_sequential_model_ranks_by_its_own_prediction(shop):
    model = any_model("BERT4Rec", shop, max_length=5, settings='{"n_layers": 1, "hidden_size": 8}')
    corpus = model.context.corpus
    trained = model.method.learner(corpus, model.context)
    assert (trained.model.n_layers, trained.model.hidden_size) == (1, 8)
    trained.loss(next(iter(trained.batches()))).backward()
    embeddings = model.method.apply(trained.state(), corpus.items[trained.purchases.owners])
    scores = embeddings.encode_seeds(np.array([[2, 6, -1], [-1, -1, -1]])) @ embeddings.vectors.T
    history = Interaction({"item_id_list": torch.tensor([[7, 3, 0, 0, 0]]), "item_length": torch.tensor([2])})
    expected = trained.model.eval().full_sort_predict(history)[0, 1:].detach()
    np.testing.assert_allclose(scores, [expected, 0 * expected], atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "ksr"}, "KSR cannot run here, since it needs a knowledge graph"),
        ({"model": "NGFC"}, "Choose from ADMMSLIM"),
        ({"settings": "n_layers=3"}, "give a JSON object"),
        ({"settings": {"n_layers": 3}}, "BPR has no setting 'n_layers'. It has embedding_size"),
        ({"settings": {"embedding_size": 1.5}}, "takes a value like 64"),
        ({"model": "NAIS", "settings": {"pretrain_path": "model.pth"}}, "NAIS has no setting 'pretrain_path'"),
    ],
)
def test_bad_settings_are_refused_with_the_reason(settings, message, shop):
    with pytest.raises(UserError, match=message):
        model_of("recbole", shop, overrides={"recbole": settings})


def test_a_weight_for_every_pair_is_refused_on_a_large_log(shop, monkeypatch):
    monkeypatch.setattr(learner, "MOST_WEIGHTED_ITEMS", 10)
    model = any_model("EASE", shop)
    with pytest.raises(Skip, match="limited to 10 items"):
        model.method.learner(model.context.corpus, model.context)


def test_recbole_runs_only_by_name():
    assert "recbole" not in discover().select(["all", "rel-only"])
    assert discover().select(["recbole"]) == ["recbole"]


def test_histories_are_cut_so_that_every_step_is_trained_once():
    items, users = np.arange(1, 9), np.array([1] * 6 + [2] * 2)
    assert [group.tolist() for group in pieces(items, users, 3)] == [[[7, 8]], [[4, 5, 6]], [[1, 2, 3, 4]]]
    targets, histories = data.prefixes(data.Purchases(users, items, items), 3)
    assert targets.tolist() == [2, 3, 4, 5, 6, 8]
    assert histories.tolist() == [[1, 0, 0], [1, 2, 0], [1, 2, 3], [2, 3, 4], [3, 4, 5], [7, 0, 0]]


def test_only_a_dense_graph_is_thinned_to_its_strongest_relations(monkeypatch):
    pairs = np.array([[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]])
    relations = Relations(pairs, counts=np.array([9, 1, 1, 1, 1, 5]))
    assert len(graph.strongest(relations, 1)) == 6
    monkeypatch.setattr(graph, "DENSE", 2)
    assert graph.strongest(relations, 1).tolist() == [[0, 1], [2, 3]]
    assert len(graph.strongest(relations, 0)) == 6


def test_each_model_beats_popularity_and_stops_on_validation(shop, tmp_path):
    results = bench.run(
        "popularity,mfbpr,lightgcn,sgl,caser,gru4rec,sasrec", shop, settings="warm", out=tmp_path
    ).set_index("method")
    assert (results["recall@20"].drop("popularity") > 1.5 * results["recall@20"]["popularity"]).all()
    assert (results["notes"] == "").all()
