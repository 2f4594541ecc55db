"""Fine-tune an encoder on items, or pre-train it on related pairs."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import ArrayLike

from cirp.encoder import Encoder, content_columns
from cirp.errors import CirpError
from cirp.pairs import checked_pairs
from cirp.settings import FinetuneSettings, PretrainSettings, TrainSettings
from cirp.training.data import TrainingSet
from cirp.training.launch import launch, needs_launch
from cirp.training.loop import Report, run_loop
from cirp.vectors import Array, Modality


def _silent(description: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Run:
    """Where and how a training runs."""

    folder: str | Path | None = None
    """Gets the loss curves and the checkpoint. A run that was cut short goes on from there."""
    seed: int = 0
    devices: int = 1
    """Processes on this machine: one per GPU, or CPU processes if the encoder is on the CPU."""
    report: Report = _silent
    lower_states: Callable[[Modality, list[str]], Array] | None = None
    """Stands in for `Encoder.lower_states`, for a cache that outlives the run."""


def pretrain(
    encoder: Encoder,
    titles: Sequence[str | None],
    images: Sequence[str | Path | None],
    pairs: ArrayLike,
    settings: PretrainSettings | None = None,
    run: Run | None = None,
) -> int:
    """Train `encoder` in place by ITC + CIC on `pairs` of item rows. Returns how many pairs had content to train on."""
    settings, columns = settings or PretrainSettings(), content_columns(titles, images)
    if not (settings.itc or settings.cic):
        raise CirpError("Both losses are off, so there is nothing to train. Turn on itc or cic.")
    data = TrainingSet.of(
        titles, images if "image" in encoder.towers else (), checked_pairs(pairs, len(columns["text"]))
    )
    if not len(data.examples):
        raise CirpError("No pair joins two items that have a title or an image. Give those items' content.")
    return _train(encoder, data, settings if data.contents["image"] else settings.on_titles_alone(), run or Run())


def finetune(
    encoder: Encoder,
    titles: Sequence[str | None],
    images: Sequence[str | Path | None],
    settings: FinetuneSettings | None = None,
    run: Run | None = None,
) -> int:
    """Train `encoder` in place by ITC, and with `BlipSettings` by ITM and LM too. Returns the items trained on."""
    columns = content_columns(titles, images)
    complete = np.flatnonzero((columns["text"] != "") & (columns["image"] != ""))
    if not len(complete) or "image" not in encoder.towers:
        raise CirpError("Fine-tuning aligns titles with images. Give items that have both, and a two-tower backbone.")
    return _train(
        encoder, TrainingSet.of(titles, images, complete[:, None]), settings or FinetuneSettings(), run or Run()
    )


def _train(encoder: Encoder, data: TrainingSet, settings: TrainSettings, run: Run) -> int:
    encoder.prepare(settings.layers, settings.max_tokens)
    room = float(settings.cache_megabytes)
    for modality, contents in data.contents.items():
        varies = modality == "image" and settings.augment
        if contents and not varies and (size := len(contents) * encoder.state_megabytes(modality)) <= room:
            data.states[modality] = (run.lower_states or encoder.lower_states)(modality, contents)
            room -= size
    with TemporaryDirectory() if run.folder is None else nullcontext(str(run.folder)) as name:
        folder = Path(name)
        folder.mkdir(parents=True, exist_ok=True)
        if needs_launch(run.devices):
            launch(encoder, data, settings, run.seed, folder, run.report, run.devices)
        else:
            run_loop(encoder, data, settings, run.seed, folder, run.report)
    return len(data.examples)
