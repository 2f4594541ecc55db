"""What is trained on, and the batches drawn from it. A batch depends on the seed and its number alone."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cirp.backbones.backbone import Transform
from cirp.backbones.pixels import read_pixels
from cirp.settings import BlipSettings, TrainSettings
from cirp.vectors import MODALITIES, Array, Modality

ABSENT = -1


@dataclass
class TrainingSet:
    """Distinct titles and images are numbered in one run, titles first. Items that share one share its number."""

    contents: dict[Modality, list[str]]
    """Only the modalities that some item has."""
    examples: Array
    """The contents' numbers, of shape (examples, items, modalities). An example is a pair, or one item."""
    weights: Array | None = None
    """Examples are drawn in proportion to these. Without them, an epoch has each example once."""
    vectors: dict[Modality, Array] = field(default_factory=dict)
    """For training a head: the vector that it starts from, for each of `contents`."""

    @classmethod
    def of(cls, columns: dict[Modality, Array], groups: Array, weights: Array | None = None) -> TrainingSet:
        """The examples among `groups`, which are rows of items, whose items all have some content."""
        usable = ((columns["text"] != "") | (columns["image"] != ""))[groups].all(axis=1)
        used = np.flatnonzero(np.bincount(groups[usable].ravel()))
        numbers = np.full((len(columns["text"]), len(MODALITIES)), ABSENT)
        contents: dict[Modality, list[str]] = {}
        for modality in MODALITIES:
            rows = used[columns[modality][used] != ""]
            if values := columns[modality][rows].tolist():
                first = sum(map(len, contents.values()))
                places = {value: place for place, value in enumerate(dict.fromkeys(values), first)}
                numbers[rows, len(contents)] = [places[value] for value in values]
                contents[modality] = list(places)
        return cls(contents, numbers[groups[usable], : len(contents)], None if weights is None else weights[usable])


@dataclass(frozen=True)
class Schedule:
    """Every batch is full: an epoch's last one wraps round to its first examples."""

    batch_size: int
    epoch_steps: int
    steps: int

    @classmethod
    def of(cls, examples: int, settings: TrainSettings) -> Schedule:
        batch_size = min(settings.batch_size, examples)
        epoch_steps = math.ceil(examples / batch_size)
        if settings.max_steps:
            epoch_steps = min(epoch_steps, math.ceil(settings.max_steps / settings.epochs))
        steps = epoch_steps * settings.epochs
        return cls(batch_size, epoch_steps, min(steps, settings.max_steps or steps))


class Batch(NamedTuple):
    """One process's share of a step."""

    step: int
    size: int
    """The number of examples in all processes together."""
    first: int
    """Where this share begins among them."""
    shown: Tensor
    """Its examples. An item whose title or image is absent or damaged shows the other in its place."""
    numbers: Tensor
    """Its distinct contents, in order. Each is encoded once."""
    inputs: dict[Modality, Any]
    """A title, a transformed image or a vector for each of `numbers`."""
    captions: list[str]
    """For BLIP's matching: the titles in all processes."""

    @property
    def rows(self) -> Tensor:
        """`shown`, as positions in `numbers`."""
        return torch.searchsorted(self.numbers, self.shown)


@dataclass
class Batches:
    data: TrainingSet
    transform: Transform | None
    settings: TrainSettings
    seed: int
    rank: int = 0
    ranks: int = 1

    def __post_init__(self) -> None:
        self.schedule = Schedule.of(len(self.data.examples), self.settings)
        self._epoch, self._order = -1, np.arange(0)

    def of_step(self, step: int) -> Batch:
        joined = self.data.examples[self._rows(step)]
        first, last = (len(joined) * rank // self.ranks for rank in (self.rank, self.rank + 1))
        mine, inputs, found, offset = joined[first:last], {}, [], 0
        for slot, (modality, contents) in enumerate(self.data.contents.items()):
            wanted = np.unique(mine[..., slot])
            rows, loaded = self._load(modality, wanted[wanted != ABSENT] - offset, step)
            if len(rows):
                inputs[modality] = loaded
            found.append(rows + offset)
            offset += len(contents)
        numbers = np.concatenate(found)
        sound = np.isin(mine, numbers)
        shown = np.where(sound, mine, mine[..., ::-1])[np.all(np.any(sound, axis=2), axis=1)]
        matching = isinstance(self.settings, BlipSettings)
        captions = [self.data.contents["text"][number] for number in joined[:, 0, 0]] if matching else []
        return Batch(step, len(joined), first, torch.from_numpy(shown), torch.from_numpy(numbers), inputs, captions)

    def _rows(self, step: int) -> Array:
        """The examples of a step, in all processes together."""
        epoch, place = divmod(step, self.schedule.epoch_steps)
        size, count, weights = self.schedule.batch_size, len(self.data.examples), self.data.weights
        if epoch != self._epoch:
            self._epoch, random = epoch, np.random.default_rng([self.seed, epoch])
            if weights is None:
                self._order = random.permutation(count)
            else:
                self._order = random.choice(count, size * self.schedule.epoch_steps, p=weights / weights.sum())
        return self._order.take(np.arange(size) + place * size, mode="wrap")

    def _load(self, modality: Modality, rows: Array, step: int) -> tuple[Array, Any]:
        """The rows that are not damaged images, and their inputs."""
        if self.data.vectors:
            vectors = self.data.vectors[modality][rows]
            sound = vectors.any(axis=1)
            return rows[sound], torch.from_numpy(vectors[sound])
        contents = [self.data.contents[modality][row] for row in rows]
        if modality == "text":
            return rows, contents
        assert self.transform is not None
        seeds = [(self.seed, step, int(row)) for row in rows] if self.settings.augment else None
        read = read_pixels(self.transform, contents, seeds)
        pixels = [image for image in read if image is not None]
        return rows[[image is not None for image in read]], torch.stack(pixels) if pixels else None
