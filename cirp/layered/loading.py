"""From a source to its towers. Each backbone's library is imported only when that backbone is asked for."""

from torch import nn

from cirp.backbones.tiny import model_folder
from cirp.layered.tower import Tower
from cirp.sources import LAYOUTS, TIMM, Source


def load_towers(source: Source) -> tuple[dict[str, Tower], nn.ModuleDict | None]:
    """The towers by modality, and BLIP's parts for image-text matching."""
    architecture = "sentence" if source.kind == "paired" else source.kind
    with model_folder(source.model, LAYOUTS[source.kind], architecture) as folder:
        match source.kind:
            case "clip":
                from cirp.layered.clip import load_clip

                return load_clip(folder), None
            case "blip":
                from cirp.layered.blip import load_blip

                return load_blip(folder, source.image_size)
            case "siglip":
                from cirp.layered.siglip import load_siglip

                return load_siglip(folder), None
            case "sentence":
                from cirp.layered.sentence import SentenceTower

                return {"text": SentenceTower(folder)}, None
            case "paired":
                from cirp.layered.paired import load_paired

                with model_folder(source.image_model, TIMM, "timm") as image_folder:
                    return load_paired(folder, image_folder), None
