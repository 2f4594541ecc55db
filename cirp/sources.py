"""Where a backbone's files come from. Nothing here imports torch, so that asking is quick."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cirp.errors import CirpError, WeightsUnavailable
from cirp.vectors import MODALITIES, Modality

type Kind = Literal["clip", "blip", "siglip", "sentence", "paired"]
type Layout = tuple[tuple[str, ...], ...]
"""The files that a model needs, as groups of alternatives. The weights come first."""

TINY = "tiny"
"""In place of a model's name: a small random model, made on the spot."""
IMAGE_FOLDER = "image_model"
"""Where a saved `paired` model has its timm half."""
TIMEOUT_SECONDS = 4

# Each library reads a `.bin` file by torch's weights-only loader, which runs no code from it.
OPEN_CLIP: Layout = (("open_clip_model.safetensors", "open_clip_pytorch_model.bin"), ("open_clip_config.json",))
TIMM: Layout = (("model.safetensors", "pytorch_model.bin"), ("config.json",))
WEIGHTS: Layout = (("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"), ("config.json",))
TOKENISER = ("tokenizer.json", "vocab.txt", "vocab.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model")
TEXT: Layout = (*WEIGHTS, TOKENISER)
TEXT_AND_IMAGE: Layout = (*TEXT, ("preprocessor_config.json", "processor_config.json"))
LAYOUTS = {"clip": OPEN_CLIP, "blip": TEXT_AND_IMAGE, "siglip": TEXT_AND_IMAGE, "sentence": TEXT, "paired": TEXT}
SMALL_FILES = ["*.json", "*.txt", "*.model", "[0-9]_*/model.safetensors", "[0-9]_*/pytorch_model.bin"]
"""Configurations, tokenisers, and a sentence model's dense layers."""

CLIP_MODEL = "timm/vit_base_patch32_clip_224.openai"
BLIP_MODEL = "Salesforce/blip-itm-base-coco"
BLIP_DECODER = "Salesforce/blip-image-captioning-base"
SIGLIP_MODEL = "google/siglip2-base-patch16-224"
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TIMM_MODEL = "timm/resnet18.a1_in1k"


@dataclass(frozen=True)
class Source:
    """A pretrained backbone. Each model is a hub name, a local folder or `tiny`."""

    kind: Kind = "clip"
    model: str = CLIP_MODEL
    image_model: str = TIMM_MODEL
    """For `paired`: the timm model beside the text model."""
    image_size: int = 224
    """For `blip`: the side in pixels. The position embeddings are interpolated to it."""
    projected: bool = True
    """For `blip`: whether item vectors are taken after the contrastive projection. The authors take them before it."""

    def __post_init__(self) -> None:
        if self.kind not in LAYOUTS:
            raise CirpError(f"Unknown kind of backbone '{self.kind}'. Choose from: {', '.join(LAYOUTS)}.")
        if not self.projected and self.kind not in ("blip", "sentence"):
            raise CirpError(f"A '{self.kind}' model gives its vectors after the projection. Leave `projected` on.")

    @property
    def modalities(self) -> tuple[Modality, ...]:
        return ("text",) if self.kind == "sentence" else MODALITIES

    @property
    def label(self) -> str:
        """A name to show, without local paths."""
        models = [self.image_model, self.model] if self.kind == "paired" else [self.model]
        names = [f"tiny random {self.kind}" if model == TINY else _shown(model) for model in models]
        return " + ".join(dict.fromkeys(names))

    def revision(self) -> str:
        """The hub's commits of its models. Raises `WeightsUnavailable` if they cannot be had. Downloads nothing."""
        second = revision_of(self.image_model, TIMM) if self.kind == "paired" else ""
        return f"{revision_of(self.model, LAYOUTS[self.kind])} {second}".strip()


def revision_of(model: str, layout: Layout) -> str:
    """The commit that `fetch` gives, or the empty string for a model that is not from the hub."""
    if model == TINY:
        return ""
    if folder := _on_this_machine(model, layout):
        return "" if _is_local(model) else folder.name  # the hub's cache names a snapshot by its commit
    return _on_hub(model, layout)[1]


def fetch(model: str, layout: Layout) -> Path:
    """The folder with the model's files, downloaded if need be."""
    folder = _on_this_machine(model, layout)
    if folder is None:
        weights, _ = _on_hub(model, layout)
        # The small files come last, so that a broken download does not look complete.
        _download(model, [weights.replace(".safetensors.index.json", "-*.safetensors")])
        return _download(model, SMALL_FILES)
    if layout is TEXT and not _is_local(model):
        # transformers alone leaves a copy without the files that declare the pooling. Offline, the copy is used.
        return _download(model, SMALL_FILES, revision=folder.name)
    return folder


def _download(model: str, patterns: list[str], revision: str | None = None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        with disable_progress_bars() if revision else nullcontext():
            return Path(snapshot_download(model, allow_patterns=patterns, revision=revision))
    except Exception as error:
        raise _unavailable(model, f"the download failed with {type(error).__name__}") from error


def _is_local(model: str) -> bool:
    return model.startswith((".", "~")) or model.count("/") > 1 or Path(model).is_absolute() or Path(model).is_dir()


def _shown(model: str) -> str:
    return Path(model).expanduser().resolve().name if _is_local(model) else model


def _on_this_machine(model: str, layout: Layout) -> Path | None:
    if _is_local(model):
        folder = Path(model).expanduser()
        if not folder.is_dir():
            raise WeightsUnavailable(f"there is no model folder '{_shown(model)}'; give a folder or a hub name")
        for names in layout:
            if not any((folder / name).is_file() for name in names):
                cure = "save the whole model there"
                raise WeightsUnavailable(f"the model folder '{_shown(model)}' has no {names[0]}; {cure}")
        return folder
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        config = try_to_load_from_cache(model, layout[1][0])
    except HFValidationError:
        raise WeightsUnavailable(f"'{model}' is neither a folder nor a hub name such as 'owner/model'") from None
    if isinstance(config, str) and all(any(Path(config).with_name(n).is_file() for n in names) for names in layout):
        return Path(config).parent
    return None


def _on_hub(model: str, layout: Layout) -> tuple[str, str]:
    """The name of the file of weights, and the latest commit."""
    from huggingface_hub import model_info

    try:
        about = model_info(model, timeout=TIMEOUT_SECONDS)
    except Exception as error:  # The client's own messages hold addresses, which do not belong in a stored result.
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise _unavailable(model, f"the hub answers {status}" if status else "the hub cannot be reached") from error
    files = {file.rfilename for file in about.siblings or []}
    for names in layout:
        if files.isdisjoint(names):
            raise _unavailable(model, f"its repository has no {names[0]}")
    return next(name for name in layout[0] if name in files), about.sha or ""


def _unavailable(model: str, cause: str) -> WeightsUnavailable:
    return WeightsUnavailable(f"the weights of {model} cannot be had ({cause}); give a local folder as the model")
