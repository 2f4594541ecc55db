"""Embedding titles and images with CLIP, against open_clip as its README shows it, at the same precision."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from PIL import Image

from cirp.devices import native_precision
from cirp.encoder import Encoder
from cirp.sources import Source
from cirp.vectors import Modality
from perf.comparison import Comparison, best_of, load_corpus

ARCHITECTURE = "ViT-B-32-quickgelu"
BATCH = 64
PRECISION = native_precision("cpu")


@cache
def stock_clip() -> tuple[Any, Any, Any]:
    """The model, its image transform and its tokeniser."""
    model, _, transform = open_clip.create_model_and_transforms(ARCHITECTURE, pretrained="openai")
    return model.eval(), transform, open_clip.get_tokenizer(ARCHITECTURE)


def compare_titles(data_dir: Path) -> list[Comparison]:
    model, _, tokenizer = stock_clip()
    titles = [title for title in load_corpus("food", data_dir).items.titles if title][:2_048]
    return [_compare("text", titles, "encode_text", lambda batch: model.encode_text(tokenizer(batch), True), 3)]


def compare_images(data_dir: Path) -> list[Comparison]:
    model, transform, _ = stock_clip()
    images = [image for image in load_corpus("outfits", data_dir).items.images if image][:512]

    def stock(batch: list[str]) -> torch.Tensor:
        return model.encode_image(torch.stack([transform(Image.open(path)) for path in batch]), True)

    return [_compare("image", images, "transform and encode_image", stock, 1.3)]


def _compare(
    modality: Modality, contents: list[str], calls: str, stock: Callable[[list[str]], torch.Tensor], target: float
) -> Comparison:
    encoder, noun = Encoder(Source(), precision=PRECISION), "titles" if modality == "text" else "images from disk"
    encoder.encode(modality, contents[:BATCH])
    ours, ours_seconds = best_of(1, lambda: encoder.encode(modality, contents))
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=PRECISION == "bf16"):
        theirs, batch_seconds = best_of(3, lambda: stock(contents[:BATCH]))
    return Comparison(
        work=f"embedding {len(contents):,} {noun} with CLIP",
        baseline=f"open_clip's {calls}",
        ours_seconds=ours_seconds,
        baseline_seconds=batch_seconds * len(contents) / BATCH,
        target=target,
        quality=f"vectors differ by {np.abs(ours[:BATCH] - theirs.float().numpy()).max():.0e} at most",
        note=f"both in {PRECISION}; the baseline is its best batch of {BATCH}, scaled",
    )
