"""A backbone with its trained heads: embed items with it, save it and load it."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from cirp.backbones.backbone import Backbone
from cirp.backbones.loading import load_backbone
from cirp.devices import Precision
from cirp.errors import CirpError
from cirp.files import atomic_path
from cirp.head import Head
from cirp.inference import Advance, encode
from cirp.legacy import load_old_weights
from cirp.sources import IMAGE_FOLDER, Source
from cirp.vectors import MODALITIES, Array, Modality, item_vectors

FORMAT = 2
CONFIG_FILE, HEADS_FILE, BACKBONE_FOLDER = "cirp.json", "heads.safetensors", "backbone"


class Encoder:
    """A pretrained backbone, which is loaded when it is first needed, and the heads that training has put on it."""

    def __init__(self, source: Source, device: str | torch.device = "cpu", precision: Precision = "fp32") -> None:
        self.source, self.device, self.precision = source, torch.device(device), precision
        self.heads: list[Head] = []
        self.tuned = source.kind == "paired"
        """Whether the backbone has weights that its source lacks: trained ones, or a pair's new projections."""

    @cached_property
    def backbone(self) -> Backbone:
        return load_backbone(self.source).to(self.device)

    def to(self, device: str | torch.device) -> Encoder:
        self.device = torch.device(device)
        if "backbone" in vars(self):
            self.backbone.to(self.device)
        return self

    def embed(self, titles: Sequence[str | None] = (), images: Sequence[str | Path | None] = ()) -> Array:
        """The mean of each item's unit title and image vectors. With neither, or only a damaged image, it is zero."""
        columns = content_columns(titles, images)
        parts = []
        for modality in self.source.modalities:
            rows = np.flatnonzero(columns[modality] != "")
            if len(rows) or modality == "text":
                distinct, inverse = np.unique(columns[modality][rows], return_inverse=True)
                parts.append((rows, self.encode(modality, distinct.tolist())[inverse]))
        return item_vectors(len(columns["text"]), parts)

    def encode(self, modality: Modality, contents: Sequence[str], advance: Advance = lambda _: None) -> Array:
        """A unit vector for each title or image file, and zeros for a damaged image."""
        vectors = encode(self.backbone, modality, contents, self.precision, advance)
        for head in self.heads:
            vectors = head(modality, vectors)
        return vectors

    def save(self, folder: str | Path) -> None:
        """Write the source's name and the heads. A tuned backbone is written whole, in its own library's format."""
        folder = Path(folder)
        if self.tuned:
            with atomic_path(folder / BACKBONE_FOLDER) as scratch:
                scratch.mkdir()
                self.backbone.save(scratch)
                if (folder / CONFIG_FILE).is_file():  # an earlier save
                    shutil.rmtree(folder / BACKBONE_FOLDER, ignore_errors=True)
        arrays = {}
        for number, head in enumerate(self.heads):
            for modality in head.means:
                arrays[f"{number}.{modality}.mean"] = head.means[modality]
                arrays[f"{number}.{modality}.matrix"] = np.ascontiguousarray(head.matrices[modality])
        with atomic_path(folder / HEADS_FILE) as scratch:
            save_file(arrays, scratch)
        config = {"format": FORMAT, "source": asdict(self.source), "heads": len(self.heads), "tuned": self.tuned}
        config["max_tokens"] = self.backbone.max_tokens if self.tuned else None
        config["revision"] = "" if self.tuned else self.source.revision()
        with atomic_path(folder / CONFIG_FILE) as scratch:
            scratch.write_text(json.dumps(config, indent=2), "utf-8")

    @classmethod
    def load(cls, folder: str | Path, device: str | torch.device = "cpu", source: Source | None = None) -> Encoder:
        """An encoder that `save` wrote. Give `source` if the pretrained model has moved since."""
        folder = Path(folder)
        if not (folder / CONFIG_FILE).is_file():
            raise CirpError(f"'{folder}' has no {CONFIG_FILE}. Give a folder that Encoder.save wrote.")
        config = json.loads((folder / CONFIG_FILE).read_text("utf-8"))
        if config.get("format", 1) > FORMAT:
            raise CirpError(f"'{folder}' was saved by a later version of this package. Upgrade it.")
        encoder = cls(source or Source(**config["source"]))
        _check_source(encoder.source, config)
        if "format" not in config:
            load_old_weights(encoder.backbone, encoder.source, folder)
            encoder.tuned = True
        else:
            encoder.heads, encoder.tuned = _load_heads(folder / HEADS_FILE, config["heads"]), config["tuned"]
            if encoder.tuned:
                own = (folder / BACKBONE_FOLDER).resolve()
                encoder.backbone = load_backbone(
                    replace(encoder.source, model=str(own), image_model=str(own / IMAGE_FOLDER))
                )
        if encoder.tuned:
            encoder.backbone.max_tokens = config["max_tokens"]
        return encoder.to(device)


def _check_source(source: Source, config: dict[str, Any]) -> None:
    """A head on another model's vectors would give nonsense, and no error. A local folder has no revision."""
    kind, revision = config["source"]["kind"], config.get("revision")
    if source.kind != kind or (revision and source.revision() not in ("", revision)):
        wanted = f"the '{kind}' model {config['source']['model']}" + (f" at revision {revision}" if revision else "")
        raise CirpError(f"The saved weights do not fit {source.label}. Give {wanted} as `source`, or a folder of it.")


def _load_heads(file: Path, count: int) -> list[Head]:
    arrays, heads = load_file(file), [Head() for _ in range(count)]
    for number, head in enumerate(heads):
        for modality in MODALITIES:
            if f"{number}.{modality}.mean" in arrays:
                head.means[modality] = arrays[f"{number}.{modality}.mean"]
                head.matrices[modality] = arrays[f"{number}.{modality}.matrix"]
    return heads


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
