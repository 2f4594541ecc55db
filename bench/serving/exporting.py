"""Vectors to take home."""

from pathlib import Path
from typing import Unpack

from bench.data.folder import read_items
from bench.protocol.corpus import as_items
from bench.runs.setup import Options, make_setup
from bench.serving.model import Model
from bench.vectors import VectorFile, check_suffix, write_vectors
from methods.errors import UserError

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
    setup, to = make_setup(**options), Path(to)
    check_suffix(to)
    if to.exists() and not overwrite:
        raise UserError(f"{to} exists. Choose another name, or give --overwrite.")
    model = Model.of(setup, dataset, method, seed)
    if new_items is None:
        catalogue = model.trial.catalogue
        item_ids = catalogue.dataset.items["item_id"].to_numpy(object)
        items = model.trial.items(catalogue.positions)
    elif not setup.registry()[model.task.method].cold:
        raise UserError(f"'{method}' needs an item's own purchases, so it cannot embed new items. See `bench list`.")
    else:
        table = read_items(Path(new_items))
        item_ids, items = table["item_id"].to_numpy(object), as_items(table, first_id=len(model.trial.corpus))
    embeddings = model.embed(items)
    if not embeddings.present.any():
        raise UserError(f"'{method}' has no vector for any of these items. Give them the content that it reads.")
    file = VectorFile(item_ids, embeddings, SEED_ENCODER_NOTE if embeddings.encode_seeds else "")
    write_vectors(to, file)
    return file
