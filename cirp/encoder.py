"""A backbone, pretrained or tuned: embed items with it, save it and load it."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from cirp.errors import CirpError
from cirp.files import atomic_path
from cirp.layered.inference import Advance, inference, read_batches
from cirp.layered.loading import load_towers
from cirp.layered.readers import ImageReader, Padded
from cirp.layered.tower import Tower
from cirp.sources import Source
from cirp.vectors import MODALITIES, Array, Modality, item_vectors

CONFIG_FILE, WEIGHTS_FILE = "cirp.json", "tuned.safetensors"
STATE_BATCH = 64


def _silent(steps: int) -> None:
    pass


class Encoder:
    """Towers for titles and images. They stay in evaluation mode, so that an input always gives the same output."""

    def __init__(self, source: Source, device: str | torch.device = "cpu") -> None:
        self.source, self.device = source, torch.device(device)
        self.towers, self.matching = load_towers(source)
        self.network = nn.ModuleDict(self.towers).requires_grad_(False).eval().to(self.device)
        self.full_tokens: int = self.towers["text"].reader.max_tokens
        self.tuned: set[str] = set()
        """The names of the weights that may differ from the source's."""

    def to(self, device: str | torch.device) -> "Encoder":
        self.device = torch.device(device)
        self.network.to(self.device)
        return self

    def embed(self, titles: Sequence[str | None] = (), images: Sequence[str | Path | None] = ()) -> Array:
        """The mean of each item's unit title and image vectors. With neither, or only a bad image, it is zero."""
        columns = content_columns(titles, images)
        parts = []
        for modality in MODALITIES:
            rows = np.flatnonzero(columns[modality] != "")
            if modality in self.towers and (len(rows) or modality == "text"):
                distinct, inverse = np.unique(columns[modality][rows], return_inverse=True)
                parts.append((rows, self.encode(modality, distinct.tolist())[inverse]))
        return item_vectors(len(columns["text"]), parts)

    def encode(self, modality: Modality, contents: Sequence[str], advance: Advance = _silent) -> Array:
        """A unit vector for each title or image file, and zeros for a bad image."""
        tower = self.towers[modality]
        with inference():
            width = self._finish(tower, tower.lower(self._blank(tower))).shape[1]
            vectors = np.zeros((len(contents), width), dtype=np.float32)
            for places, inputs in read_batches(tower.reader, list(contents), self.device, advance):
                vectors[places] = self._finish(tower, tower.lower(inputs))
        return vectors

    def lower_states(self, modality: Modality, contents: Sequence[str], advance: Advance = _silent) -> Array:
        """The frozen layers' output, of shape (inputs, tokens, width) and padded with zeros. A bad image is zeros."""
        tower = self.towers[modality]
        with inference():
            table = self._empty_states(tower, len(contents))
            for places, inputs in read_batches(tower.reader, list(contents), self.device, advance):
                states = tower.lower(inputs)
                values = states.values.masked_fill(~states.mask[..., None], 0)
                table[places, : values.shape[1]] = values.cpu().numpy()
        return table

    def encode_states(self, modality: Modality, table: Array) -> Array:
        """What `encode` gives, from the output of `lower_states`."""
        lengths, vectors = state_lengths(table), []
        with inference():
            for start in range(0, len(table), STATE_BATCH):
                values, counts = (torch.from_numpy(array[start : start + STATE_BATCH]) for array in (table, lengths))
                states = Padded(values.float(), counts.clamp(min=1)).to(self.device)
                vectors.append(self._finish(self.towers[modality], states))
        return np.concatenate(vectors) * (lengths > 0)[:, None]

    def state_megabytes(self, modality: Modality) -> float:
        """The size of one row of `lower_states`. It is infinite where the tower has no lower part."""
        tower = self.towers[modality]
        return self._empty_states(tower, 1).nbytes / 1e6 if tower.lower_parameters() else math.inf

    def lower_key(self, modality: Modality) -> str:
        """Two encoders of one source give the same `lower_states` if they have the same key."""
        tower = self.towers[modality]
        lower = set(map(id, tower.lower_parameters()))
        total = hashlib.sha256(f"{modality} {len(lower)} {self._blank(tower).values.shape}".encode())
        for weight in self.tuned_weights().values():
            if id(weight) in lower:
                total.update(weight.detach().cpu().numpy().tobytes())
        return total.hexdigest()

    def prepare(self, layers: int, max_tokens: int) -> None:
        """Make the top `layers` of each tower trainable, and cut titles to `max_tokens` where the backbone allows."""
        for tower in self.towers.values():
            tower.train_top(layers)
        self._limit_tokens(max_tokens)

    @property
    def contrast_width(self) -> int:
        text = self.towers["text"]
        with torch.no_grad():
            return text.projection(text.upper(text.lower(self._blank(text)))).shape[1]

    def mark_tuned(self, weights: Iterable[Tensor]) -> None:
        changing = set(map(id, weights))
        self.tuned |= {name for name, weight in self.network.named_parameters() if id(weight) in changing}

    def tuned_weights(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.network.named_parameters() if name in self.tuned}

    def save(self, folder: str | Path) -> None:
        """Write the source's name and the weights that differ from it."""
        with atomic_path(Path(folder, WEIGHTS_FILE)) as scratch:
            save_file({name: weight.detach().cpu().clone() for name, weight in self.tuned_weights().items()}, scratch)
        config = {"source": asdict(self.source), "max_tokens": self.towers["text"].reader.max_tokens}
        with atomic_path(Path(folder, CONFIG_FILE)) as scratch:
            scratch.write_text(json.dumps(config, indent=2), "utf-8")

    @classmethod
    def load(cls, folder: str | Path, device: str | torch.device = "cpu", source: Source | None = None) -> "Encoder":
        """An encoder that `save` wrote. Give `source` if the pretrained model has moved since."""
        if not Path(folder, CONFIG_FILE).is_file():
            raise CirpError(f"'{folder}' has no {CONFIG_FILE}. Give a folder that Encoder.save wrote.")
        config = json.loads(Path(folder, CONFIG_FILE).read_text("utf-8"))
        encoder = cls(source or Source(**config["source"]), device)
        encoder._limit_tokens(config["max_tokens"])
        encoder.load_tuned(folder)
        return encoder

    def load_tuned(self, folder: str | Path) -> None:
        weights = load_file(Path(folder, WEIGHTS_FILE))
        shapes = {name: weight.shape for name, weight in self.network.named_parameters()}
        if any(shapes.get(name) != weight.shape for name, weight in weights.items()):
            raise CirpError(f"The saved weights do not fit {self.source.label}. Give the source they were tuned from.")
        self.network.load_state_dict(weights, strict=False)
        self.tuned |= weights.keys()

    def _limit_tokens(self, max_tokens: int) -> None:
        text = self.towers["text"]
        if not text.reader.fixed_length:
            text.reader = replace(text.reader, max_tokens=min(max_tokens, self.full_tokens))

    def _blank(self, tower: Tower) -> Padded:
        """An input of the greatest length, to learn shapes from."""
        if isinstance(reader := tower.reader, ImageReader):
            return Padded.of([torch.zeros(3, reader.size, reader.size, dtype=torch.uint8)]).to(self.device)
        return Padded.of([torch.zeros(reader.max_tokens, dtype=torch.long)]).to(self.device)

    def _empty_states(self, tower: Tower, count: int) -> Array:
        """A pooled position is kept exactly, and whole sequences at half the size."""
        with torch.no_grad():
            shape = tower.lower(self._blank(tower)).values.shape[1:]
        return np.zeros((count, *shape), dtype=np.float32 if tower.pooled_below else np.float16)

    def _finish(self, tower: Tower, states: Padded) -> Array:
        pooled = tower.upper(states)
        return functional.normalize(tower.projection(pooled) if self.source.projected else pooled).cpu().numpy()


def state_lengths(table: Array) -> Array:
    """The number of tokens in each row of `Encoder.lower_states`."""
    return table.view(np.uint16).any(axis=2).sum(axis=1)  # NumPy is slow on float16 itself


def content_columns(titles: Sequence[str | None], images: Sequence[str | Path | None]) -> dict[Modality, Array]:
    """Two columns of text of one length, empty where an item has no such content."""
    if isinstance(titles, str) or isinstance(images, str | Path):
        raise CirpError("Titles and images are given one per item. Put a single one in a list.")
    if len(titles) and len(images) and len(titles) != len(images):
        raise CirpError(f"There are {len(titles)} titles and {len(images)} images. Give None where an item lacks one.")
    columns = {modality: np.full(max(len(titles), len(images)), "", dtype=object) for modality in MODALITIES}
    for modality, values in zip(MODALITIES, (titles, images), strict=True):
        columns[modality][: len(values)] = [str(value) if isinstance(value, str | Path) else "" for value in values]
    return columns
