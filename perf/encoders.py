"""Embedding titles and images, against each library's own model."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn import functional
from transformers import BlipConfig, BlipForImageTextRetrieval

from bench.runs.setup import Setup
from cirp.backbones.pretrained import quietly
from cirp.backbones.tiny import save_tiny
from cirp.devices import Precision, floating
from cirp.encoder import Encoder
from cirp.sources import CLIP_MODEL, SENTENCE_MODEL, SIGLIP_MODEL, Source
from cirp.vectors import Modality
from perf.comparison import Comparison, load_corpus, race, seconds_of
from perf.stock_encoders import Stock, StockEncoders

BATCHES = {"cpu": (16, 32, 128), "cuda": (64, 256, 1024)}
"""The baseline gets the quickest."""
GPU_TITLES, GPU_IMAGES = 8192, 4096
CLIP, SIGLIP, SBERT = Source("clip", CLIP_MODEL), Source("siglip", SIGLIP_MODEL), Source("sentence", SENTENCE_MODEL)
NAMES = {"clip": "CLIP", "siglip": "SigLIP 2", "sentence": "MiniLM", "blip": "BLIP with random weights"}


def compare_titles(setup: Setup) -> Iterator[Comparison]:
    stock, native = StockEncoders(setup.device), setup.device.precision
    few, some, many = (_titles(setup, count) for count in (256, 512, 2048))
    yield _compare(setup, CLIP, "text", few, "open_clip", stock.clip_titles(cut_padding=False))
    yield _compare(setup, CLIP, "text", some, "open_clip, with the padding cut by hand", stock.clip_titles(True))
    for precision in dict.fromkeys([floating(native), native]):
        yield _compare(setup, SIGLIP, "text", few, "transformers", stock.siglip_titles(), precision)
    yield _compare(setup, SBERT, "text", many, "sentence-transformers", stock.sentence_titles())


def compare_images(setup: Setup) -> Iterator[Comparison]:
    stock = StockEncoders(setup.device)
    yield _compare(setup, CLIP, "image", _images(setup, 128), "open_clip", stock.clip_images())
    yield _compare(setup, SIGLIP, "image", _images(setup, 48), "transformers", stock.siglip_images())


def compare_blip(setup: Setup) -> Iterator[Comparison]:
    """BLIP base with random weights, which take as long as trained ones. Each letter is a token, so titles are cut."""
    stock, titles = StockEncoders(setup.device), sorted((title[:24] for title in _titles(setup, 512)), key=len)
    with TemporaryDirectory() as folder, quietly():
        save_tiny("blip", Path(folder))
        config = BlipConfig(text_config={"num_attention_heads": 12}, vision_config={"image_size": 224})
        BlipForImageTextRetrieval(config).save_pretrained(folder)
        source = Source("blip", folder, image_size=224, projected=False)
        yield _compare(setup, source, "text", titles, "transformers", stock.blip_titles(folder))
        yield _compare(setup, source, "image", _images(setup, 48), "transformers", stock.blip_images(folder))


def _titles(setup: Setup, on_processor: int) -> list[str]:
    """Sorted by length, which spares a baseline that pads to a batch's longest title most of that padding."""
    titles = filter(None, load_corpus("food", setup).items.titles)
    return sorted(islice(cycle(titles), on_processor if setup.device.kind == "cpu" else GPU_TITLES), key=len)


def _images(setup: Setup, on_processor: int) -> list[str]:
    files = filter(None, load_corpus("outfits", setup).items.images)
    return list(islice(cycle(files), on_processor if setup.device.kind == "cpu" else GPU_IMAGES))


@torch.no_grad()
def _compare(
    setup: Setup,
    source: Source,
    modality: Modality,
    contents: list[str],
    library: str,
    stock: Stock,
    precision: Precision | None = None,
) -> Comparison:
    device, stock_precision = setup.device.kind, floating(setup.device.precision)
    encoder, sample = Encoder(source, device, precision or stock_precision), contents[-8:]
    theirs = functional.normalize(stock(sample, len(sample)).float()).numpy()
    cosine = np.sum(encoder.encode(modality, sample) * theirs, axis=1).mean()
    size = min(BATCHES[device], key=lambda size: seconds_of(lambda: stock(contents, size)))
    seconds = race(lambda: encoder.encode(modality, contents), lambda: stock(contents, size))
    things = "titles" if modality == "text" else "images"
    work = f"{len(contents):,} {things}, {NAMES[source.kind]} in {encoder.precision}"
    return Comparison(work, f"{library}, in {stock_precision}", *seconds, f"cosine {cosine:.4f}")
