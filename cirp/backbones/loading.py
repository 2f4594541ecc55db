"""From a source to its backbone. Each library is imported only when a model of its own is asked for."""

from contextlib import ExitStack

import torch
from PIL import Image

from cirp.backbones.backbone import Backbone
from cirp.backbones.tiny import model_folder
from cirp.errors import CirpError
from cirp.sources import LAYOUTS, TIMM, Source


def load_backbone(source: Source) -> Backbone:
    """The model on the CPU, frozen and in evaluation mode. Whatever its library cannot load or run is refused here."""
    try:
        backbone = _load(source).requires_grad_(False).eval()
        backbone("text", ["a title", "and a longer one"])
        if backbone.transform and not torch.is_tensor(backbone.transform(Image.new("RGB", (64, 48)))):
            raise TypeError("its images have no fixed size")
    except CirpError, MemoryError:
        raise
    except Exception as error:  # Four libraries raise many kinds of error on a model that is not of their kind.
        cause = " ".join(str(error).split())[:300]
        raise CirpError(f"{source.label} does not run as a '{source.kind}' model ({cause}). Give another.") from error
    backbone.projected = source.projected
    return backbone


def _load(source: Source) -> Backbone:
    with ExitStack() as stack:
        architecture = "sentence" if source.kind == "paired" else source.kind
        folder = stack.enter_context(model_folder(source.model, LAYOUTS[source.kind], architecture))
        match source.kind:
            case "clip":
                from cirp.backbones.clip import Clip

                return Clip(folder)
            case "blip":
                from cirp.backbones.blip import Blip

                return Blip(folder, source.image_size)
            case "siglip":
                from cirp.backbones.siglip import Siglip

                return Siglip(folder)
            case "sentence":
                from cirp.backbones.sentence import Sentence

                return Sentence(folder)
            case "paired":
                from cirp.backbones.paired import Paired

                return Paired(folder, stack.enter_context(model_folder(source.image_model, TIMM, "timm")))
