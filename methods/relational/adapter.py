"""Builds RecBole's models, datasets and loaders from arrays.

Its own `Config` reads the command line, evaluates text, sets globals and fails on NumPy 2. Its `Dataset` reads files,
and downloads those that it does not find. So these two are stood in for, and all else is RecBole's.
"""

import io
import logging
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import numpy as np
import torch
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.data.transform import construct_transform
from recbole.data.utils import get_dataloader
from recbole.sampler import RepeatableSampler, Sampler
from recbole.utils import FeatureType, InputType, ModelType, get_model
from scipy import sparse
from torch import Tensor

from methods.corpus import Array
from methods.learning.stopping import TrainingConfig
from methods.relational.data import NOBODY, PADDING
from methods.relational.models import SEQUENTIAL, default_settings

USER, ITEM, HISTORY, LENGTH = "user_id", "item_id", "item_id_list", "item_length"
COMMON_SETTINGS = {
    "USER_ID_FIELD": USER,
    "ITEM_ID_FIELD": ITEM,
    "LIST_SUFFIX": "_list",
    "ITEM_LIST_LENGTH_FIELD": LENGTH,
    "LABEL_FIELD": "label",
    "NEG_PREFIX": "neg_",
    "require_pow": False,
    "single_spec": True,
    "worker": 0,
}


class Settings(dict[str, Any]):
    """Answers as RecBole's `Config` does: by key or by attribute, and with None for an unknown key."""

    def __missing__(self, key: str) -> None:
        return None

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]


def make_settings(model: str, changes: dict[str, Any], config: TrainingConfig, device: str, seed: int) -> Settings:
    """What RecBole's `Config` would hold: the model's defaults with `changes`, and how to draw its batches."""
    settings = Settings(COMMON_SETTINGS | default_settings(model) | changes)
    kind = ModelType.SEQUENTIAL if model in SEQUENTIAL else ModelType.GENERAL
    if kind is ModelType.SEQUENTIAL and settings["loss_type"] == "CE":
        sampling: dict[str, Any] = {"distribution": "none", "sample_num": "none"}
    else:
        sampling = {"distribution": "uniform", "sample_num": config.negatives}
    settings.update(model=model, MODEL_TYPE=kind, device=torch.device(device), seed=seed)
    settings.update(train_batch_size=config.batch_size, train_neg_sample_args=sampling)
    construct_transform(settings)  # adds the names of the fields that it will make
    return settings


class ArrayDataset(Dataset):
    """RecBole's dataset of `samples`. The counts of users and items leave out the padding."""

    def __init__(self, settings: Settings, samples: Interaction, users: int, items: int) -> None:
        self.config, self.logger = settings, logging.getLogger("recbole")
        self._get_preset()
        self._get_field_from_config()
        self.inter_feat, self.user_feat, self.item_feat = samples, None, None
        self.field2seqlen[HISTORY] = settings["MAX_ITEM_LIST_LENGTH"]
        for field, count in ((USER, users), (ITEM, items)):
            self.set_field_property(field, FeatureType.TOKEN, None, 1)
            self.field2id_token[field] = range(count + 1)


def pair_samples(users: Array, items: Array) -> Interaction:
    return Interaction({USER: torch.tensor(users), ITEM: torch.tensor(items)})


def history_samples(targets: Array, histories: Array) -> Interaction:
    columns = {USER: np.full(len(targets), NOBODY), ITEM: targets, HISTORY: histories}
    columns[LENGTH] = (histories != PADDING).sum(axis=1)
    return Interaction({field: torch.tensor(column) for field, column in columns.items()})


def build_model(settings: Settings, dataset: ArrayDataset) -> Any:
    # One of the sequential models turns on anomaly detection as it is imported, which slows all training.
    with torch.autograd.set_detect_anomaly(False):
        stock = get_model(settings["model"])
    if settings["model"] in ("GCMC", "LightGCN", "NGCF", "SpectralCF"):
        stock = type(stock.__name__, (CurrentSciPy, stock), {})
    # Some models print their internals, or advice on RecBole's command line.
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return stock(settings, dataset).to(settings["device"])


def build_loader(settings: Settings, dataset: ArrayDataset, model: Any) -> Any:
    """RecBole's training loader, with the negatives that the model's loss asks for."""
    negatives = settings["train_neg_sample_args"]["sample_num"]
    sampler = (RepeatableSampler if settings["model"] in SEQUENTIAL else Sampler)("train", dataset).set_phase("train")
    # The loader counts a sample once for each of its negatives.
    settings["train_batch_size"] *= 1 if negatives == "none" else negatives
    settings["MODEL_INPUT_TYPE"] = getattr(model, "input_type", InputType.PAIRWISE)
    return get_dataloader(settings, "train")(settings, dataset, sampler, shuffle=True)


class CurrentSciPy:
    """Four models build their graph with a SciPy method that is gone. These are the same matrices."""

    interaction_matrix: Any

    def get_norm_adj_mat(self) -> Tensor:
        return self._scaled_graph(-0.5, -0.5)

    def get_laplacian_matrix(self: Any) -> Tensor:
        return self.get_eye_mat(self.n_users + self.n_items) - self._scaled_graph(-1, 0)

    def _scaled_graph(self, row_power: float, column_power: float) -> Tensor:
        graph = sparse.block_array([[None, self.interaction_matrix], [self.interaction_matrix.T, None]], format="coo")
        degrees = graph.sum(axis=1) + 1e-7
        weights = torch.tensor(degrees[graph.row] ** row_power * degrees[graph.col] ** column_power).float()
        places = torch.tensor(np.stack(graph.coords))
        return torch.sparse_coo_tensor(places, weights, graph.shape, check_invariants=False)
