"""RecBole as its docs show it: atomic files, its Config, data loader and trainer."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.config import Config
from recbole.data import create_dataset
from recbole.data.utils import create_samplers, get_dataloader
from recbole.model.general_recommender import SGL, LightGCN
from recbole.utils import get_model, get_trainer, init_seed
from scipy import sparse

from methods import Corpus, Embeddings, Items
from methods.corpus import Array

NAMES = {
    "mfbpr": "BPR",
    "lightgcn": "LightGCN",
    "sgl": "SGL",
    "caser": "Caser",
    "gru4rec": "GRU4Rec",
    "sasrec": "SASRec",
}


class NumPy2Config(Config):
    def compatibility_settings(self) -> None:
        """The stock method refers to aliases that NumPy 2 has dropped."""


class MendedLightGCN(LightGCN):
    def get_norm_adj_mat(self) -> torch.Tensor:
        """The same matrix as the stock method's, which calls a SciPy method that is gone."""
        both = sparse.block_array([[None, self.interaction_matrix], [self.interaction_matrix.T, None]])
        scale = sparse.diags_array((both.sum(axis=1) + 1e-7) ** -0.5)
        return SGL.csr2tensor(self, scale @ both @ scale)


class StockRecBole:
    """A model with our size, batch and optimiser settings, on the same log or graph. Run it in a scratch folder."""

    def __init__(self, method: str, corpus: Corpus, ours: Any) -> None:
        self.method, log, pairs = method, corpus.interactions, corpus.relations.pairs
        users, items = (
            np.concatenate([pairs, pairs[:, ::-1]]).T if method in ("lightgcn", "sgl") else (log.users, log.items)
        )
        Path("log").mkdir(exist_ok=True)
        table = {"user_id:token": users, "item_id:token": items, "timestamp:float": np.arange(len(users))}
        pd.DataFrame(table).to_csv("log/log.inter", sep="\t", index=False)
        config = NumPy2Config(NAMES[method], "log", config_dict=_settings(method, ours))
        logging.disable(logging.WARNING)
        init_seed(0, reproducibility=False)
        self.dataset = create_dataset(config)
        parts = self.dataset.build()
        self.loader = get_dataloader(config, "train")(
            config, parts[0], create_samplers(config, self.dataset, parts)[0], True
        )
        self.model = (MendedLightGCN if method == "lightgcn" else get_model(NAMES[method]))(config, parts[0])
        self.trainer = get_trainer(config["MODEL_TYPE"], NAMES[method])(config, self.model)
        self._batches = self._endless()

    def _endless(self) -> Iterator[Any]:
        while True:
            yield from self.loader

    def train(self, steps: int) -> None:
        self.trainer._train_epoch((next(self._batches) for _ in range(steps)), 0)

    @torch.no_grad()
    def embed(self, items: Items) -> Embeddings:
        model, known = self.model.eval(), self.dataset.field2token_id["item_id"]
        tokens = np.array([known.get(str(item), 0) for item in items.ids])
        if self.method in ("lightgcn", "sgl"):
            return Embeddings(
                model.forward(*[model.train_graph] if self.method == "sgl" else [])[1].numpy()[tokens], tokens == 0
            )
        vectors = model.item_embedding.weight.detach().numpy()[tokens]
        if self.method == "mfbpr":
            return Embeddings(vectors, tokens == 0)

        @torch.no_grad()
        def encode_seeds(seeds: Array) -> Array:
            histories = torch.zeros(len(seeds), model.max_seq_length, dtype=torch.long)
            histories[:, : seeds.shape[1]] = torch.from_numpy(np.append(tokens, 0)[seeds])
            lengths = torch.from_numpy((seeds >= 0).sum(axis=1))
            return (model(0 * lengths, histories) if self.method == "caser" else model(histories, lengths)).numpy()

        return Embeddings(vectors, tokens == 0, encode_seeds=encode_seeds, similarity="dot")


def _settings(method: str, ours: Any) -> dict[str, Any]:
    settings = {
        "data_path": ".",
        "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
        "eval_args": {"split": {"RS": [1, 0, 0]}, "order": "TO", "group_by": None, "mode": "full"},
        "use_gpu": False,
        "embedding_size": ours.dim,
        "learning_rate": ours.learning_rate,
        "weight_decay": ours.weight_decay,
        "train_batch_size": ours.batch_size,
        "n_layers": getattr(ours, "layers", None),
        "reg_weight": 0,
    }
    if method == "sgl":
        # Its contrast holds a batch-by-nodes matrix several times over, which would not fit at our batch size.
        settings |= {"ssl_tau": ours.temperature, "ssl_weight": ours.contrast_weight, "train_batch_size": 2048}
        settings |= {"drop_ratio": ours.edge_dropout}
    if hasattr(ours, "max_length"):
        settings |= {"loss_type": "BPR", "MAX_ITEM_LIST_LENGTH": getattr(ours, "window", ours.max_length)}
        settings |= dict.fromkeys(["dropout_prob", "hidden_dropout_prob", "attn_dropout_prob"], ours.dropout)
        settings |= {"hidden_size": ours.hidden if method == "gru4rec" else ours.dim}
        settings |= {"inner_size": getattr(ours, "hidden", None)}
    return settings
