"""Training loops for RecBole's Caser, GRU4Rec and SASRec, and their encoding of seeds.

RecBole trains on every prefix of a history as a sample of its own. Here one pass scores all positions of a history.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from methods import Context, Corpus, Embeddings, Items, Skip
from methods.corpus import Array
from methods.embeddings import look_up, positions
from methods.learning import pairwise
from methods.relational.adapter import build
from methods.validation import spans

# This import turns on anomaly detection for the whole process, which slows all training. The block puts it back.
with torch.autograd.set_detect_anomaly(False):
    from recbole.model.sequential_recommender import Caser, GRU4Rec, SASRec

PADDING = 0


class AllPositions:
    """Makes a causal RecBole model return its output after every item, and not only after the last."""

    def gather_indexes(self, output: Tensor, gather_index: Tensor) -> Tensor:
        return output

    def after_each(self: Any, histories: Tensor) -> Tensor:
        return self(histories, histories.new_zeros(1))


class Gru(AllPositions, GRU4Rec):
    pass


class Attention(AllPositions, SASRec):
    pass


class Convolution(Caser):
    """Caser's forward pass with its convolutions as matrix products, which is several times quicker at this size."""

    def _init_weights(self, module: torch.nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, torch.nn.Embedding):
            # From RecBole's much smaller vectors, the model learns only popularity for many epochs.
            torch.nn.init.normal_(module.weight, std=module.embedding_dim**-0.5)

    def after_each(self, histories: Tensor) -> Tensor:
        width, dim = self.max_seq_length, self.embedding_size
        padded = functional.pad(self.item_embedding(histories), (0, 0, width - 1, 0))
        windows = torch.cat([padded[:, start : start + histories.shape[1]] for start in range(width)], dim=2)
        # One row of filters for each filter height and each place in the window.
        places = [(conv, start) for conv in self.conv_h for start in range(width - conv.kernel_size[0] + 1)]
        filters = [
            functional.pad(conv.weight.flatten(1), (start * dim, (width - start - conv.kernel_size[0]) * dim))
            for conv, start in places
        ]
        responses = functional.linear(windows, torch.cat(filters), torch.cat([conv.bias for conv, _ in places]))
        by_height = responses.unflatten(2, (len(places), self.n_h)).split(list(range(width, 0, -1)), dim=2)
        horizontal = torch.cat([each.max(dim=2).values for each in by_height], dim=2).relu()
        # The vertical convolution is linear and feeds a linear layer, so the two fold into one matrix.
        mix, of_vertical = self.conv_v.weight.flatten(1), self.fc1.weight[:, : self.fc1_dim_v].unflatten(1, (-1, dim))
        folded = torch.einsum("ovd,vw->owd", of_vertical, mix).flatten(1)
        hidden = functional.linear(self.dropout(windows), folded, self.fc1.bias + of_vertical.sum(2) @ self.conv_v.bias)
        hidden = hidden + functional.linear(self.dropout(horizontal), self.fc1.weight[:, self.fc1_dim_v :])
        # A bundle has no user, so the user's half of the last layer is left out.
        return functional.linear(hidden.relu(), self.fc2.weight[:, :dim], self.fc2.bias).relu()


def make_model(kind: str, items: int, config: Any, device: str) -> Any:
    shared = {"loss_type": "BPR", "MAX_ITEM_LIST_LENGTH": config.max_length, "embedding_size": config.dim}
    if kind == "gru4rec":
        model, own = Gru, {"hidden_size": config.hidden, "num_layers": config.layers, "dropout_prob": config.dropout}
    elif kind == "caser":
        model, own = Convolution, {"nh": 8, "nv": 4, "dropout_prob": config.dropout, "reg_weight": 0}
        own["MAX_ITEM_LIST_LENGTH"] = config.window
    else:
        model, own = Attention, {"hidden_size": config.dim, "inner_size": config.hidden, "n_layers": config.layers}
        own |= {"n_heads": config.heads, "hidden_dropout_prob": config.dropout, "attn_dropout_prob": config.dropout}
        own |= {"hidden_act": "gelu", "layer_norm_eps": 1e-12, "initializer_range": 0.02}
    made = build(model, 1, items + 1, device, **{**shared, **own})
    with torch.no_grad():
        made.item_embedding.weight[PADDING] = 0  # RecBole's initialisation overwrites it
    return made


class SequenceLearner:
    """Next-item prediction on each user's purchases: with BCE for SASRec, and BPR for the others."""

    def __init__(self, kind: str, corpus: Corpus, config: Any, context: Context) -> None:
        torch.manual_seed(context.seed)
        log = corpus.interactions
        useful = np.bincount(log.users)[log.users] > 1
        if not useful.any():
            raise Skip("no user or order in the log has two purchases")
        self.owners, tokens = np.unique(log.items[useful], return_inverse=True)
        self.config, self.loss = config, pairwise.bce_loss if kind == "sasrec" else pairwise.bpr_loss
        by_length = histories(tokens + 1, log.users[useful], config.max_length)
        self.histories = [torch.from_numpy(group).to(context.device) for group in by_length]
        self.model = make_model(kind, len(self.owners), config, context.device)
        self.optimiser = pairwise.adam(self.model, config)

    def _batches(self) -> Iterator[Tensor]:
        """Each batch holds histories of one length, so nothing is padded."""
        size = pairwise.batch_size_for(sum(group[:, 1:].numel() for group in self.histories), self.config)
        batches = [
            batch
            for group in self.histories
            for batch in group[torch.randperm(len(group))].chunk(-(-group[:, 1:].numel() // size))
        ]
        return (batches[at] for at in torch.randperm(len(batches)).tolist())

    def train_epoch(self) -> None:
        model, each = self.model.train(), self.config.negatives
        for batch in self._batches():
            outputs, following = model.after_each(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten()
            negatives = pairwise.draw_negatives(following, PADDING + 1, model.n_items, each)
            positive, negative = pairwise.gather(model.item_embedding.weight, following, negatives)
            pairwise.step(self.optimiser, self.loss(*pairwise.pair_scores(outputs, positive, negative, each)))

    def state(self) -> dict[str, Any]:
        return {
            "owners": self.owners,
            **{name: value.numpy(force=True) for name, value in self.model.state_dict().items()},
        }


def histories(tokens: Array, users: Array, longest: int) -> list[Array]:
    """Users' purchases cut into pieces of at most `longest` inputs and their targets, grouped by length."""
    _, starts, sizes = np.unique(users, return_index=True, return_counts=True)
    pieces = -(-(sizes - 1) // longest)
    firsts = np.repeat(starts, pieces) + longest * spans(np.zeros_like(pieces), pieces)
    lengths = np.minimum(np.repeat(starts + sizes, pieces) - firsts, longest + 1)
    return [tokens[firsts[lengths == length, None] + np.arange(length)] for length in np.unique(lengths)]


def embeddings_of(kind: str, config: Any, state: dict[str, Array], items: Items) -> Embeddings:
    """The item table, with the model itself as the encoder of seeds."""
    owners = state["owners"]
    with torch.random.fork_rng(devices=[]):  # scoring on validation must not change the course of training
        model = make_model(kind, len(owners), config, "cpu").eval()
    model.load_state_dict({name: torch.from_numpy(value) for name, value in state.items() if name != "owners"})
    tokens = np.append(positions(owners, items.ids) + 1, PADDING)
    table = look_up(state["item_embedding.weight"][1:], owners, items.ids)

    @torch.no_grad()
    def encode_seeds(seeds: Array) -> Array:
        # Seeds have no order. Sorting them gives one answer however they are listed, and moves unknown ones to the end.
        known = -np.sort(-tokens[seeds], axis=1)[:, : config.max_length]
        lengths, encoded = (known != PADDING).sum(axis=1), np.zeros((len(seeds), config.dim), dtype=np.float32)
        for length in np.unique(lengths[lengths > 0]):
            chosen = lengths == length
            encoded[chosen] = model.after_each(torch.from_numpy(known[chosen, :length]))[:, -1].numpy()
        return encoded

    return Embeddings(table.vectors, table.missing, encode_seeds=encode_seeds, similarity="dot")
