"""Each library's own model, run as its best user would: in the device's quickest floating type, with quick loading."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import open_clip
import torch
from PIL import Image
from sentence_transformers import SentenceTransformer
from torch import Tensor
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer, BlipForImageTextRetrieval

from cirp.devices import floating
from cirp.loaders import loaded
from cirp.sources import SENTENCE_MODEL, SIGLIP_MODEL
from methods.device import Device
from methods.threads import thread_pool

type Stock = Callable[[list[str], int], Tensor]
"""A library's vectors for some titles or image files, in batches of some size."""


def stock_clip(**options: Any) -> tuple[Any, Any, Any]:
    """The model, its image transform and its tokeniser."""
    model, _, transform = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", pretrained="openai", **options)
    return model.eval(), transform, open_clip.get_tokenizer("ViT-B-32-quickgelu")


@dataclass(frozen=True)
class StockEncoders:
    device: Device

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if floating(self.device.precision) == "bf16" else torch.float32

    def clip_titles(self, cut_padding: bool) -> Stock:
        clip, _, tokenizer = stock_clip(force_custom_text=True)
        clip.to(self.device.kind, self.dtype)

        def encode(titles: list[str]) -> Tensor:
            tokens = tokenizer(titles)
            tokens = tokens[:, : tokens.argmax(1).max() + 1] if cut_padding else tokens
            return clip.encode_text(tokens.to(self.device.kind))

        return _in_batches(encode)

    def clip_images(self) -> Stock:
        clip, transform, _ = stock_clip()
        return self._of_images(clip.to(self.device.kind, self.dtype).encode_image, transform)

    def siglip_titles(self) -> Stock:
        model = AutoModel.from_pretrained(SIGLIP_MODEL, dtype=self.dtype).text_model.to(self.device.kind)
        tokenizer = AutoTokenizer.from_pretrained(SIGLIP_MODEL)

        def encode(titles: list[str]) -> Tensor:
            options = {"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"}
            tokens = tokenizer([title.lower() for title in titles], **options)
            return model(tokens.input_ids.to(self.device.kind)).pooler_output

        return _in_batches(encode)

    def siglip_images(self) -> Stock:
        model = AutoModel.from_pretrained(SIGLIP_MODEL, dtype=self.dtype).vision_model.to(self.device.kind)
        processor = AutoImageProcessor.from_pretrained(SIGLIP_MODEL)
        return self._of_images(lambda pixels: model(pixels).pooler_output, partial(_processed, processor))

    def sentence_titles(self) -> Stock:
        model = SentenceTransformer(SENTENCE_MODEL, device=self.device.kind).to(self.dtype)
        return lambda titles, size: model.encode(titles, batch_size=size, convert_to_tensor=True).cpu()

    def blip_titles(self, folder: str) -> Stock:
        model = BlipForImageTextRetrieval.from_pretrained(folder, dtype=self.dtype).text_encoder.to(self.device.kind)
        tokenizer = AutoTokenizer.from_pretrained(folder)

        def encode(titles: list[str]) -> Tensor:
            tokens = tokenizer(titles, padding=True, return_tensors="pt").to(self.device.kind)
            return model(tokens.input_ids, tokens.attention_mask).last_hidden_state[:, 0]

        return _in_batches(encode)

    def blip_images(self, folder: str) -> Stock:
        model = BlipForImageTextRetrieval.from_pretrained(folder, dtype=self.dtype).vision_model.to(self.device.kind)
        processor = AutoImageProcessor.from_pretrained(folder, size={"height": 224, "width": 224})
        return self._of_images(lambda pixels: model(pixels).last_hidden_state[:, 0], partial(_processed, processor))

    def _of_images(self, encode: Callable[[Tensor], Tensor], transform: Callable[[Image.Image], Tensor]) -> Stock:
        def stock(files: list[str], size: int) -> Tensor:
            batches = self._pixels(files, size, transform)
            vectors = [encode(pixels.to(self.device.kind, non_blocking=True).to(self.dtype)) for pixels in batches]
            return torch.cat(vectors).cpu()

        return stock

    def _pixels(self, files: list[str], size: int, transform: Callable[[Image.Image], Tensor]) -> Iterator[Tensor]:
        """A GPU leaves the cores free for loader processes. Where they run the model too, threads are quicker."""
        batches = [files[at : at + size] for at in range(0, len(files), size)]
        if self.device.kind == "cuda":
            yield from loaded(partial(_read, transform), batches, torch.get_num_threads(), pinned=True)
        else:
            with thread_pool() as pool:
                for batch in batches:
                    yield torch.stack(list(pool.map(lambda file: transform(Image.open(file)), batch)))


def _read(transform: Callable[[Image.Image], Tensor], files: list[str]) -> Tensor:
    return torch.stack([transform(Image.open(file)) for file in files])


def _processed(processor: Any, image: Image.Image) -> Tensor:
    return processor(image, return_tensors="pt").pixel_values[0]


def _in_batches(encode: Callable[[list[str]], Tensor]) -> Stock:
    return lambda titles, size: torch.cat([encode(titles[at : at + size]) for at in range(0, len(titles), size)]).cpu()
