"""Embeddings for the models that have no item vectors to rank by."""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.data.transform import InverseItemSequence
from scipy import sparse
from torch import Tensor

from methods import Embeddings, Items
from methods.corpus import Array
from methods.embeddings import look_up, positions
from methods.relational import adapter
from methods.relational.data import NOBODY, PADDING
from methods.relational.models import AUTOENCODERS

QUERIES_AT_ONCE = 64
"""Some models hold a vector for each query and item."""


def weights_as_embeddings(state: dict[str, Array], items: Items) -> Embeddings:
    """An item is its column of the weights as a candidate, and its row as a seed."""
    rows = look_up(state["table"], state["owners"], items.ids)
    return Embeddings(_one_hot(state["owners"], items), rows.missing, queries=rows.vectors, similarity="dot")


def model_as_embeddings(settings: adapter.Settings, state: dict[str, Array], items: Items) -> Embeddings:
    """The seeds' vector is the model's score for each item, from which an item's vector picks its own."""
    owners, model = state["owners"], _restored(settings, state)
    numbers = np.append(positions(owners, items.ids) + 1, PADDING)
    score = _scores_of_sets if settings["model"] in AUTOENCODERS else _scores_of_histories

    @torch.no_grad()
    def encode_seeds(seeds: Array) -> Array:
        # Seeds have no order. Sorting them gives one answer however they are listed, and moves unknown ones to the end.
        baskets = -np.sort(-numbers[seeds], axis=1)
        known = np.flatnonzero(baskets[:, 0] != PADDING)
        scores = np.zeros((len(seeds), len(owners)), dtype=np.float32)
        for start in range(0, len(known), QUERIES_AT_ONCE):
            rows = known[start : start + QUERIES_AT_ONCE]
            scores[rows] = score(model, settings, baskets[rows]).view(len(rows), -1)[:, 1:].numpy()
        return scores

    return Embeddings(_one_hot(owners, items), numbers[:-1] == PADDING, encode_seeds=encode_seeds, similarity="dot")


def _restored(settings: adapter.Settings, state: dict[str, Array]) -> Any:
    one_sample = _histories(np.ones((1, 1), dtype=np.int64), 1)
    with torch.random.fork_rng(devices=[]):  # scoring on validation must not change the course of training
        model = adapter.build_model(settings, adapter.ArrayDataset(settings, one_sample, NOBODY, len(state["owners"])))
    model.load_state_dict({name: torch.tensor(value) for name, value in state.items() if name != "owners"})
    return model.eval()


def _histories(baskets: Array, longest: int) -> Interaction:
    padded = np.pad(baskets[:, :longest], ((0, 0), (0, max(longest - baskets.shape[1], 0))))
    return adapter.history_samples(np.full(len(baskets), PADDING), padded)


def _scores_of_histories(model: Any, settings: adapter.Settings, baskets: Array) -> Tensor:
    histories = _histories(baskets, settings["MAX_ITEM_LIST_LENGTH"])
    if settings["transform"] == "inverse_itemseq":
        histories = InverseItemSequence(settings)(None, histories)
    return model.full_sort_predict(histories)


def _scores_of_sets(model: Any, settings: adapter.Settings, baskets: Array) -> Tensor:
    """Each basket becomes a user's history."""
    rows, columns = np.nonzero(baskets)
    samples = adapter.pair_samples(rows + 1, baskets[rows, columns])
    model.build_histroy_items(adapter.ArrayDataset(settings, samples, len(baskets), model.n_items - 1))
    return model.full_sort_predict(Interaction({adapter.USER: torch.arange(len(baskets)) + 1}))


def _one_hot(owners: Array, items: Items) -> sparse.csr_array:
    columns = positions(owners, items.ids)
    rows = np.flatnonzero(columns >= 0)
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns[rows])), shape=(len(items), len(owners)))
