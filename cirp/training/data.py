"""What is trained on, and the batches drawn from it. A batch depends on the seed and its number alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from cirp.encoder import content_columns, state_lengths
from cirp.layered.readers import Padded
from cirp.settings import BlipSettings, TrainSettings
from cirp.vectors import MODALITIES, Array, Modality

ABSENT = -1


@dataclass
class TrainingSet:
    """Distinct titles and images are numbered in one run, titles first. Items that share one share its number."""

    contents: dict[Modality, list[str]]
    examples: Array
    """Shape (examples, items, 2): the numbers of each item's title and image. An example is a pair, or one item."""
    states: dict[Modality, Array] = field(default_factory=dict)
    """The frozen layers' output for `contents`, where it is kept."""

    @classmethod
    def of(cls, titles: Sequence[str | None], images: Sequence[str | Path | None], groups: Array) -> "TrainingSet":
        """The examples among `groups`, which are rows of items, whose items all have some content."""
        columns = content_columns(titles, images)
        groups = groups[((columns["text"] != "") | (columns["image"] != ""))[groups].all(axis=1)]
        used = np.unique(groups)
        numbers = np.full((len(columns["text"]), 2), ABSENT)
        contents: dict[Modality, list[str]] = {}
        for slot, modality in enumerate(MODALITIES):
            rows = used[columns[modality][used] != ""]
            values = columns[modality][rows].tolist()
            places = {value: place for place, value in enumerate(dict.fromkeys(values))}
            numbers[rows, slot] = np.array([places[value] for value in values]) + sum(map(len, contents.values()))
            contents[modality] = list(places)
        return cls(contents, numbers[groups])

    def numbers(self, modality: Modality) -> range:
        start = 0 if modality == "text" else len(self.contents["text"])
        return range(start, start + len(self.contents[modality]))


@dataclass(frozen=True)
class Schedule:
    """Every batch is full, so that no process runs out: an epoch's last one wraps round to its first examples."""

    batch_size: int
    epoch_steps: int
    steps: int

    @classmethod
    def of(cls, examples: int, settings: TrainSettings) -> "Schedule":
        batch_size = min(settings.batch_size, examples)
        epoch_steps = math.ceil(examples / batch_size)
        if settings.max_steps:
            epoch_steps = min(epoch_steps, math.ceil(settings.max_steps / settings.epochs))
        steps = epoch_steps * settings.epochs
        return cls(batch_size, epoch_steps, min(steps, settings.max_steps or steps))


class Batch(NamedTuple):
    """One process's share of a step."""

    step: int
    joined: Tensor
    """The examples of all processes."""
    mine: Tensor
    """This process's positions in `joined`."""
    examples: Tensor
    """Its examples, without the images that turned out bad."""
    numbers: Tensor
    """Its distinct contents, in order. `inputs` has a row for each."""
    inputs: dict[Modality, Padded]
    captions: Padded | None
    """For BLIP's matching: the tokens of each title in `joined`."""


class Batches(Dataset[Batch]):
    def __init__(
        self, data: TrainingSet, readers: dict[str, Any], settings: TrainSettings, seed: int, rank: int, ranks: int
    ) -> None:
        self.data, self.readers, self.settings = data, readers, settings
        self.seed, self.rank, self.ranks = seed, rank, ranks
        self.schedule = Schedule.of(len(data.examples), settings)
        self.lengths = {modality: state_lengths(table) for modality, table in data.states.items()}
        self.epoch, self.order = -1, np.arange(0)

    def __getitem__(self, step: int) -> Batch:
        epoch, place = divmod(step, self.schedule.epoch_steps)
        if epoch != self.epoch:
            self.epoch, self.order = (
                epoch,
                np.random.default_rng([self.seed, epoch]).permutation(len(self.data.examples)),
            )
        size = self.schedule.batch_size
        joined = self.data.examples[self.order.take(np.arange(size) + place * size, mode="wrap")]
        mine = np.arange(self.rank, size, self.ranks)
        wanted, inputs, found = np.unique(joined[mine]), {}, [np.arange(0)]
        for modality in MODALITIES:
            span = self.data.numbers(modality)
            if len(rows := wanted[(wanted >= span.start) & (wanted < span.stop)] - span.start):
                rows, loaded = self._load(modality, rows, step)
                if loaded is not None:
                    inputs[modality] = loaded
                    found.append(rows + span.start)
        numbers = np.concatenate(found)
        examples = np.where(np.isin(joined[mine], numbers), joined[mine], ABSENT)
        captions = None
        if isinstance(self.settings, BlipSettings):
            captions = Padded.of(self.readers["text"].read([self.data.contents["text"][n] for n in joined[:, 0, 0]]))
        tensors = [torch.from_numpy(array) for array in (joined, mine, examples, numbers)]
        return Batch(step, tensors[0], tensors[1], tensors[2], tensors[3], inputs, captions)

    def _load(self, modality: Modality, rows: Array, step: int) -> tuple[Array, Padded | None]:
        """The rows that can be read, and their inputs."""
        if modality in self.data.states:
            rows = rows[self.lengths[modality][rows] > 0]
            lengths = self.lengths[modality][rows]
            states = torch.from_numpy(self.data.states[modality][rows, : lengths.max(initial=0)])
            return rows, Padded(states, torch.from_numpy(lengths)) if len(rows) else None
        contents, reader = [self.data.contents[modality][row] for row in rows], self.readers[modality]
        if modality == "image" and self.settings.augment:
            read = reader.read(contents, [(self.seed, step, int(row)) for row in rows])
        else:
            read = reader.read(contents)
        good = [place for place, tensor in enumerate(read) if tensor is not None]
        return rows[good], Padded.of([read[place] for place in good]) if good else None
