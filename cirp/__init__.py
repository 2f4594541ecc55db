"""Cross-Item Relational Pre-training (CIRP) as a library. Names are imported on first use, since most need torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cirp.encoder import Encoder as Encoder
    from cirp.errors import CirpError as CirpError
    from cirp.errors import WeightsUnavailable as WeightsUnavailable
    from cirp.pruning import prune as prune
    from cirp.settings import BlipSettings as BlipSettings
    from cirp.settings import FinetuneSettings as FinetuneSettings
    from cirp.settings import GraphSettings as GraphSettings
    from cirp.settings import PretrainSettings as PretrainSettings
    from cirp.sources import Source as Source
    from cirp.train import Run as Run
    from cirp.train import finetune as finetune
    from cirp.train import pretrain as pretrain

_EXPORTS = {
    "encoder": ("Encoder",),
    "errors": ("CirpError", "WeightsUnavailable"),
    "pruning": ("prune",),
    "settings": ("BlipSettings", "FinetuneSettings", "GraphSettings", "PretrainSettings"),
    "sources": ("Source",),
    "train": ("Run", "finetune", "pretrain"),
}
__all__ = [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(importlib.import_module(f"cirp.{module}"), name)
    raise AttributeError(f"module 'cirp' has no attribute '{name}'")
