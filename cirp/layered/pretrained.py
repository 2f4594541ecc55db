"""Strict loading of transformers' files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers.utils import logging

from cirp.errors import CirpError, missing_weights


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


def load_model(model_class: Any, folder: Path, model_type: str = "") -> Any:
    """transformers leaves absent weights random with a warning. Here that is an error."""
    found = json.loads((folder / "config.json").read_text("utf-8")).get("model_type")
    if model_type and found != model_type:
        raise CirpError(f"The model is of type '{found}'. Give one of type '{model_type}'.")
    with quietly():
        model, report = model_class.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    # BERT's pooler is often left out of checkpoints, and is never run for its output here.
    if missing := [name for name in report["missing_keys"] if not name.startswith("pooler.")]:
        raise missing_weights(missing)
    return model


def load_tokenizer(folder: Path) -> Any:
    from transformers import AutoTokenizer

    with quietly():
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def image_options(folder: Path) -> dict[str, Any]:
    """The image processor's settings, which newer versions of transformers nest in the processor's."""
    if (own := folder / "preprocessor_config.json").is_file():
        return json.loads(own.read_text("utf-8"))
    return json.loads((folder / "processor_config.json").read_text("utf-8"))["image_processor"]
