"""Fine-tune an encoder on items, or pre-train it on related pairs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cirp.devices import floating, native_precision
from cirp.encoder import Encoder, content_columns
from cirp.errors import CirpError
from cirp.head import Head, even_sample
from cirp.pairs import checked_pairs
from cirp.settings import BlipSettings, FinetuneSettings, PretrainSettings, TrainSettings
from cirp.training.data import TrainingSet
from cirp.training.launch import launch, needs_launch
from cirp.training.local import train_here
from cirp.training.loop import Encode, Run
from cirp.vectors import Array, Modality


def pretrain(
    encoder: Encoder,
    titles: Sequence[str | None],
    images: Sequence[str | Path | None],
    pairs: ArrayLike,
    settings: PretrainSettings | None = None,
    run: Run | None = None,
    weights: ArrayLike | None = None,
) -> int:
    """Train `encoder` in place by ITC + CIC on `pairs` of item rows. Returns how many pairs had content to train on.

    With `weights`, one for each pair, pairs are drawn in proportion to them.
    """
    settings, columns = settings or PretrainSettings(), _readable(encoder, titles, images)
    if not (settings.itc or settings.cic):
        raise CirpError("Both losses are off, so there is nothing to train. Turn on itc or cic.")
    pairs = checked_pairs(pairs, len(columns["text"]))
    if weights is not None:
        weights = np.asarray(weights, dtype=np.float64)
        if weights.shape != (len(pairs),) or not ((weights > 0) & np.isfinite(weights)).all():
            raise CirpError(f"The weights do not fit. Give a positive number for each of the {len(pairs)} pairs.")
    data = TrainingSet.of(columns, pairs, weights)
    if not len(data.examples):
        raise CirpError("No pair joins two items that have a title or an image. Give those items' content.")
    return _train(encoder, columns, data, settings, run or Run())


def finetune(
    encoder: Encoder,
    titles: Sequence[str | None],
    images: Sequence[str | Path | None],
    settings: FinetuneSettings | None = None,
    run: Run | None = None,
) -> int:
    """Train `encoder` in place by ITC, and with `BlipSettings` by ITM and LM too. Returns the items trained on."""
    settings, columns = settings or FinetuneSettings(), _readable(encoder, titles, images)
    complete = np.flatnonzero((columns["text"] != "") & (columns["image"] != ""))
    if not len(complete):
        raise CirpError("Fine-tuning aligns titles with images. Give items that have both, and a two-tower backbone.")
    if isinstance(settings, BlipSettings) and encoder.source.kind != "blip":
        raise CirpError(f"BlipSettings need BLIP, not {encoder.source.label}. Use FinetuneSettings.")
    return _train(encoder, columns, TrainingSet.of(columns, complete[:, None]), settings, run or Run())


def starting_head(encoder: Encoder, columns: dict[Modality, Array], encode: Encode) -> Head:
    """Where the training of the encoder's next head starts. It is fitted on all items, or on an even sample."""
    present = {modality: column[column != ""] for modality, column in columns.items() if any(column)}
    vectors = {modality: encode(modality, even_sample(column).tolist()) for modality, column in present.items()}
    return Head.untrained(vectors, encoder.heads)


def _readable(
    encoder: Encoder, titles: Sequence[str | None], images: Sequence[str | Path | None]
) -> dict[Modality, Array]:
    columns = content_columns(titles, images)
    if "image" not in encoder.source.modalities:
        columns["image"][:] = ""
    return columns


def _train(
    encoder: Encoder, columns: dict[Modality, Array], data: TrainingSet, settings: TrainSettings, run: Run
) -> int:
    if settings.precision == "auto":
        settings = settings.model_copy(update={"precision": floating(native_precision(encoder.device.type))})
    if run.folder is not None:
        Path(run.folder).mkdir(parents=True, exist_ok=True)
    if settings.layers == 0:
        encode = run.encode or _encoded_once(encoder, run)
        head = starting_head(encoder, columns, encode)
        data.vectors = {kind: head(kind, encode(kind, contents)) for kind, contents in data.contents.items()}
        train_here(encoder, data, settings, run, head)
    else:
        encoder.backbone.max_tokens, encoder.tuned = encoder.backbone.token_limit(settings.max_tokens), True
        if needs_launch(run.devices):
            launch(encoder, data, settings, run)
        else:
            train_here(encoder, data, settings, run, head=None)
    return len(data.examples)


def _encoded_once(encoder: Encoder, run: Run) -> Encode:
    """`Encoder.encode`, which remembers its answers and reports its progress."""
    known: dict[Modality, dict[str, Array]] = {"text": {}, "image": {}}

    def encode(modality: Modality, contents: list[str]) -> Array:
        new, done = [content for content in dict.fromkeys(contents) if content not in known[modality]], 0

        def advance(steps: int) -> None:
            nonlocal done
            run.report("encoding", done := done + steps, len(new))

        known[modality].update(zip(new, encoder.encode(modality, new, advance), strict=True))
        return np.stack([known[modality][content] for content in contents])

    return encode
