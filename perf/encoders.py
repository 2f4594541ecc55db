"""Embedding titles and images, against each library's own model in the quickest floating type of this processor."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import open_clip
import torch
from PIL import Image
from sentence_transformers import SentenceTransformer
from torch import Tensor
from torch.nn import functional
from transformers import (
    AutoImageProcessor,
    AutoModel,
    AutoProcessor,
    AutoTokenizer,
    BlipConfig,
    BlipForImageTextRetrieval,
)

from cirp.backbones.pretrained import quietly
from cirp.backbones.tiny import save_tiny
from cirp.devices import Precision, floating, native_precision
from cirp.encoder import Encoder
from cirp.sources import CLIP_MODEL, SENTENCE_MODEL, SIGLIP_MODEL, Source
from cirp.vectors import Modality
from methods.threads import thread_pool
from perf.comparison import Comparison, load_corpus, race, seconds_of

BATCHES = (16, 32, 128)
"""The baseline gets the quickest."""
NATIVE = native_precision("cpu")
PRECISION = floating(NATIVE)
DTYPE = torch.bfloat16 if PRECISION == "bf16" else torch.float32
CLIP, SIGLIP, SBERT = Source("clip", CLIP_MODEL), Source("siglip", SIGLIP_MODEL), Source("sentence", SENTENCE_MODEL)
NAMES = {"clip": "CLIP", "siglip": "SigLIP 2", "sentence": "MiniLM", "blip": "BLIP with random weights"}

Stock = Callable[[list[str], int], Tensor]
"""A library's vectors for some titles or image files, in batches of some size."""


def stock_clip(**options: Any) -> tuple[Any, Any, Any]:
    """The model, its image transform and its tokeniser."""
    model, _, transform = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", pretrained="openai", **options)
    return model.eval(), transform, open_clip.get_tokenizer("ViT-B-32-quickgelu")


def compare_titles(data_dir: Path) -> Iterator[Comparison]:
    # Sorted by length, which spares a baseline that pads to a batch's longest title most of that padding.
    everything = [title for title in load_corpus("food", data_dir).items.titles if title]
    few, some, many = (sorted(everything[:count], key=len) for count in (256, 512, 2048))
    clip, _, tokenizer = stock_clip(force_custom_text=True)
    clip.to(DTYPE)

    def trimmed(titles: list[str]) -> Tensor:
        tokens = tokenizer(titles)
        return clip.encode_text(tokens[:, : tokens.argmax(1).max() + 1])

    yield _compare(CLIP, "text", few, "open_clip", _in_batches(lambda titles: clip.encode_text(tokenizer(titles))))
    yield _compare(CLIP, "text", some, "open_clip, with the padding cut by hand", _in_batches(trimmed))
    siglip, processor = _stock_siglip()

    def padded(titles: list[str]) -> Tensor:
        options = {"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"}
        return siglip.text_model(processor(text=[title.lower() for title in titles], **options).input_ids).pooler_output

    for precision in dict.fromkeys([PRECISION, NATIVE]):
        yield _compare(SIGLIP, "text", few, "transformers", _in_batches(padded), precision)
    sbert = SentenceTransformer(SENTENCE_MODEL, device="cpu").to(DTYPE)

    def by_sbert(titles: list[str], size: int) -> Tensor:
        return sbert.encode(titles, batch_size=size, convert_to_tensor=True)

    yield _compare(SBERT, "text", many, "sentence-transformers", by_sbert)


def compare_images(data_dir: Path) -> Iterator[Comparison]:
    paths = [path for path in load_corpus("outfits", data_dir).items.images if path]
    clip, transform, _ = stock_clip()
    clip.to(DTYPE)
    siglip, processor = _stock_siglip()

    def by_clip(files: list[str]) -> Tensor:
        return clip.encode_image(_read(files, transform))

    def by_siglip(files: list[str]) -> Tensor:
        pixels = _read(files, lambda image: processor(images=image, return_tensors="pt").pixel_values[0])
        return siglip.vision_model(pixels).pooler_output

    yield _compare(CLIP, "image", paths[:128], "open_clip", _in_batches(by_clip))
    yield _compare(SIGLIP, "image", paths[:48], "transformers", _in_batches(by_siglip))


def compare_blip(data_dir: Path) -> Iterator[Comparison]:
    """BLIP base with random weights, which take as long as trained ones. Each letter is a token, so titles are cut."""
    titles = sorted([title[:24] for title in load_corpus("food", data_dir).items.titles if title][:512], key=len)
    paths = [path for path in load_corpus("outfits", data_dir).items.images if path]
    with TemporaryDirectory() as folder, quietly():
        save_tiny("blip", Path(folder))
        config = BlipConfig(text_config={"num_attention_heads": 12}, vision_config={"image_size": 224})
        blip = BlipForImageTextRetrieval(config).eval()
        blip.save_pretrained(folder)
        blip.to(DTYPE)
        tokenizer = AutoTokenizer.from_pretrained(folder)
        processor = AutoImageProcessor.from_pretrained(folder, size={"height": 224, "width": 224})

        def by_text(batch: list[str]) -> Tensor:
            tokens = tokenizer(batch, padding=True, return_tensors="pt")
            return blip.text_encoder(tokens.input_ids, tokens.attention_mask).last_hidden_state[:, 0]

        def by_image(files: list[str]) -> Tensor:
            pixels = _read(files, lambda image: processor(image, return_tensors="pt").pixel_values[0])
            return blip.vision_model(pixels).last_hidden_state[:, 0]

        source = Source("blip", folder, image_size=224, projected=False)
        yield _compare(source, "text", titles, "transformers", _in_batches(by_text))
        yield _compare(source, "image", paths[:48], "transformers", _in_batches(by_image))


def _stock_siglip() -> tuple[Any, Any]:
    return AutoModel.from_pretrained(SIGLIP_MODEL, dtype=DTYPE), AutoProcessor.from_pretrained(SIGLIP_MODEL)


def _in_batches(encode: Callable[[list[str]], Tensor]) -> Stock:
    return lambda contents, size: torch.cat([encode(contents[at : at + size]) for at in range(0, len(contents), size)])


def _read(files: list[str], transform: Callable[[Image.Image], Tensor]) -> Tensor:
    with thread_pool() as pool:
        return torch.stack(list(pool.map(lambda file: transform(Image.open(file)), files))).to(DTYPE)


@torch.no_grad()
def _compare(
    source: Source, modality: Modality, contents: list[str], name: str, stock: Stock, precision: Precision = PRECISION
) -> Comparison:
    encoder, sample = Encoder(source, precision=precision), contents[-8:]
    theirs = functional.normalize(stock(sample, len(sample)).float()).numpy()
    cosine = np.sum(encoder.encode(modality, sample) * theirs, axis=1).mean()
    size = min(BATCHES, key=lambda size: seconds_of(lambda: stock(contents, size)))
    seconds = race(lambda: encoder.encode(modality, contents), lambda: stock(contents, size))
    work = f"{len(contents):,} {'titles' if modality == 'text' else 'images'}, {NAMES[source.kind]} in {precision}"
    return Comparison(work, f"{name}, in {PRECISION}", *seconds, f"cosine {cosine:.4f}")
