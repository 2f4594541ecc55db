"""Models of transformers, loaded strictly."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from transformers import AutoImageProcessor, AutoTokenizer
from transformers.utils import logging

from cirp.backbones.backbone import Backbone
from cirp.errors import CirpError


class TransformersBackbone(Backbone):
    """A model of two towers. Its weights are mapped from their file, so a tower that never runs is never read."""

    def __init__(self, model_class: Any, folder: Path, **image_options: Any) -> None:
        super().__init__()
        self.model = load_model(model_class, folder)
        with quietly():
            self.tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self.image_processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False, **image_options)
        self.transform = partial(_pixels, self.image_processor)

    def save(self, folder: Path) -> None:
        with quietly():
            for part in (self.model, self.tokenizer, self.image_processor):
                part.save_pretrained(folder)


def load_model(model_class: Any, folder: Path) -> Any:
    """transformers leaves absent weights random with a warning. Here that is an error."""
    found = json.loads((folder / "config.json").read_text("utf-8")).get("model_type")
    if found != (wanted := model_class.config_class.model_type):
        raise CirpError(f"The model is of type '{found}'. Give one of type '{wanted}'.")
    with quietly():
        model, report = model_class.from_pretrained(
            folder, dtype=torch.float32, weights_only=True, output_loading_info=True
        )
    # BERT's pooler is often left out of checkpoints, and no pooling of sentence-transformers reads it.
    if missing := [name for name in report["missing_keys"] if not name.startswith("pooler.")]:
        raise CirpError(
            f"The model's files lack {len(missing)} of its weights, such as {min(missing)}, which would stay random. "
            "Give a complete checkpoint of this kind of model."
        )
    return model


@contextmanager
def quietly() -> Iterator[None]:
    """transformers draws a bar and a report for every load and save, across the caller's own display."""
    shown, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shown:
            logging.enable_progress_bar()


def _pixels(processor: Any, image: Image.Image) -> Tensor:
    return processor(image, return_tensors="pt").pixel_values[0]
