"""Vectors to take home."""

from functools import partial
from pathlib import Path
from typing import Unpack

from bench.data.folder import read_items
from bench.protocol.corpus import as_items
from bench.runs.experiment import Experiment
from bench.runs.setup import Options
from bench.vectors import VectorFile, check_suffix, read_vectors, write_vectors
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
    seed: int = 0,
    **options: Unpack[Options],
) -> VectorFile:
    """Write the vectors of the whole catalogue, or of the products in the table `new_items`, and return them."""
    to = Path(to)
    check_suffix(to)
    if to.exists() and not overwrite:
        raise UserError(f"{to} exists. Choose another name, or give --overwrite.")
    experiment = Experiment.warm(method, dataset, seed, **options)
    if new_items is not None and not experiment.plan.entry.cold:
        raise UserError(f"'{method}' needs an item's own purchases, so it cannot embed new items. See `bench list`.")
    experiment.do(partial(_export, to=to.resolve(), new_items=Path(new_items).resolve() if new_items else None))
    return read_vectors(to)


def _export(experiment: Experiment, report: Report, to: Path, new_items: Path | None) -> None:
    trial = experiment.task.trial
    if new_items is None:
        table, items = trial.catalogue.dataset.items, trial.items(trial.catalogue.positions)
    else:
        table = read_items(new_items)
        items = as_items(table, first_id=len(trial.corpus))
    embeddings = experiment.model(report).embed(items)
    if not embeddings.present.any():
        raise UserError(
            f"'{experiment.method}' has no vector for any of these items. Give them the content that it reads."
        )
    notes = [SEED_ENCODER_NOTE] * bool(embeddings.encode_seeds) + [REORDER_NOTE] * bool(embeddings.reorder)
    write_vectors(to, VectorFile(table["item_id"].to_numpy(object), embeddings, "; ".join(notes)))
