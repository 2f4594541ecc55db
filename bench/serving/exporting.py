"""Vectors to take home."""

from functools import partial
from pathlib import Path
from typing import Unpack

import pandas as pd

from bench.protocol.corpus import as_items
from bench.runs.experiment import Experiment
from bench.runs.setup import Options
from bench.serving.files import check_target
from bench.serving.shop import read_new_items
from bench.serving.training import Served, Training
from bench.vectors import SUFFIXES, VectorFile, read_vectors, write_vectors
from methods.context import Report
from methods.errors import UserError

REORDER_NOTE = "this is the first stage only: the method's reordering of its shortlist is left out"
SEED_ENCODER_NOTE = "the model's seed encoder is left out, so the mean of the seeds' vectors scores differently"


def export(
    dataset: str | Path,
    method: str,
    to: str | Path,
    *,
    new_items: str | Path | None = None,
    overwrite: bool = False,
    as_tested: bool = False,
    with_bundles: bool = False,
    seed: int = 0,
    **options: Unpack[Options],
) -> VectorFile:
    """Write the vectors of the whole catalogue, or of the products in the table `new_items`, and return them."""
    check_target(to, overwrite, SUFFIXES)
    training, experiment = Training.of(as_tested, with_bundles), Experiment.warm(method, dataset, seed, **options)
    table = read_new_items(new_items, experiment)
    experiment.do(partial(_export, training=training, to=Path(to).absolute(), overwrite=overwrite, new_items=table))
    return read_vectors(Path(to))


def _export(
    experiment: Experiment,
    report: Report,
    training: Training,
    to: Path,
    overwrite: bool,
    new_items: pd.DataFrame | None,
) -> None:
    served = Served(experiment, training)
    trial = served.trial
    if new_items is None:
        table, items = trial.catalogue.dataset.items, trial.items(trial.catalogue.positions)
    else:
        table, items = new_items, as_items(new_items, first_id=len(trial.corpus))
    embeddings = served.model(report).embed(items)
    if not embeddings.present.any():
        raise UserError(
            f"'{experiment.method}' has no vector for any of these items. Give them the content that it reads."
        )
    notes = [SEED_ENCODER_NOTE] * bool(embeddings.encode_seeds) + [REORDER_NOTE] * bool(embeddings.reorder)
    file = VectorFile(table["item_id"].to_numpy(object), embeddings, "; ".join(notes), served.seen())
    check_target(to, overwrite, SUFFIXES)  # the file may have appeared during the training
    write_vectors(to, file)
