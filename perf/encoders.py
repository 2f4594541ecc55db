"""Embedding titles with CLIP, against open_clip as its README shows it, at the same precision."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch

from cirp.devices import floating, native_precision
from cirp.encoder import Encoder
from cirp.sources import Source
from perf.comparison import Comparison, best_of, load_corpus

ARCHITECTURE = "ViT-B-32-quickgelu"
BATCH = 64
PRECISION = floating(native_precision("cpu"))


@cache
def stock_clip() -> tuple[Any, Any, Any]:
    """The model, its image transform and its tokeniser."""
    model, _, transform = open_clip.create_model_and_transforms(ARCHITECTURE, pretrained="openai")
    return model.eval(), transform, open_clip.get_tokenizer(ARCHITECTURE)


def compare_titles(data_dir: Path) -> list[Comparison]:
    model, _, tokenizer = stock_clip()
    titles = [title for title in load_corpus("food", data_dir).items.titles if title][:2_048]
    encoder = Encoder(Source(), precision=PRECISION)
    encoder.encode("text", titles[:BATCH])
    ours, ours_seconds = best_of(1, lambda: encoder.encode("text", titles))
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=PRECISION == "bf16"):
        theirs, batch_seconds = best_of(3, lambda: model.encode_text(tokenizer(titles[:BATCH]), True))
    return [
        Comparison(
            work=f"embedding {len(titles):,} titles with CLIP",
            baseline="open_clip's encode_text",
            ours_seconds=ours_seconds,
            baseline_seconds=batch_seconds * len(titles) / BATCH,
            target=3,
            quality=f"vectors differ by {np.abs(ours[:BATCH] - theirs.float().numpy()).max():.0e} at most",
            note=f"both in {PRECISION}; the baseline is its best batch of {BATCH}, scaled",
        )
    ]
